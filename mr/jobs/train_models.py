"""Job: mappers label users for all campaigns in one pass, and reducers train (user modelling, section 6)."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct
from threadpoolctl import threadpool_limits

from mr.inputs.cohort import Cohort, Part, gather_examples
from mr.runtime.bundles import bundles
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from storage.files import File
from targeting.examples.sampling import capped
from targeting.examples.training_plan import ModelPlan, TrainingPlan, with_own_goals
from targeting.models.training import Trainer, make_recipe
from targeting.settings import TargetingSettings
from targeting.summary import Summary

# A group shares one copy of the negatives. Its size bounds a reducer's memory, whatever the runner.
_CAMPAIGNS_PER_GROUP = 50
_POSITIVES_PER_GROUP = 200_000


class TrainSpec(Struct, frozen=True):
    cohort: Cohort
    settings: TargetingSettings
    training: TrainingPlan

    @property
    def groups(self) -> list[list[ModelPlan]]:
        least = _POSITIVES_PER_GROUP // _CAMPAIGNS_PER_GROUP
        return bundles(
            self.training.models,
            lambda each: max(round(each.positives * each.rate), least),
            _POSITIVES_PER_GROUP,
        )

    def shown_to(self, group: list[ModelPlan]) -> list[ModelPlan]:
        """The campaigns whose examples a group needs: a white list is drawn from all."""
        needs_all = self.settings.recipe == "paper" and self.settings.paper.has_white_list
        return self.training.models if needs_all else group


class Trained(Struct, frozen=True):
    summary: Summary
    model: File


class TrainModels(Job[TrainSpec, Part, Trained]):
    def mapper(self, _: None, part: Part) -> Iterator[tuple[int, Block]]:
        spec = self.spec
        goals = [with_own_goals(spec.shown_to(group))[0] for group in spec.groups]
        return spec.cohort.examples(self.store, part, spec.training.sampling, goals)

    def reducer(self, number: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Trained]]:
        spec, group = self.spec, self.spec.groups[number]
        plans = {plan.name: plan for plan in with_own_goals(spec.shown_to(group))[1]}
        summaries = {summary.name: summary for summary in spec.training.summaries}
        examples = gather_examples(blocks)
        rate = capped(examples, spec.settings.max_negatives, spec.training.sampling.shared_rate)
        # Sums that are split over threads round differently, and a model must not depend on the cores.
        with threadpool_limits(1):
            trainer = Trainer(make_recipe(examples, list(plans.values()), spec.settings), rate)
            for name in (plan.name for plan in group):
                model, summary = trainer.train(plans[name], summaries[name])
                yield None, Trained(summary, self.store.write_lines("models", [msgspec.json.encode(model)]))


if __name__ == "__main__":
    TrainModels.run()
