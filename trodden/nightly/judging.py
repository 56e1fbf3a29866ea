"""The part of the targeting stage that looks back: which published segments to keep, and their results."""

from collections import defaultdict

from msgspec.structs import replace

from clickstream.time.calendar import day_name
from mr.jobs.judge_segments import JudgeSegments, JudgeSpec, JudgeTask, Outcome, Publication
from storage.files import fingerprint
from storage.snapshot import Snapshot
from targeting.results.records import Forecast
from trodden.datasets.base import Partition
from trodden.datasets.events import EVENTS, EventIndex
from trodden.datasets.profiles import DAILY, covering, profile_days
from trodden.datasets.published import OUTCOMES, PUBLISHED, RESULTS, ResultFacts, key_of, warn_of_lost
from trodden.nightly.module_chain import read_chain
from trodden.nightly.stages.base import Night
from trodden.project import Project


class Judging:
    """A campaign that has left the settings is still judged, until its days are no longer kept."""

    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        self._project, self._snapshot = project, snapshot
        published = PUBLISHED.of(snapshot)
        days = profile_days(snapshot) if published else []
        keep_days = project.settings.targeting.keep_days
        self._kept = {
            key: each
            for key, each in published.items()
            if not days or each.facts.forecast.day > days[-1] + 1 - keep_days
        }
        due = [each for each in self._kept.values() if days and each.facts.forecast.is_due(days[0], days[-1])]
        self._chain = replace(read_chain(project), plugins=()) if due else None
        self._outcome_marks = {key_of(each.facts.forecast): self._mark(each.facts.forecast) for each in due}
        stored = OUTCOMES.of(snapshot)
        self._outcomes = {
            key: each for key, each in stored.items() if self._outcome_marks.get(key) == each.fingerprint
        }
        self._campaigns: dict[str, list[Publication]] = defaultdict(list)
        for each in due:
            found = self._outcomes.get(key_of(each.facts.forecast))
            outcome = Outcome(found.files[0], found.facts) if found else None
            self._campaigns[each.facts.forecast.campaign].append(
                Publication(each.facts.forecast, each.files[-1], outcome)
            )
        self._result_marks = {
            name: fingerprint(
                [
                    (each.forecast, each.chosen.checksum, self._outcome_marks[key_of(each.forecast)])
                    for each in some
                ],
                RESULTS.version,
            )
            for name, some in self._campaigns.items()
        }

    @property
    def stale(self) -> str | None:
        stored = {name: each.fingerprint for name, each in RESULTS.of(self._snapshot).items()}
        if stored != self._result_marks:
            return "judge the published segments"
        return "drop old segments" if len(self._kept) < len(PUBLISHED.of(self._snapshot)) else None

    def build(self, night: Night) -> Snapshot:
        outcomes, marks = dict(self._outcomes), self._result_marks
        results = {
            name: each
            for name, each in RESULTS.of(self._snapshot).items()
            if marks.get(name) == each.fingerprint
        }
        if (todo := [some for name, some in self._campaigns.items() if name not in results]) and self._chain:
            settings = self._project.settings
            spec = JudgeSpec(self._chain, settings.naming, settings.timezone, todo)
            reducers = min(len(todo), night.runner.workers)
            for judged in night.runner.run(
                JudgeSegments, night.project.store, spec, self._tasks(spec), reducers
            ):
                name = judged.campaign
                warn_of_lost(name, judged.lost)
                results[name] = Partition(
                    marks[name], (judged.file,), ResultFacts(judged.latest, len(judged.lost))
                )
                for day, outcome in judged.outcomes.items():
                    key = key_of(Forecast(campaign=name, day=day))
                    outcomes[key] = Partition(self._outcome_marks[key], (outcome.converters,), outcome.base)
        return RESULTS.put(OUTCOMES.put(PUBLISHED.put(self._snapshot, self._kept), outcomes), results)

    def _mark(self, forecast: Forecast) -> str:
        daily = DAILY.of(self._snapshot)
        days = [daily[name].fingerprint for name in map(day_name, forecast.span) if name in daily]
        return fingerprint(days, forecast.question, self._chain, OUTCOMES.version)

    def _tasks(self, spec: JudgeSpec) -> list[JudgeTask]:
        if not (forecasts := [forecast for _, forecast in spec.open]):
            return [JudgeTask()]
        files = (each for each in EVENTS.of(self._snapshot).event_files() if each.has_users)
        index = EventIndex(files, self._project.calendar)
        days = sorted({day for each in forecasts for day in each.window} & set(index.days))
        span = range(min(each.span.start for each in forecasts), max(each.span.stop for each in forecasts))
        profiles = covering(self._snapshot, span)
        return [
            JudgeTask(),
            *(JudgeTask(profiles=profiles.part(part)) for part in profiles.parts),
            *(JudgeTask(day, index.on([day])) for day in days),
        ]
