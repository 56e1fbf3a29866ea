"""Erasing users."""

import secrets
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from clickstream.errors import UsageError
from clickstream.identity.erasure import Erasure
from clickstream.identity.names import ACCOUNT_PREFIX, typed_names
from clickstream.identity.people import People
from storage.forgotten import Forgotten
from trodden.datasets import registry
from trodden.datasets.base import Purge
from trodden.datasets.erasure import erasure_of
from trodden.datasets.events import EVENTS
from trodden.datasets.forgotten import FORGOTTEN
from trodden.datasets.people import read_people
from trodden.nightly import night, plan
from trodden.nightly.stages.base import Progress, Watcher, log
from trodden.project import CONFIG, Config, Project

_IDS_SHOWN = 3


def forget(users: Iterable[str] | str, *, progress: Progress | None = None, config: Config = CONFIG) -> int:
    """Take these users out of every file of the store, for good. Returns how many of their events it held.

    All that was built is brought up to date without them in one commit, and earlier commits are removed.
    No log is read, and none is changed. Where there are accounts, a user is a device or `account:ID`.
    """
    ids = {users} if isinstance(users, str) else set(users)
    if not ids or "" in ids:
        raise UsageError("name at least one user to forget, and no empty id")
    watcher = Watcher(progress, "events")
    with night.open_night(Project.load(config), watcher) as tonight:
        before = tonight.before
        if not before.version:
            log.warning("%s is a new store: is that the one you meant?", tonight.project.store.url)
        ledger, forgotten = EVENTS.of(before), FORGOTTEN.of(before)
        snapshot, _ = night.build(tonight, before, ["people"])
        people = read_people(tonight.project.store, snapshot)
        if people:
            ids = set(typed_names(pa.array(ids, pa.string())).to_pylist())
            _warn_of_bare_accounts(ids, people)
        erasure = erasure_of(ids, people, tonight.project, snapshot) if people else Erasure(ids)
        forgotten = replace(forgotten, key=forgotten.key or secrets.token_hex(16))
        purge = Purge(tonight.project.store, tonight.runner, forgotten.including(erasure))
        snapshot = registry.purged(snapshot, purge)
        snapshot, _ = night.build(tonight, snapshot, plan.deriving_stages(before))
        night.commit(tonight, snapshot, erases=True)
    _warn_of_unmatched(ids, FORGOTTEN.of(snapshot))
    return ledger.total().kept - EVENTS.of(snapshot).total().kept


def _warn_of_bare_accounts(names: set[str], people: People) -> None:
    typed = pa.array(names, pa.string())
    if bare := typed.filter(pc.is_in(typed, people.sign_ins["account"])).to_pylist():
        log.warning(
            "%r was taken for a device. An account has that id too, and stays: to erase it, forget %r",
            min(bare),
            ACCOUNT_PREFIX + min(bare),
        )


def _warn_of_unmatched(ids: set[str], forgotten: Forgotten) -> None:
    """A misspelt id erases nothing, and would pass for a request that was met."""
    if unmatched := sorted(each for each in ids if forgotten.hash(each) not in forgotten.matched):
        log.warning(
            "no event was found for %s of the %s ids, such as %s: check them against `trodden profiles`",
            f"{len(unmatched):,}",
            f"{len(ids):,}",
            ", ".join(map(repr, unmatched[:_IDS_SHOWN])),
        )
