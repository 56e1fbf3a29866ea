"""Reading stored sessions in a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import Mask, compact, mask_of
from clickstream.sessions.session import Sessions
from mr.inputs.events import EventTask
from mr.runtime.bundles import bundles
from profiles.sessions import READ
from storage.files import File
from storage.store import Store

_SESSIONS_PER_TASK = 200_000


class SessionDay(Struct, frozen=True, tag=True):
    day: int
    files: tuple[File, ...]  # no user is in two

    def read(self, store: Store, columns: Sequence[str] | None = None) -> Iterator[Sessions]:
        return (Sessions.from_table(store.read_table(file, columns)) for file in self.files)


class SessionFiles(Struct, frozen=True):
    """A task of sessions for the jobs that make profiles, which also get tasks of events."""

    files: list[File]

    @classmethod
    def tasks(cls, files: Iterable[File]) -> list["SessionFiles"]:
        return list(map(cls, bundles(files, lambda file: file.rows, _SESSIONS_PER_TASK)))

    def read(self, store: Store, wanted: Callable[[pa.Table], Mask] | None = None) -> pa.Table:
        """The sessions with `time` set to their start, so that they are linked to people as events are."""

        def kept(file: File) -> pa.Table:
            sessions = store.read_table(file, READ)
            sessions = sessions.append_column("time", sessions["start"])
            rows = mask_of(sessions["user"].is_valid()) & (wanted(sessions) if wanted else True)
            return compact(sessions.filter(rows))

        return pa.concat_tables(map(kept, self.files)).unify_dictionaries().combine_chunks()


ProfileTask = EventTask | SessionFiles
