"""Job: rewrite event files without forgotten users and expired events."""

from collections.abc import Iterator

from msgspec import Struct

from clickstream.blocks import compact
from mr.runtime.job import Job
from storage.files import File
from storage.forgetting import forgotten_rows
from storage.ledger import Forgotten
from storage.pieces import purge, write_events


class PurgeSpec(Struct, frozen=True):
    forgotten: Forgotten = Forgotten()
    horizon: int | None = None


class Purged(Struct, frozen=True):
    path: str
    remains: File | None
    dropped: dict[str, int]  # rows, by reason
    matched: frozenset[str]  # the hashes of the forgotten users who had events in it


class PurgeEvents(Job[PurgeSpec, list[File], Purged]):
    def mapper(self, _: None, files: list[File]) -> Iterator[tuple[None, Purged]]:
        forgotten = self.spec.forgotten
        for file in files:
            stored = self.store.read_table(file)
            events, dropped = purge(stored, forgotten, self.spec.horizon)
            if dropped:
                remains = write_events(self.store, file.folder, compact(events)) if len(events) else None
                matched = forgotten_rows(stored, forgotten)[1] if forgotten.hashes else frozenset()
                yield None, Purged(file.path, remains, dropped, matched)


if __name__ == "__main__":
    PurgeEvents.run()
