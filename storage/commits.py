"""Committing snapshots, and removing what none of them names."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from clickstream.errors import TroddenError
from storage import filesystems
from storage.commit_files import decode_commit, encode_commit
from storage.files import File, checksum
from storage.filesystems import FileInfo
from storage.snapshot import FORMAT, Manifest, Snapshot
from storage.store import DATA, DamagedFileError, Store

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


def commit(store: Store, snapshot: Snapshot) -> Snapshot:
    """Publish `snapshot` in today's format, unless any commit has been made since the one before it."""
    manifests = {name: _stored(store, name, manifest) for name, manifest in snapshot.manifests.items()}
    snapshot = msgspec.structs.replace(snapshot, format=FORMAT, manifests=manifests)
    # Old commits are removed, so that a number is free does not yet show that it is the next.
    if latest_version(store) != snapshot.version - 1:
        raise ConflictError
    try:
        filesystems.create_bytes(_url(store, snapshot.version), encode_commit(snapshot))
    except FileExistsError:
        raise ConflictError from None
    return snapshot


def publish_exports(store: Store, exports: Mapping[str, File]) -> None:
    """Copy a commit's exports to their stable names. Safe to repeat after a crash."""
    for name, file in exports.items():
        with suppress(FileNotFoundError):
            if checksum(filesystems.read_bytes(store.locate(name))) == file.checksum:
                continue
        filesystems.replace_bytes(store.locate(name), store.read(file))


def collect_garbage(
    store: Store,
    snapshot: Snapshot,
    files_of: Callable[[Snapshot], Iterable[File]],
    exports: Mapping[str, File],
    *,
    keep_previous: bool,
) -> Removed:
    """Remove earlier commits, the files that no remaining commit names, and exports that are no more.

    A file that was written for a later commit may belong to a run still at work, and stays. One that
    was written for this commit or an earlier one can never be committed, so no lock is needed.
    `keep_previous` spares the commit before, for readers who began before this one.
    """
    commits, oldest, files = _commits(store), snapshot.version, list(files_of(snapshot))
    if keep_previous and not snapshot.erases and oldest - 1 in commits:
        with suppress(FileNotFoundError, DamagedFileError):  # then it is of no use to a reader
            files += list(files_of(_read(store, oldest - 1)))
            oldest -= 1
    named = {store.locate(file.path) for file in files}
    garbage = [info for version, info in commits.items() if version < oldest]
    for folder, pattern in ((DATA, _DATA_NAME), (_COMMITS, _STAGED_COMMIT_NAME)):
        written = _numbered(store, folder, pattern)
        garbage += [info for number, info in written if number <= snapshot.version and info.url not in named]
    for name in snapshot.exported:
        folder, _, last = name.rpartition("/")
        staged = filesystems.glob("*.tmp", store.locate(folder).rstrip("/"))
        garbage += [info for info in staged if info.url.rpartition("/")[2].startswith(last)]
    withdrawn = [store.locate(name) for name in snapshot.exported if name not in exports]
    filesystems.remove([*withdrawn, *(info.url for info in garbage)])
    return Removed(len(garbage), sum(info.size for info in garbage))


def has_uncommitted(store: Store, snapshot: Snapshot) -> bool:
    """Whether a run that was killed, or is still at work, has written files for a later commit."""
    return any(number > snapshot.version for number, _ in _numbered(store, DATA, _DATA_NAME))


def discard(store: Store) -> None:
    """Remove what this run has written. It must never commit afterwards."""
    written = _numbered(store, DATA, _DATA_NAME)
    filesystems.remove(info.url for _, info in written if f"/{store.writer}-" in info.url)


def _stored(store: Store, dataset: str, manifest: Manifest) -> Manifest:
    if manifest.file:
        return manifest
    return replace(manifest, file=store.write(f"manifests/{dataset}", ".json", manifest.read()))


def _numbered(store: Store, folder: str, pattern: re.Pattern[str]) -> list[tuple[int, FileInfo]]:
    files = filesystems.list_files(store.locate(folder))
    return [(int(match[1]), info) for info in files if (match := pattern.search(info.url))]


def _commits(store: Store) -> dict[int, FileInfo]:
    return dict(_numbered(store, _COMMITS, _COMMIT_NAME))


def _url(store: Store, version: int) -> str:
    return store.locate(f"{_COMMITS}/{version:010}.json")


def _read(store: Store, version: int) -> Snapshot:
    url = _url(store, version)
    return decode_commit(store, filesystems.read_bytes(url), url)
