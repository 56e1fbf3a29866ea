"""Publishing snapshots, and removing what none of them names."""

import re
from contextlib import suppress
from dataclasses import dataclass

from clickstream.errors import TroddenError
from storage import filesystems
from storage.files import checksum
from storage.filesystems import FileInfo
from storage.snapshot import EXPORTS, Snapshot, decode_snapshot, encode_snapshot
from storage.store import DATA, Store

_COMMITS = "commits"
_COMMIT_NAME = re.compile(r"/(\d{10})\.json$")
_STAGED_COMMIT_NAME = re.compile(r"/(\d{10})\.json[^/]*\.tmp$")
_DATA_NAME = re.compile(r"/v(\d+)-[0-9a-f]{8}-[0-9a-f]{12}\.[^/]+$")


class ConflictError(TroddenError):
    def __init__(self) -> None:
        super().__init__("another run committed to the store first, so this one changed nothing: run again")


@dataclass(frozen=True)
class Removed:
    files: int
    bytes: int


def latest_version(store: Store) -> int:
    return max(_commits(store), default=0)


def latest(store: Store) -> Snapshot:
    """The newest commit, or the empty snapshot."""
    while version := latest_version(store):
        with suppress(FileNotFoundError):  # a newer commit has replaced it since it was listed
            return _read(store, version)
    return Snapshot()


def commit(store: Store, snapshot: Snapshot) -> None:
    """Publish `snapshot`, unless any commit has been made since the one before it."""
    # Old commits are removed, so that a number is free does not yet show that it is the next.
    if latest_version(store) != snapshot.version - 1:
        raise ConflictError
    try:
        filesystems.create_bytes(_url(store, snapshot.version), encode_snapshot(snapshot))
    except FileExistsError:
        raise ConflictError from None


def publish_exports(store: Store, snapshot: Snapshot) -> None:
    """Bring the files with stable names in line with a commit. Safe to repeat after a crash."""
    exports = snapshot.dataset(EXPORTS)
    for name, partition in exports.items():
        (file,) = partition.files
        with suppress(FileNotFoundError):
            if checksum(filesystems.read_bytes(store.locate(name))) == file.checksum:
                continue
        filesystems.replace_bytes(store.locate(name), store.read(file))
    filesystems.remove(store.locate(name) for name in snapshot.exported if name not in exports)


def collect_garbage(store: Store, snapshot: Snapshot, *, keep_previous: bool) -> Removed:
    """Remove earlier commits, and the files that no remaining commit names.

    A file that was written for a later commit may belong to a run still at work, and stays. One that
    was written for this commit or an earlier one can never be committed, so no lock is needed.
    `keep_previous` spares the commit before, for readers who began before this one.
    """
    commits = _commits(store)
    kept = [snapshot]
    if keep_previous and not snapshot.erases and snapshot.version - 1 in commits:
        with suppress(FileNotFoundError):
            kept.append(_read(store, snapshot.version - 1))
    named = {store.locate(file.path) for each in kept for file in each.files()}

    garbage = [info for version, info in commits.items() if version < kept[-1].version]
    for folder, pattern in ((DATA, _DATA_NAME), (_COMMITS, _STAGED_COMMIT_NAME)):
        written = _numbered(store, folder, pattern)
        garbage += [info for number, info in written if number <= snapshot.version and info.url not in named]
    for name in snapshot.exported:
        folder, _, last = name.rpartition("/")
        staged = filesystems.glob("*.tmp", store.locate(folder).rstrip("/"))
        garbage += [info for info in staged if info.url.rpartition("/")[2].startswith(last)]
    filesystems.remove(info.url for info in garbage)
    return Removed(len(garbage), sum(info.size for info in garbage))


def has_uncommitted(store: Store, snapshot: Snapshot) -> bool:
    """Whether a run that was killed, or is still at work, has written files for a later commit."""
    return any(number > snapshot.version for number, _ in _numbered(store, DATA, _DATA_NAME))


def discard(store: Store) -> None:
    """Remove what this run has written. It must never commit afterwards."""
    written = _numbered(store, DATA, _DATA_NAME)
    filesystems.remove(info.url for _, info in written if f"/{store.writer}-" in info.url)


def _numbered(store: Store, folder: str, pattern: re.Pattern[str]) -> list[tuple[int, FileInfo]]:
    files = filesystems.list_files(store.locate(folder))
    return [(int(match[1]), info) for info in files if (match := pattern.search(info.url))]


def _commits(store: Store) -> dict[int, FileInfo]:
    return dict(_numbered(store, _COMMITS, _COMMIT_NAME))


def _url(store: Store, version: int) -> str:
    return store.locate(f"{_COMMITS}/{version:010}.json")


def _read(store: Store, version: int) -> Snapshot:
    url = _url(store, version)
    return decode_snapshot(filesystems.read_bytes(url), url)
