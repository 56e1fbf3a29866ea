"""Erasing users."""

import secrets
from collections.abc import Iterable

from msgspec.structs import replace

from clickstream.errors import UsageError
from storage.ledger import Forgotten
from trodden.datasets import registry
from trodden.datasets.base import Purge
from trodden.datasets.events import EVENTS
from trodden.nightly import night, plan
from trodden.nightly.stages.base import Progress, Watcher, log
from trodden.project import CONFIG, Config, Project

_IDS_SHOWN = 3


def forget(users: Iterable[str] | str, *, progress: Progress | None = None, config: Config = CONFIG) -> int:
    """Take these users out of every file of the store, for good. Returns how many of their events it held.

    All that was built is brought up to date without them in one commit, and earlier commits are removed.
    No log is read, and none is changed.
    """
    ids = {users} if isinstance(users, str) else set(users)
    if not ids or "" in ids:
        raise UsageError("name at least one user to forget, and no empty id")
    watcher = Watcher(progress, "events")
    with night.open_night(Project.load(config), watcher) as tonight:
        before = tonight.before
        if not before.version:
            log.warning("%s is a new store: is that the one you meant?", tonight.project.store.url)
        ledger = EVENTS.of(before)
        forgotten = Forgotten(ledger.forgotten.key or secrets.token_hex(16))
        forgotten = replace(forgotten, hashes=ledger.forgotten.hashes | set(map(forgotten.hash, ids)))
        snapshot = registry.purged(before, Purge(tonight.project.store, tonight.runner, forgotten))
        snapshot, _ = night.build(tonight, snapshot, plan.deriving_stages(before))
        night.commit(tonight, snapshot, erases=True)
    _warn_of_unmatched(ids, EVENTS.of(snapshot).forgotten)
    return ledger.total().kept - EVENTS.of(snapshot).total().kept


def _warn_of_unmatched(ids: set[str], forgotten: Forgotten) -> None:
    """A misspelt id erases nothing, and would pass for a request that was met."""
    if unmatched := sorted(each for each in ids if forgotten.hash(each) not in forgotten.matched):
        log.warning(
            "no event was found for %s of the %s ids, such as %s: check them against `trodden profiles`",
            f"{len(unmatched):,}",
            f"{len(ids):,}",
            ", ".join(map(repr, unmatched[:_IDS_SHOWN])),
        )
