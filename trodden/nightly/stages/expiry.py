"""Stage: drop all that is older than `retention`."""

from clickstream.time.calendar import day_name
from storage.snapshot import Snapshot
from trodden.datasets import registry
from trodden.datasets.base import Purge
from trodden.datasets.events import EVENTS, EventIndex
from trodden.nightly.stages.base import Night
from trodden.project import Project


def stale(project: Project, snapshot: Snapshot) -> str | None:
    horizon = _horizon(project, snapshot)
    if horizon is None or all(
        file.first >= horizon for each in EVENTS.of(snapshot).pieces() for file in each.events
    ):
        return None
    return f"drop the events before {day_name(project.calendar.day(horizon))}"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    project = night.project
    return registry.purged(snapshot, Purge(project.store, night.runner, horizon=_horizon(project, snapshot)))


def _horizon(project: Project, snapshot: Snapshot) -> int | None:
    if project.settings.retention is None:
        return None
    index = EventIndex(EVENTS.of(snapshot).event_files(), project.calendar)
    # Expiry cannot be undone, so a stray day in the future must not drive it.
    newest = max(set(index.days) - set(index.stray_days()), default=None)
    return None if newest is None else project.calendar.start(newest - project.settings.retention + 1)
