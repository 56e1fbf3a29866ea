"""Stage: drop the events that are older than `retention`."""

from msgspec.structs import replace

from clickstream.time.calendar import day_name
from mr.jobs.purge_events import PurgeSpec
from storage.snapshot import Snapshot
from trodden.event_index import EventIndex
from trodden.nightly.intake.purging import purged
from trodden.nightly.stages.base import Night
from trodden.project import Project

DATASETS = ()


def stale(project: Project, snapshot: Snapshot) -> str | None:
    horizon = _horizon(project, snapshot)
    if horizon is None or all(
        file.first >= horizon for each in snapshot.ledger.pieces() for file in each.events
    ):
        return None
    return f"drop the events before {day_name(project.calendar.day(horizon))}"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    horizon = _horizon(night.project, snapshot)
    ledger = purged(night, snapshot.ledger, PurgeSpec(horizon=horizon))
    ledger.horizon = max(each for each in (horizon, ledger.horizon) if each is not None)
    return replace(snapshot, ledger=ledger)


def _horizon(project: Project, snapshot: Snapshot) -> int | None:
    if project.settings.retention is None:
        return None
    index = EventIndex(snapshot.ledger.event_files(), project.calendar)
    # Expiry cannot be undone, so a stray day in the future must not drive it.
    newest = max(set(index.days) - set(index.stray_days()), default=None)
    return None if newest is None else project.calendar.start(newest - project.settings.retention + 1)
