"""Reading one day's stored sessions in a task."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from clickstream.sessions.session import Sessions
from storage.files import File
from storage.store import Store


class SessionDay(Struct, frozen=True, tag=True):
    day: int
    files: tuple[File, ...]  # no user is in two

    def read(self, store: Store, columns: Sequence[str] | None = None) -> Iterator[Sessions]:
        return (Sessions.from_table(store.read_table(file, columns)) for file in self.files)
