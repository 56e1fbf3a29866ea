"""Reading one day's stored sessions in a task."""

from collections.abc import Iterator

from msgspec import Struct

from clickstream.sessions.session import Sessions
from storage.files import File
from storage.store import Store


class SessionDay(Struct, frozen=True, tag=True):
    day: int
    files: tuple[File, ...]  # no user is in two

    def read(self, store: Store) -> Iterator[Sessions]:
        return (Sessions.from_table(store.read_table(file)) for file in self.files)
