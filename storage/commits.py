"""Committing snapshots, finding the newest, and removing what none of them names."""

import logging
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from clickstream.errors import TroddenError
from storage import filesystems
from storage.commit_files import decode_commit, encode_commit
from storage.files import File, checksum
from storage.filesystems import FileInfo
from storage.snapshot import FORMAT, Manifest, Snapshot
from storage.spare import Spare, decode_spare, encode_spare
from storage.store import DATA, REMEDY, DamagedFileError, Store

log = logging.getLogger("trodden")

_COMMITS, _SPARES = "commits", "spare"
_SOURCES = ("events", "forgotten")  # the datasets that a store cannot go on without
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
    return max([*_spares(store), *_commits(store)], default=0)


def latest(store: Store) -> Snapshot:
    """The newest commit, or the empty snapshot."""
    while True:
        spares, commits = _spares(store), _commits(store)
        if not commits:
            _check_new(store, has_spare=bool(spares))
            return Snapshot()
        with suppress(FileNotFoundError):  # a newer commit has replaced it since it was listed
            if max(spares, default=0) <= max(commits):
                return _read(store, max(commits))
            url = spares[max(spares)].url
            if spare := decode_spare(filesystems.read_bytes(url)):
                return decode_commit(store, bytes(spare.commit), url)
            raise DamagedFileError(f"{url} is damaged, and its commit is missing: {REMEDY}")


def begin(store: Store) -> None:
    """Leave a mark before the first files. With it, a store that has no commit was only never finished."""
    filesystems.write_bytes(f"{_url(store, 1)}.begun.tmp", b"")


def recover(store: Store) -> None:
    """Mend the newest commit and its manifests from their spare, or else go back to a whole commit."""
    spares, commits = _spares(store), _commits(store)
    newest = max([*spares, *commits], default=0)
    for version in sorted({*spares, *commits}, reverse=True):
        if version in spares:
            _restore(store, version, decode_spare(filesystems.read_bytes(spares[version].url)))
        try:
            snapshot = _read(store, version)
            for name in snapshot.manifests.keys() & _SOURCES:
                snapshot.manifests[name].read()
        except (DamagedFileError, FileNotFoundError):
            continue
        if version < newest:
            log.warning(
                "commit %d is lost, so the store goes back to that of %s: logs read since must be read again",
                newest,
                snapshot.committed,
            )
            store = store.preparing(newest + 1)
            commit(store, msgspec.structs.replace(snapshot, version=newest + 1, writer=store.writer))
        return
    if newest:
        raise _beyond_mending(store, "no commit with a whole ledger and list of forgotten users")


def spare_damage(store: Store, snapshot: Snapshot) -> str | None:
    url = _url(store, snapshot.version, _SPARES)
    with suppress(FileNotFoundError):  # the next run writes it
        return None if decode_spare(filesystems.read_bytes(url)) else f"{url} is damaged: {REMEDY}"
    return None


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


def publish_exports(store: Store, exports: Mapping[str, Sequence[File]]) -> None:
    """Copy a commit's exports, each its files end to end, to their stable names. Safe to repeat."""
    for name, files in exports.items():
        if _is_copy(url := store.locate(name), files):
            continue
        if len(files) == 1:
            filesystems.replace_bytes(url, store.read(files[0]))
        else:
            filesystems.replace_joined(url, map(store.read, files))


def _is_copy(url: str, files: Sequence[File]) -> bool:
    with suppress(FileNotFoundError), filesystems.open_read(url) as copy:
        return all(checksum(copy.read(file.size)) == file.checksum for file in files) and not copy.read(1)
    return False


