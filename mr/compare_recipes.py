"""Job: every weighting and selection of the paper, on the same examples."""

from collections.abc import Iterator

from msgspec import Struct
from threadpoolctl import threadpool_limits

from mr.cohort import gather_examples
from mr.job import Job
from mr.protocol import Block
from mr.train_models import TrainSpec
from storage.profiles import Covering
from targeting.examples import capped
from targeting.experiment import Outcome, try_variant, variants
from targeting.lessons import apart


class Compared(Struct, frozen=True):
    variant: int
    outcome: Outcome | None


class CompareRecipes(Job[TrainSpec, Covering, Compared]):
    """Each reducer gets all the examples, and tries its share of the variants."""

    def mapper(self, _: None, part: Covering) -> Iterator[tuple[int, Block]]:
        syllabus = self.spec.syllabus
        goals, _lessons = apart(syllabus.lessons)
        for _group, block in self.spec.cohort.examples(self.store, part, syllabus.sampling, [goals]):
            yield from ((reducer, block) for reducer in range(self.options.reducers))

    def reducer(self, reducer: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Compared]]:
        settings, syllabus = self.spec.settings, self.spec.syllabus
        examples, (_, lessons) = gather_examples(blocks), apart(syllabus.lessons)
        capped(examples, settings.max_negatives, syllabus.sampling.shared_rate)
        with threadpool_limits(1):
            for number, variant in list(enumerate(variants(settings.paper)))[
                reducer :: self.options.reducers
            ]:
                yield None, Compared(number, try_variant(examples, lessons, variant))


if __name__ == "__main__":
    CompareRecipes.run()
