"""Reading a period's profiles from the stored ones that cover it."""

from collections.abc import Iterator

from msgspec import Struct

from profiles.codec import line_start
from profiles.rolling import join, without
from storage.files import File
from storage.store import Store


class Covering(Struct, frozen=True):
    files: list[File]
    beyond: list[str]  # days in those files that are no part of the period

    @property
    def parts(self) -> list[int]:
        return sorted({file.shard for file in self.files})

    def part(self, part: int) -> "Covering":
        """One part alone: all of its users' days are in it, so it can be a task."""
        return Covering([file for file in self.files if file.shard == part], self.beyond)

    def lines(self, store: Store, user: str | None = None) -> Iterator[bytes]:
        """A line for each user, trimmed to the period, in sorted order."""
        streams = [store.read_lines(file) for file in self.files]
        if user is not None:
            start = line_start(user)
            streams = [(line for line in stream if line.startswith(start)) for stream in streams]
        return without(join(streams), self.beyond)
