"""Opening a raw log in a task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from msgspec import Struct

from clickstream.errors import UnreadableLogError
from clickstream.reading.reader import open_log
from clickstream.reading.source import Source
from storage import filesystems
from storage.identity import LogChangedError


class Problem(Struct, frozen=True):
    """Why a log is held back."""

    message: str
    may_pass: bool = False  # so the next run tries again, even if the file looks the same

    @classmethod
    def of(cls, error: UnreadableLogError) -> "Problem":
        return cls(str(error), isinstance(error, LogChangedError | _CannotOpenError))


class _CannotOpenError(UnreadableLogError):
    pass


@contextmanager
def log_content(url: str, source: Source) -> Iterator[BinaryIO]:
    try:
        raw = filesystems.open_read(url)
    except (FileNotFoundError, PermissionError) as error:
        raise _CannotOpenError(f"it cannot be opened: {error.strerror or error}") from None
    with raw, open_log(raw, source) as content:
        yield content
