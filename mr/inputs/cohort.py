"""What the jobs that read users' profiles through the modules have in common."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import msgspec
import pyarrow as pa
from msgspec import Struct

from modules.host import Chain, Host
from mr.runtime.protocol import Block
from storage.profiles import Covering
from storage.store import Store
from targeting.examples.activity import Activity, in_blocks
from targeting.examples.sampling import Examples, Sampling, sample, shares
from targeting.examples.timeline import Timeline

T = TypeVar("T")


class Cohort(Struct, frozen=True):
    """How to read users. A task is one part of their profiles, in which each user is whole."""

    chain: Chain
    timeline: Timeline

    def read(self, store: Store, part: Covering) -> Iterator[Activity]:
        return in_blocks(part.lines(store), Host(self.chain))

    def examples(
        self, store: Store, part: Covering, sampling: Sampling, groups: Sequence[Sequence[int]]
    ) -> Iterator[tuple[int, Block]]:
        """The part's examples for each group of goals, keyed by the group."""
        for activity in self.read(store, part):
            for group, examples in shares(sample(activity, self.timeline, sampling), groups):
                yield group, Block(0, examples.to_table())


def gather_examples(blocks: Iterator[Block]) -> Examples:
    return Examples.merge([Examples.from_table(block.table) for block in blocks])


def note(value: object, order: int = 0) -> Block:
    """A small value as a block."""
    return Block(order, pa.table({"json": pa.array([msgspec.json.encode(value)], pa.large_binary())}))


def read_note(block: Block, kind: type[T]) -> T:
    return msgspec.json.decode(block.table["json"][0].as_py(), type=kind)
