"""One night: the stale stages run, and all that they made is committed at once or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from clickstream.errors import TroddenError
from clickstream.time.calendar import day_name, instant
from mr.runtime.runners import open_runner
from storage import commits, filesystems
from storage.snapshot import Snapshot
from storage.store import Store
from trodden.event_index import EventIndex
from trodden.nightly import plan
from trodden.nightly.stages.base import Night, log, some_days
from trodden.project import Project

# Hears a stage's name, then how many of the tasks now running are done, and how many there are.
Progress = Callable[[str, int, int], None]


@dataclass
class Watcher:
    """Tells the runner's progress under the name of the stage at work."""

    progress: Progress | None = None
    stage: str = ""

    def __call__(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(self.stage, done, total)


@contextmanager
def open_night(project: Project, watcher: Watcher, save_jobs: Path | None = None) -> Iterator[Night]:
    """A night that prepares the next commit. Until `commit`, what it writes is garbage."""
    with filesystems.exclusive(project.store.locate("lock")):
        before = commits.latest(project.store)
        store = project.store.preparing(before.version + 1)
        try:
            with open_runner(project.settings.runner, project.folder, watcher, save_jobs) as runner:
                yield Night(replace(project, store=store), runner, before, instant(datetime.now(UTC)))
        except BaseException as error:
            if _abandon(store, before) and isinstance(error, Exception):
                raise commits.ConflictError from None  # the winner may have removed what this run was reading
            raise


def _abandon(store: Store, before: Snapshot) -> bool:
    """Clear up after a failure, where that is safe. True if another run has committed meanwhile."""
    with suppress(OSError, TroddenError):
        newest = commits.latest(store)
        if newest.version != before.version:
            return newest.writer != store.writer
        # A remote commit that timed out may yet land, and then needs its files.
        if filesystems.is_local(store.url):
            commits.discard(store)
    return False


def build(
    night: Night, snapshot: Snapshot, stages: list[str], watcher: Watcher
) -> tuple[Snapshot, list[plan.Step]]:
    steps = []
    for position, name in enumerate(stages):
        stage = plan.stage(name)
        snapshot = plan.marked_built(night.project, snapshot, stages[:position])
        if reason := stage.stale(night.project, snapshot):
            log.info("%s: %s", name, reason)
            watcher.stage = name
            snapshot = stage.build(night, snapshot)
            steps.append(plan.Step(name, reason))
        if name == "events":
            _warn_of_stray_days(night.project, snapshot)
    return plan.marked_built(night.project, snapshot, stages), steps


def commit(night: Night, snapshot: Snapshot, *, erases: bool = False) -> Snapshot:
    """Publish the snapshot if it is news. Then finish what any earlier run was kept from finishing."""
    store = night.project.store
    if erases or snapshot != night.before:
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        snapshot = msgspec.structs.replace(
            snapshot, version=night.before.version + 1, writer=store.writer, committed=stamp, erases=erases
        )
        commits.commit(store, snapshot)
    commits.publish_exports(store, snapshot)
    commits.collect_garbage(store, snapshot, keep_previous=True)
    return snapshot


def _warn_of_stray_days(project: Project, snapshot: Snapshot) -> None:
    index = EventIndex(snapshot.ledger.event_files(), project.calendar)
    if stray := index.stray_days():
        log.warning(
            "%s stands far after %s, the newest of the other days. If a clock was wrong, mend %s: "
            "weekly and monthly profiles end on the newest day, so older days are about to leave them",
            some_days(stray),
            day_name(index.days[-len(stray) - 1]),
            ", ".join(snapshot.ledger.names_after(project.calendar.start(stray[0]))),
        )
