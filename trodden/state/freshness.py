"""How far the data reaches."""

from datetime import UTC, datetime

from clickstream.time.calendar import instant
from storage.snapshot import Snapshot
from trodden.datasets.base import ALL
from trodden.datasets.digests import batch_range
from trodden.datasets.events import event_index, fingerprint_of_all
from trodden.datasets.incidents import missing_data
from trodden.datasets.news import STORIES
from trodden.project import Project


def data_end(project: Project, snapshot: Snapshot) -> int | None:
    """The instant after the newest event. Stragglers and wrong clocks do not make the data fresh."""
    index, now = event_index(project, snapshot), instant(datetime.now(UTC))
    if not (trusted := [each.file for each in index.on(index.days)]):
        return None
    newest = 1 + max((file.last for file in trusted if file.first <= now), default=trusted[0].first)
    paths = snapshot.built.get("paths")
    if paths and paths.events == fingerprint_of_all(snapshot):
        return min(newest, sessions_end(project.as_built(snapshot, "paths"), snapshot) or newest)
    return newest


def searched_end(project: Project, snapshot: Snapshot) -> int | None:
    """The end of the data that the incidents were found in, which a run of another part may have outgrown."""
    followed, events = STORIES.of(snapshot).get(ALL), fingerprint_of_all(snapshot)
    if followed and snapshot.built["anomalies"].events != events:
        return followed.facts.until or None
    return data_end(project, snapshot)


def sessions_end(project: Project, snapshot: Snapshot) -> int | None:
    """The end of the last batch with sessions, or the start of a missing stretch that the data ends in."""
    if not (found := missing_data(project, snapshot)):
        return None
    (grid, stretches), end = found, project.batches.start(batch_range(snapshot).stop)
    return min([end, *(int(grid.edges[gap.start]) for gap in stretches if gap.stop == len(grid))])
