"""Each day's unpruned counts of paths by batch, in a file for each shard of the contexts."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import NAME
from clickstream.time.calendar import Batches, day_name
from dect.windows import spanning
from storage.files import File
from storage.snapshot import Snapshot
from trodden.datasets.base import Derived, Partition


class DigestFacts(Struct, frozen=True):
    shards: int
    sessions: dict[int, int]  # by batch


class Digests(Derived[DigestFacts]):
    def comparable(self, facts: DigestFacts) -> object:
        """A rebuild may choose another number of shards."""
        return facts.sessions


PATH = pa.list_(NAME)  # the context and then the target; null is the start or the exit
SERIES = pa.list_(pa.int64())
DIGESTS = Digests(
    name="digests",
    stage="digests",
    schema=pa.schema({"path": PATH, "batch": SERIES, "count": SERIES, "sessions": SERIES}),
    facts=DigestFacts,
)


def shard_count(snapshot: Snapshot) -> int:
    """How many shards the digests, windows and tree have; 0 if there are none."""
    return next((day.facts.shards for day in DIGESTS.of(snapshot).values()), 0)


def sessions_by_batch(snapshot: Snapshot) -> dict[int, int]:
    """The batches with any session, ascending."""
    sessions = Counter[int]()
    for day in DIGESTS.of(snapshot).values():
        sessions.update(day.facts.sessions)
    return dict(sorted(sessions.items()))


def batch_range(snapshot: Snapshot) -> range:
    """From the first batch with a session to the last."""
    return batches_of(DIGESTS.of(snapshot).values())


def batches_of(days: Iterable[Partition[DigestFacts]]) -> range:
    return spanning(batch for day in days for batch in day.facts.sessions)


def digests_of(snapshot: Snapshot, batches: Batches, wanted: range) -> list[File]:
    """The files, of all shards, that may hold these batches. A batch across midnight is in several."""
    digests = DIGESTS.of(snapshot)
    names = map(day_name, batches.days(wanted)) if wanted else ()
    return [file for name in names if name in digests for file in digests[name].files]
