"""What every file system provides."""

import getpass
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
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
    def create_bytes(self, url: str, data: bytes) -> None: ...
    def list_files(self, url: str) -> Iterator[FileInfo]: ...
    def glob(self, pattern: str) -> Iterator[FileInfo]: ...
    def remove(self, urls: Iterable[str]) -> None: ...
    def exclusive(self, url: str) -> AbstractContextManager[None]: ...


def temporary_sibling(url: str) -> str:
    return f"{url}.{uuid4().hex}.tmp"


def hdfs_user() -> str:
    return os.environ.get(USER_VARIABLE) or getpass.getuser()
