"""Job: every weighting and selection of the paper, on the same examples."""

from collections.abc import Iterator

from msgspec import Struct
from threadpoolctl import threadpool_limits

from mr.inputs.cohort import Part, gather_examples
from mr.jobs.train_models import TrainSpec
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from targeting.examples.sampling import capped
from targeting.examples.training_plan import with_own_goals
from targeting.experiment import Outcome, try_variant, variants


class Compared(Struct, frozen=True):
    variant: int
    outcome: Outcome | None


class CompareRecipes(Job[TrainSpec, Part, Compared]):
    """Each reducer gets all the examples, and tries its share of the variants."""

    def mapper(self, _: None, part: Part) -> Iterator[tuple[int, Block]]:
        training = self.spec.training
        goals, _plans = with_own_goals(training.models)
        for _group, block in self.spec.cohort.examples(self.store, part, training.sampling, [goals]):
            yield from ((reducer, block) for reducer in range(self.options.reducers))

    def reducer(self, reducer: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Compared]]:
        settings, training = self.spec.settings, self.spec.training
        examples, (_, plans) = gather_examples(blocks), with_own_goals(training.models)
        capped(examples, settings.max_negatives, training.sampling.shared_rate)
        with threadpool_limits(1):
            for number, variant in list(enumerate(variants(settings.paper)))[
                reducer :: self.options.reducers
            ]:
                yield None, Compared(number, try_variant(examples, plans, variant))


if __name__ == "__main__":
    CompareRecipes.run()
