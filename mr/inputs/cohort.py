"""What the jobs that read users' profiles through the modules have in common."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from modules.host import Chain, Host
from mr.runtime.protocol import Block
from storage.profiles import Covering
from storage.store import Store
from targeting.examples.activity import Activity, in_blocks
from targeting.examples.sampling import Examples, Sampling, sample, shares
from targeting.examples.timeline import Timeline


class Cohort(Struct, frozen=True):
    """How to read users. A task is one part of their profiles, in which each user is whole."""

    chain: Chain
    timeline: Timeline

    def read(self, store: Store, part: Covering) -> Iterator[Activity]:
        return in_blocks(part.lines(store), Host(self.chain), part.read_pasts(store))

    def examples(
        self, store: Store, part: Covering, sampling: Sampling, groups: Sequence[Sequence[int]]
    ) -> Iterator[tuple[int, Block]]:
        """The part's examples for each group of goals, keyed by the group."""
        for activity in self.read(store, part):
            for group, examples in shares(sample(activity, self.timeline, sampling), groups):
                yield group, Block(0, examples.to_table())


def gather_examples(blocks: Iterator[Block]) -> Examples:
    return Examples.merge([Examples.from_table(block.table) for block in blocks])
