"""Stage: daily profiles, and the weekly and monthly ones up to the last day of data."""

from collections import Counter, defaultdict
from typing import Any

from clickstream.time.calendar import day_name, day_number
from mr.inputs.events import event_tasks
from mr.jobs.roll_profiles import Profiled, ProfileSpec, Roll, RollProfiles
from profiles.settings import Period
from storage.files import File, fingerprint
from storage.snapshot import Snapshot
from trodden.datasets.base import Partition
from trodden.datasets.events import EVENTS, EventIndex, events_fingerprint
from trodden.datasets.profiles import DAILY, PROFILES, ROLLED, RolledFacts
from trodden.nightly.stages.base import Days, Night
from trodden.project import Project


def stale(project: Project, snapshot: Snapshot) -> str | None:
    plan = _Plan(project, snapshot)
    reasons = ((period, days.describe()) for period, days in plan.days.items())
    return "; ".join(f"{period}: {reason}" for period, reason in reasons if reason) or None


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    settings, plan = night.project.settings, _Plan(night.project, snapshot)
    todo, kept = plan.days["daily"].stale, plan.days["daily"].kept
    rolls = [plan.roll(period, day) for period in ROLLED for day in plan.days[period].stale]
    stored = {day: kept[day_name(day)].files for each in rolls for day in each.entering if day not in todo}
    partitions = settings.profiles.partitions
    spec = ProfileSpec(settings.naming, settings.timezone, partitions, frozenset(todo), rolls, stored)
    tasks = event_tasks(plan.index.on(todo)) + ([[]] if rolls else [])

    results = defaultdict(list)
    for result in night.runner.run(RollProfiles, night.project.store, spec, tasks, partitions):
        results[result.period, result.day].append(result)
    for period, days in plan.days.items():
        made = {day_name(day): plan.partition(period, day, results[period, day]) for day in days.stale}
        snapshot = PROFILES[period].put(snapshot, days.kept | made)
    return snapshot


class _Plan:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        settings = project.settings
        self._snapshot, self._settings = snapshot, settings.profiles
        self.index = EventIndex(
            (each for each in EVENTS.of(snapshot).event_files() if each.has_users), project.calendar
        )
        shape = (settings.naming, settings.timezone, settings.profiles.partitions, DAILY.version)
        self._daily = {day: events_fingerprint(self.index.on([day]), shape) for day in self.index.days}
        self.days: dict[Period, Days[Any]] = {"daily": Days(DAILY.of(snapshot), self._daily)}
        for period in ROLLED:
            self.days[period] = self._rolled_days(period)

    def roll(self, period: Period, day: int) -> Roll:
        held, previous = self._held(period, day), ROLLED[period].newest(self._snapshot)
        before = previous.facts.days if previous else {}
        staying = {name for name in held if held[name] == before.get(name)}
        entering = [day_number(name) for name in held if name not in staying]
        if not (previous and staying):
            return Roll(period, day, (), [], entering)
        return Roll(
            period, day, previous.files, [day_number(n) for n in before if n not in staying], entering
        )

    def partition(self, period: Period, day: int, parts: list[Profiled]) -> Partition[Any]:
        files: tuple[File, ...] = tuple(sorted((part.file for part in parts), key=lambda file: file.shard))
        if period == "daily":
            return Partition(self._daily[day], files)
        density = sum((Counter(part.density) for part in parts), Counter[int]())
        facts = RolledFacts(
            length=self._settings.length(period),
            days=self._held(period, day),
            density=[density[days] for days in range(1, max(density, default=0) + 1)],
        )
        return Partition(self._fingerprint(period, day), files, facts)

    def _rolled_days(self, period: Period) -> Days[RolledFacts]:
        """The newest is always wanted. Older ones that tile the past stay while they hold, for covering."""
        stored, length = ROLLED[period].of(self._snapshot), self._settings.length(period)
        wanted = {day: self._fingerprint(period, day) for day in self.index.days[-1:]}
        for name, partition in stored.items():
            day = day_number(name)
            tiles = day % length == 0 and day < max(wanted, default=day)
            if tiles and partition.fingerprint == self._fingerprint(period, day):
                wanted[day] = partition.fingerprint
        return Days(stored, wanted)

    def _held(self, period: Period, day: int) -> dict[str, str]:
        days = range(day + 1 - self._settings.length(period), day + 1)
        return {day_name(each): self._daily[each] for each in days if each in self._daily}

    def _fingerprint(self, period: Period, day: int) -> str:
        return fingerprint(self._held(period, day), self._settings.length(period))
