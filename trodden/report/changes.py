"""Section: each incident against its usual band, and under shorter contexts (DECT, figure 3)."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from clickstream.blocks import Ints
from clickstream.time.calendar import Calendar
from dect.grid import Floats, Grid, ratio
from dect.incidents.incident import Chart, Incident
from dect.incidents.wording import sentence
from dect.paths import Step
from trodden.datasets.incidents import is_muted, stored_incidents
from trodden.report.draft import Draft, Json, rounded
from trodden.report.paths import Traces
from trodden.report.periods import local_times, missing_marks, time_axis
from trodden.report.wording import counted, marked, path_name

MOST_INCIDENTS = 40
_MOST_RELATED = 12
_MOST_SHORTER = 3
_VISITS_PER_POINT = 60
_MOST_POINTS = 60
_BAND = 2.576  # standard errors, for 99%
_KINDS = {"spike": "↑ spike", "ravine": "↓ ravine", "plateau": "lasting shift"}


@dataclass(frozen=True)
class Change:
    id: str
    sentence: Markup
    tag: str
    path: str
    steps: str  # by which assets/paths.js finds the path
    chart: int
    shorter: list[tuple[str, int]]
    related: list[str]
    related_total: int


def unmuted_incidents(draft: Draft) -> list[Incident]:
    """Gravest first."""
    project = draft.project
    stored = stored_incidents(project.store, draft.snapshot)
    incidents = [incident for incident in stored if not is_muted(project, draft.snapshot, incident)]
    if muted := len(stored) - len(incidents):
        draft.left_out.append(
            (f"{counted(muted, 'incident')} muted by ack or [[known]].", "trodden anomalies --muted")
        )
    if (more := len(incidents) - MOST_INCIDENTS) > 0:
        draft.left_out.append((f"{counted(more, 'lesser incident')}.", "trodden anomalies"))
    return incidents


def suffixes(incident: Incident) -> list[tuple[Step, ...]]:
    """The incident's path, then the same target under its shortest contexts, down to none."""
    path = (*incident.path.context, incident.path.target)
    return [path, *[path[cut:] for cut in range(1, len(path))][-_MOST_SHORTER:]]


def change(draft: Draft, incident: Incident, grid: Grid, traces: Traces) -> Change:
    chart, points = incident.chart, _Points(incident, grid)
    path, *shorter = suffixes(incident)
    frame: Json = {"axis": points.axis(draft.project.calendar), "marks": points.marks()}
    if incident.subject == "path":
        expected, band = _expected(chart, points)
        lines = [points.line("observed", chart.count, chart.context_count), expected]
    else:
        observed, due, low, high = (
            rounded(points.pooled(np.nan_to_num(np.array(each, np.float64))))
            for each in (chart.observed, chart.expected, chart.low, chart.high)
        )
        lines = [
            {"name": "observed", "values": observed},
            {"name": "expected", "values": due, "look": "reference"},
        ]
        band, frame = {"name": "usual range", "low": low, "high": high}, frame | {"unit": "count"}

    # The incident's history may reach beyond the report's, where there are then no visits.
    columns = np.searchsorted(grid.edges, chart.times, "right")
    beside = []
    for suffix in shorter:
        counts = np.pad(np.array(traces[suffix].by_column), [(0, 0), (1, 1)])[:, columns]
        line = points.line("share", *counts)
        beside.append(
            (
                path_name(suffix),
                draft.add_chart(**frame, lines=[line], height=max(300 // len(shorter) - 25, 100)),
            )
        )

    return Change(
        id=incident.id,
        sentence=marked(sentence(incident, draft.project.batches, draft.project.settings.currency), path),
        tag=_KINDS[incident.kind] + (", ongoing" if incident.ongoing else ""),
        path=path_name(path),
        steps=",".join(map(str, draft.numbers(path))),
        chart=draft.add_chart(**frame, lines=lines, band=band, height=270),
        shorter=beside,
        related=[path_name([*each.context, each.target]) for each in incident.related[:_MOST_RELATED]],
        related_total=len(incident.related),
    )


class _Points:
    """An incident's columns, pooled until a point has enough visits to be more than noise."""

    def __init__(self, incident: Incident, grid: Grid) -> None:
        chart = self._chart = incident.chart
        first, stop = np.searchsorted(chart.times, [incident.start, incident.end])
        width = _columns_per_point(incident, int(stop - first), grid.per_day)
        # One point begins with the incident, which would otherwise be watered down. A short rest at the end
        # joins the point before it, unless the incident begins there.
        end = max(len(chart.times) - width // 2, first + 1)
        self._starts: Ints = np.arange(first % width, min(end, len(chart.times)), width)
        self._length = width * grid.step
        self._incident = {
            "first": int(first // width),
            "last": float(first // width + (stop - first) / width - 1),
        }

    def pooled(self, values: ArrayLike) -> Floats:
        """Sums for each point, without the columns whose data is missing."""
        return np.add.reduceat(np.where(self._chart.missing, 0.0, values), self._starts)

    def axis(self, calendar: Calendar) -> Json:
        return time_axis(local_times(np.take(self._chart.times, self._starts), calendar), self._length)

    def marks(self) -> list[Json]:
        missing = missing_marks(np.logical_and.reduceat(self._chart.missing, self._starts))
        return [{**self._incident, "look": "incident"}, *missing]

    def line(self, name: str, counts: ArrayLike, context_counts: ArrayLike) -> Json:
        parts, wholes = self.pooled(counts), self.pooled(context_counts)
        notes = [
            f"{part:,.0f} of {whole:,.0f}" if whole else None
            for part, whole in zip(parts, wholes, strict=True)
        ]
        return {"name": name, "values": rounded(ratio(parts, wholes, np.nan)), "notes": notes}


def _columns_per_point(incident: Incident, length: int, per_day: int) -> int:
    """Enough for the change to clear the band, but a divisor of a day, and within the incident's length."""
    if incident.subject != "path":
        return 1
    chart, shares = incident.chart, np.array([incident.observed, incident.expected])
    needed = (_BAND + 1) ** 2 * (shares * (1 - shares)).max() / max(np.ptp(shares) ** 2, 1e-12)
    visits = max(needed, _VISITS_PER_POINT)
    needed = max(visits / np.mean(chart.context_count), len(chart.times) / _MOST_POINTS)
    widths = [width for width in range(1, min(per_day, max(length, 1)) + 1) if per_day % width == 0]
    return next((width for width in widths if width >= needed), widths[-1])


def _expected(chart: Chart, points: _Points) -> tuple[Json, Json]:
    """The expected share, and Wilson's interval for as many independent visits as each point is worth."""
    visits = points.pooled(chart.context_count)
    counts = np.nan_to_num(np.array(chart.expected, np.float64)) * chart.context_count
    share = ratio(points.pooled(counts), visits, np.nan)
    worth = visits / (chart.dispersion + chart.wobble * visits * share * (1 - share))
    middle = (worth * share + _BAND**2 / 2) / (worth + _BAND**2)
    radius = _BAND * np.sqrt(worth * share * (1 - share) + _BAND**2 / 4) / (worth + _BAND**2)
    return (
        {"name": "expected", "values": rounded(share), "look": "reference"},
        {"name": "usual range", "low": rounded(middle - radius), "high": rounded(middle + radius)},
    )