def collect_garbage(
    store: Store,
    snapshot: Snapshot,
    files_of: Callable[[Snapshot], Iterable[File]],
    exports: Container[str],
    *,
    keep_previous: bool,
    irreplaceable: Container[str],
) -> Removed:
    """Remove earlier commits, the files that no remaining commit names, and exports that are no more.

    A file that was written for a later commit may belong to a run still at work, and stays. One that
    was written for this commit or an earlier one can never be committed, so no lock is needed.
    `keep_previous` spares the commit before, for readers who began before this one. The commit's spare,
    with the manifests of the `irreplaceable` datasets, takes the place of the last one's.
    """
    commits, oldest, files = _commits(store), snapshot.version, list(files_of(snapshot))
    spares = _spares(store)
    if snapshot.version > max(commits, default=0):  # it was read from its spare
        filesystems.replace_bytes(_url(store, snapshot.version), encode_commit(snapshot))
    if keep_previous and not snapshot.erases and oldest - 1 in commits:
        with suppress(FileNotFoundError, DamagedFileError):  # then it is of no use to a reader
            files += list(files_of(_read(store, oldest - 1)))
            oldest -= 1
    named = {store.locate(file.path) for file in files}
    garbage = [info for version, info in commits.items() if version < oldest]
    garbage += [info for version, info in spares.items() if version < snapshot.version]
    for folder, pattern in (
        (DATA, _DATA_NAME),
        (_COMMITS, _STAGED_COMMIT_NAME),
        (_SPARES, _STAGED_COMMIT_NAME),
    ):
        written = _numbered(store, folder, pattern)
        garbage += [info for number, info in written if number <= snapshot.version and info.url not in named]
    for name in snapshot.exported:
        folder, _, last = name.rpartition("/")
        staged = filesystems.glob("*.tmp", store.locate(folder).rstrip("/"))
        garbage += [info for info in staged if info.url.rpartition("/")[2].startswith(last)]
    withdrawn = [store.locate(name) for name in snapshot.exported if name not in exports]
    filesystems.remove([*withdrawn, *(info.url for info in garbage)])
    # Last, since on a full disk it needs the room.
    if snapshot.version and snapshot.format == FORMAT and snapshot.version not in spares:
        filesystems.replace_bytes(
            _url(store, snapshot.version, _SPARES), encode_spare(snapshot, irreplaceable)
        )
    return Removed(len(garbage), sum(info.size for info in garbage))


def has_uncommitted(store: Store, snapshot: Snapshot) -> bool:
    """Whether a run that was killed, or is still at work, has written files for a later commit."""
    return any(number > snapshot.version for number, _ in _numbered(store, DATA, _DATA_NAME))


def discard(store: Store) -> None:
    """Remove what this run has written. It must never commit afterwards."""
    written = _numbered(store, DATA, _DATA_NAME)
    filesystems.remove(info.url for _, info in written if f"/{store.writer}-" in info.url)


def _check_new(store: Store, *, has_spare: bool) -> None:
    """A first commit would sweep away the files of a store that has lost its commits."""
    if has_spare:
        raise DamagedFileError(f"{store.locate(_COMMITS)} has no commit, though it had: {REMEDY}")
    if _numbered(store, DATA, _DATA_NAME) and not filesystems.list_files(store.locate(_COMMITS)):
        raise _beyond_mending(store, "data but no commit")


def _beyond_mending(store: Store, fault: str) -> DamagedFileError:
    return DamagedFileError(
        f"{store.url} has {fault}, and nothing was changed. Restore it from a backup, or move it aside: "
        "`trodden run` then builds a new store from the logs that are there"
    )


def _restore(store: Store, version: int, spare: Spare | None) -> None:
    if spare is None:
        if version in _commits(store):
            filesystems.remove([_url(store, version, _SPARES)])
        return
    url = _url(store, version)
    files = {url: bytes(spare.commit) + b"\n"}
    for manifest in decode_commit(store, files[url], url).manifests.values():
        if manifest.file and manifest.checksum in spare.manifests:
            files[store.locate(manifest.file.path)] = bytes(spare.manifests[manifest.checksum])
    for url, data in files.items():
        with suppress(FileNotFoundError):
            if filesystems.read_bytes(url) == data:
                continue
        log.warning("%s was damaged or missing, and is restored from its spare", url)
        filesystems.replace_bytes(url, data)


def _stored(store: Store, dataset: str, manifest: Manifest) -> Manifest:
    if manifest.file:
        return manifest
    return replace(manifest, file=store.write(f"manifests/{dataset}", ".json", manifest.read()))


def _numbered(store: Store, folder: str, pattern: re.Pattern[str]) -> list[tuple[int, FileInfo]]:
    files = filesystems.list_files(store.locate(folder))
    return [(int(match[1]), info) for info in files if (match := pattern.search(info.url))]


def _commits(store: Store) -> dict[int, FileInfo]:
    return dict(_numbered(store, _COMMITS, _COMMIT_NAME))


def _spares(store: Store) -> dict[int, FileInfo]:
    return dict(_numbered(store, _SPARES, _COMMIT_NAME))


def _url(store: Store, version: int, folder: str = _COMMITS) -> str:
    return store.locate(f"{folder}/{version:010}.json")


def _read(store: Store, version: int) -> Snapshot:
    url = _url(store, version)
    return decode_commit(store, filesystems.read_bytes(url), url)
