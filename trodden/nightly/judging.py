"""The part of the targeting stage that looks back: which published segments to keep, and their results."""

from collections import defaultdict
from functools import cached_property

from msgspec.structs import replace

from clickstream.time.calendar import day_name
from modules.host import Chain
from mr.jobs.judge_segments import Judged, JudgeSegments, JudgeSpec, JudgeTask, Outcome, Publication
from storage.files import fingerprint
from storage.snapshot import Snapshot
from targeting.results.records import Forecast
from trodden.datasets.base import Facts, Partition
from trodden.datasets.events import event_index
from trodden.datasets.people import links
from trodden.datasets.profiles import DAILY, covering, profile_days
from trodden.datasets.published import (
    OUTCOMES,
    PUBLISHED,
    RESULTS,
    PublishedFacts,
    ResultFacts,
    key_of,
    warn_of_lost,
)
from trodden.nightly.module_chain import read_chain
from trodden.nightly.stages.base import Night
from trodden.project import Project


class Judging:
    """A campaign that has left the settings is still judged, until its days are no longer kept."""

    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        self._project, self._snapshot = project, snapshot
        self._kept = PUBLISHED.of(snapshot)
        self._due: dict[str, Partition[PublishedFacts]] = {}
        if self._kept and (days := profile_days(snapshot)):
            oldest = days[-1] + 2 - project.settings.targeting.keep_days
            self._kept = {key: each for key, each in self._kept.items() if each.facts.forecast.day >= oldest}
            self._due = {
                key: each for key, each in self._kept.items() if each.facts.forecast.is_due(days[0], days[-1])
            }

    @property
    def stale(self) -> str | None:
        if {
            name: each.fingerprint for name, each in RESULTS.of(self._snapshot).items()
        } != self._result_marks:
            return "judge the published segments"
        return "drop old segments" if len(self._kept) < len(PUBLISHED.of(self._snapshot)) else None

    def build(self, night: Night) -> Snapshot:
        outcomes = _fresh(OUTCOMES.of(self._snapshot), self._outcome_marks)
        results = _fresh(RESULTS.of(self._snapshot), self._result_marks)
        todo = defaultdict(list)
        for key, each in self._due.items():
            if (forecast := each.facts.forecast).campaign not in results:
                known = Outcome(outcomes[key].files[0], outcomes[key].facts) if key in outcomes else None
                todo[forecast.campaign].append(Publication(forecast, each.files[-1], known))

        for judged in self._judge(night, list(todo.values())) if todo else ():
            name, facts = judged.campaign, ResultFacts(judged.latest, len(judged.lost))
            warn_of_lost(name, judged.lost)
            # With a file lost it stays stale, so every run warns, and finds the file once it is restored.
            results[name] = Partition("" if judged.lost else self._result_marks[name], (judged.file,), facts)
            for day, outcome in judged.outcomes.items():
                key = key_of(name, day)
                outcomes[key] = Partition(self._outcome_marks[key], (outcome.converters,), outcome.base)
        return RESULTS.put(OUTCOMES.put(PUBLISHED.put(self._snapshot, self._kept), outcomes), results)

    @cached_property
    def _chain(self) -> Chain:
        """As for labels, no module of the user's can change who converted."""
        return replace(read_chain(self._project), plugins=())

    @cached_property
    def _outcome_marks(self) -> dict[str, str]:
        if not self._due:
            return {}
        daily, shape = DAILY.of(self._snapshot), fingerprint(self._chain, OUTCOMES.version)

        def mark(forecast: Forecast) -> str:
            days = [daily[name].fingerprint for name in map(day_name, forecast.span) if name in daily]
            return fingerprint(days, forecast.question, shape)

        return {key: mark(each.facts.forecast) for key, each in self._due.items()}

    @cached_property
    def _result_marks(self) -> dict[str, str]:
        days, linked = defaultdict(list), links(self._snapshot)
        for key, each in self._due.items():
            forecast = each.facts.forecast
            days[forecast.campaign].append((forecast, each.files[-1].checksum, self._outcome_marks[key]))
        sign_ins = linked.file.checksum if linked else None
        return {name: fingerprint(own, sign_ins, RESULTS.version) for name, own in days.items()}

    def _judge(self, night: Night, campaigns: list[list[Publication]]) -> list[Judged]:
        settings = self._project.settings
        spec = JudgeSpec(self._chain, settings.naming, settings.timezone, links(self._snapshot), campaigns)
        tasks = [JudgeTask(), *self._tasks([forecast for _, forecast in spec.open])]
        reducers = min(len(campaigns), night.runner.workers)
        return night.runner.run(JudgeSegments, night.project.store, spec, tasks, reducers)

    def _tasks(self, forecasts: list[Forecast]) -> list[JudgeTask]:
        """The profiles and the days of events that these forecasts' outcomes follow from."""
        if not forecasts:
            return []
        index = event_index(self._project, self._snapshot, with_users=True)
        days = sorted({day for each in forecasts for day in each.window} & set(index.days))
        span = range(min(each.span.start for each in forecasts), max(each.span.stop for each in forecasts))
        profiles = covering(self._snapshot, span)
        return [
            *(JudgeTask(profiles=profiles.part(part)) for part in profiles.parts),
            *(JudgeTask(day, index.on([day])) for day in days),
        ]


def _fresh(stored: dict[str, Partition[Facts]], wanted: dict[str, str]) -> dict[str, Partition[Facts]]:
    return {key: each for key, each in stored.items() if wanted.get(key) == each.fingerprint}
