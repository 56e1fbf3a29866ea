"""How far the data reaches."""

from datetime import UTC, datetime

from clickstream.time.calendar import instant
from dect.gaps import missing_stretches
from dect.grid import Grid
from dect.incidents.history import FINEST
from storage.snapshot import Snapshot
from trodden.datasets.base import ALL
from trodden.datasets.digests import sessions_by_batch
from trodden.datasets.events import EVENTS, event_index, events_fingerprint
from trodden.datasets.news import STORIES
from trodden.project import Project


def data_end(project: Project, snapshot: Snapshot) -> int | None:
    """The instant after the newest event. Stragglers and wrong clocks do not make the data fresh."""
    files, now = EVENTS.of(snapshot).event_files(), instant(datetime.now(UTC))
    index = event_index(project, snapshot)
    if not (trusted := [each.file for each in index.on(index.days)]):
        return None
    newest = 1 + max((file.last for file in trusted if file.first <= now), default=trusted[0].first)
    paths = snapshot.built.get("paths")
    if paths and paths.events == events_fingerprint(files):
        return min(newest, sessions_end(project.as_built(snapshot, "paths"), snapshot) or newest)
    return newest


def searched_end(project: Project, snapshot: Snapshot) -> int | None:
    """The end of the data that the incidents were found in, which a run of another part may have outgrown."""
    followed, events = STORIES.of(snapshot).get(ALL), events_fingerprint(EVENTS.of(snapshot).event_files())
    if followed and snapshot.built["anomalies"].events != events:
        return followed.facts.until or None
    return data_end(project, snapshot)


def sessions_end(project: Project, snapshot: Snapshot) -> int | None:
    """The end of the last batch with sessions, or the start of a missing stretch that the data ends in."""
    if not (sessions := sessions_by_batch(snapshot)):
        return None
    grid, end = Grid.of(project.batches, sessions, finest=FINEST), project.batches.start(max(sessions) + 1)
    return min(
        [end, *(int(grid.edges[gap.start]) for gap in missing_stretches(grid) if gap.stop == len(grid))]
    )
