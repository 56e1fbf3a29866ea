"""Stage: the sessions that begin on each day."""

from collections import Counter, defaultdict
from math import ceil

from clickstream.time.calendar import day_name
from mr.inputs.events import event_tasks
from mr.jobs.batch_sessions import Batched, BatchSessions, SessionRules, SessionSpec
from storage.pieces import ROWS_PER_FILE
from storage.snapshot import Partition, Snapshot
from trodden.event_index import EventIndex, events_fingerprint
from trodden.nightly.stages.base import Days, Night
from trodden.project import Project

DATASETS = ("sessions",)
_VERSION = 1
_LONGEST_RUN = 7  # days; the day after each run is shuffled twice


def stale(project: Project, snapshot: Snapshot) -> str | None:
    return _Plan(project, snapshot).days.describe()


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    plan = _Plan(night.project, snapshot)
    todo = plan.days.stale
    shards = ceil(max(map(plan.index.rows, todo), default=1) / ROWS_PER_FILE)
    runs = _runs(todo, min(_LONGEST_RUN, ceil(len(todo) * shards / night.runner.workers)))
    files = dict.fromkeys(each for run in runs for each in plan.index.between(*plan.rules.reach(range(*run))))
    spec = SessionSpec(plan.rules, runs, shards)
    reducers = min(len(runs) * shards, night.runner.workers)

    results = defaultdict(list)
    for result in night.runner.run(BatchSessions, night.project.store, spec, event_tasks(files), reducers):
        results[result.day].append(result)
    made = {day_name(day): plan.partition(day, results[day]) for day in todo}
    return snapshot.with_dataset("sessions", plan.days.kept | made)


class _Plan:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        settings, stored = project.settings, snapshot.dataset("sessions")
        collapse = settings.paths.repeats == "collapse"
        self.calendar = project.calendar
        self.rules = SessionRules(
            settings.naming, settings.timezone, settings.sessions, settings.paths.types, collapse
        )
        self.index = EventIndex(snapshot.ledger.event_files(), project.calendar)
        wanted = {
            day: self._fingerprint(day, stored[day_name(day)].facts["until"])
            if day_name(day) in stored
            else ""
            for day in self.index.days
        }
        self.days = Days(stored, wanted)

    def partition(self, day: int, shards: list[Batched]) -> Partition:
        files = tuple(sorted((shard.file for shard in shards if shard.file), key=lambda file: file.shard))
        until = max((shard.until for shard in shards), default=self.calendar.start(day + 1))
        facts = {
            "sessions": sum(file.rows for file in files),
            "event_types": dict(sum((Counter(shard.event_types) for shard in shards), Counter[str]())),
            "steps": sum(shard.steps for shard in shards),
            "placed": sum(shard.placed for shard in shards),
            "until": until,
        }
        return Partition(self._fingerprint(day, until), files, facts)

    def _fingerprint(self, day: int, until: int) -> str:
        """A day follows from events only as far as its last session went, so tonight rarely redoes three."""
        start, _ = self.rules.reach(range(day, day + 1))
        return events_fingerprint(self.index.between(start, max(until, start + 1)), self.rules, _VERSION)


def _runs(days: list[int], longest: int) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for day in days:
        if runs and runs[-1][1] == day and day - runs[-1][0] < longest:
            runs[-1] = (runs[-1][0], day + 1)
        else:
            runs.append((day, day + 1))
    return runs
