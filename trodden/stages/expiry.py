"""Stage: drop the events that are older than `retention`."""

from msgspec.structs import replace

from clickstream.calendar import day_name
from mr.purge_events import PurgeSpec
from storage.manifest import Manifest
from trodden.event_index import EventIndex
from trodden.intake.purging import purged
from trodden.project import Project
from trodden.stages.base import Night

DATASETS = ()


def stale(project: Project, manifest: Manifest) -> str | None:
    horizon = _horizon(project, manifest)
    if horizon is None or all(
        file.first >= horizon for each in manifest.ledger.pieces() for file in each.events
    ):
        return None
    return f"drop the events before {day_name(project.calendar.day(horizon))}"


def build(night: Night, manifest: Manifest) -> Manifest:
    horizon = _horizon(night.project, manifest)
    ledger = purged(night, manifest.ledger, PurgeSpec(horizon=horizon))
    ledger.horizon = max(each for each in (horizon, ledger.horizon) if each is not None)
    return replace(manifest, ledger=ledger)


def _horizon(project: Project, manifest: Manifest) -> int | None:
    if project.settings.retention is None:
        return None
    index = EventIndex(manifest.ledger.event_files(), project.calendar)
    # Expiry cannot be undone, so a stray day in the future must not drive it.
    newest = max(set(index.days) - set(index.stray_days()), default=None)
    return None if newest is None else project.calendar.start(newest - project.settings.retention + 1)
