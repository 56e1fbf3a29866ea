"""How many of each day's rows repeat an event with an id. It has facts, and no files."""

from msgspec import Struct

from storage.snapshot import Snapshot
from trodden.datasets.base import Derived


class DuplicateFacts(Struct, frozen=True):
    rows: int


DUPLICATES = Derived(name="duplicates", stage="duplicates", schema=None, facts=DuplicateFacts)


def duplicate_rows(snapshot: Snapshot) -> int:
    return sum(day.facts.rows for day in DUPLICATES.of(snapshot).values())
