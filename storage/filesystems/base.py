"""What every file system provides."""

import getpass
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO, NamedTuple, Protocol
from uuid import uuid4

ADDRESS_VARIABLE = "TRODDEN_WEBHDFS"
USER_VARIABLE = "HADOOP_USER_NAME"


class FileInfo(NamedTuple):
    url: str
    size: int
    stamp: str
    """Changes when the file does. It means nothing else."""


class FileSystem(Protocol):
    """The package's functions of the same names state the contract."""

    def open_read(self, url: str) -> BinaryIO: ...
    def read_bytes(self, url: str) -> bytes: ...
    def write_bytes(self, url: str, data: bytes) -> None: ...
    def replace_bytes(self, url: str, data: bytes) -> None: ...
    def replace_joined(self, url: str, pieces: Iterable[bytes]) -> None: ...
    def create_bytes(self, url: str, data: bytes) -> None: ...
    def list_files(self, url: str) -> Iterator[FileInfo]: ...
    def glob(self, pattern: str) -> Iterator[FileInfo]: ...
    def remove(self, urls: Iterable[str]) -> None: ...
    def exclusive(self, url: str) -> AbstractContextManager[None]: ...


def temporary_sibling(url: str) -> str:
    return f"{url}.{uuid4().hex}.tmp"


def remove_each(urls: Iterable[str], remove: Callable[[str], object]) -> None:
    """Go on past a file that cannot be removed, unless the whole file system is out of reach."""
    refused = []
    for url in urls:
        try:
            remove(url)
        except ConnectionError:
            raise
        except OSError as error:
            refused.append(f"{url}: {error.strerror or error}")
    raise_unremoved(refused)


def raise_unremoved(refused: list[str]) -> None:
    if refused:
        others = f" (nor {len(refused) - 1:,} more)" if len(refused) > 1 else ""
        raise OSError(f"cannot remove {refused[0]}{others}")


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Say where a write failed. Python does so for opening a file, but not when the disk then fills."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


def hdfs_user() -> str:
    return os.environ.get(USER_VARIABLE) or getpass.getuser()
