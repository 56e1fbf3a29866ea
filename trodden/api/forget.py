"""Erasing users."""

import secrets
from collections.abc import Iterable

from msgspec.structs import replace

from clickstream.errors import UsageError
from mr.jobs.purge_events import PurgeSpec
from storage.ledger import Forgotten
from trodden.nightly import night, plan
from trodden.nightly.intake.purging import purged
from trodden.nightly.stages.base import log
from trodden.project import CONFIG, Config, Project


def forget(
    users: Iterable[str] | str, *, progress: night.Progress | None = None, config: Config = CONFIG
) -> int:
    """Take these users out of every file of the store, for good. Returns how many of their events it held.

    All that was built is brought up to date without them in one commit, and earlier commits are removed.
    No log is read, and none is changed.
    """
    ids = {users} if isinstance(users, str) else set(users)
    if not ids or "" in ids:
        raise UsageError("name at least one user to forget, and no empty id")
    watcher = night.Watcher(progress, "events")
    with night.open_night(Project.load(config), watcher) as tonight:
        before = tonight.before
        if not before.version:
            log.warning("%s is a new store: is that the one you meant?", tonight.project.store.url)
        forgotten = Forgotten(before.ledger.forgotten.key or secrets.token_hex(16))
        forgotten = replace(forgotten, hashes=before.ledger.forgotten.hashes | set(map(forgotten.hash, ids)))
        ledger = purged(tonight, replace(before.ledger, forgotten=forgotten), PurgeSpec(forgotten))
        stages = [name for name in plan.stages_for(before.built) if name not in plan.INTAKE]
        snapshot, _ = night.build(tonight, replace(before, ledger=ledger), stages, watcher)
        night.commit(tonight, snapshot, erases=True)
    return before.ledger.total().kept - ledger.total().kept
