"""Section: the path explorer, and the series behind it."""

import calendar
from collections.abc import Collection, Sequence

import msgspec
import numpy as np

from clickstream.blocks import rows_by
from dect.grid import Grid
from dect.paths import Paths, Step
from mr.jobs.trace_paths import Traced, TracePaths, TraceSpec, TraceTask, Wanted
from trodden.datasets.base import ALL
from trodden.datasets.digests import digests_of, shard_count
from trodden.datasets.tree import TREE
from trodden.report.choice import LONGER_PATHS, NEIGHBOURS, PAGES, Choice
from trodden.report.draft import Draft, Json
from trodden.report.periods import frame, period_starts
from trodden.report.wording import count

Traces = dict[tuple[Step, ...], Traced]

_MOST_DECOMPOSED = 1000
_DECOMPOSED_CELLS = 1_000_000  # paths times columns: about a second's work


def trace(draft: Draft, grid: Grid, choice: Choice, by_column: Collection[tuple[Step, ...]]) -> Traces:
    """The series of the chosen paths, and of those that are wanted in full detail."""
    project, snapshot = draft.project, draft.snapshot
    decomposed = min(_MOST_DECOMPOSED, _DECOMPOSED_CELLS // len(grid))
    paths = list(dict.fromkeys([*map(tuple, choice.paths), *by_column]))
    wanted = [Wanted(list(path), rank < decomposed, path in by_column) for rank, path in enumerate(paths)]
    digests = digests_of(snapshot, project.batches, grid.span)
    tasks = [
        TraceTask([wanted[row] for row in rows], [file for file in digests if file.shard == shard])
        for shard, rows in rows_by(Paths.of(paths).shards(shard_count(snapshot)))
    ]
    spec = TraceSpec(
        project.settings.timezone,
        project.batches.length,
        grid.first,
        grid.width,
        grid.sessions.tolist(),
        period_starts(grid).tolist(),
    )
    found = {tuple(each.path): each for each in draft.runner.run(TracePaths, project.store, spec, tasks)}

    kept = TREE.of(snapshot)[ALL].facts.kept
    if len(paths) < sum(kept):
        note = (
            f"{count(sum(kept) - len(paths))} of the {count(sum(kept))} kept paths. The report has up to "
            f"{PAGES} pages, the {NEIGHBOURS} commonest steps before and after each, "
            f"and up to {count(LONGER_PATHS)} longer paths."
        )
        draft.left_out.append((note, "trodden paths"))
    if decomposed < len(paths):
        note = f"Trend and seasons beyond the {count(decomposed)} most visited paths."
        draft.left_out.append((note, "trodden decompose"))
    return {path: found[path] for path in paths}


def explorer(draft: Draft, grid: Grid, traces: Traces) -> Json:
    """What assets/paths.js shows."""
    contexts = {path[:-1]: each.context_counts for path, each in traces.items()}
    numbers = {context: number for number, context in enumerate(contexts)}
    return {
        **frame(grid),
        "hours": _cycle([f"{hour:02}:00" for hour in np.unique(grid.hour)]),
        "weekdays": _cycle([calendar.day_abbr[day] for day in np.unique(grid.weekday)]),
        "contexts": [{"steps": draft.numbers(steps), "counts": counts} for steps, counts in contexts.items()],
        "paths": [
            {"context": numbers[path[:-1]], "target": draft.numbers(path[-1:])[0], **_series(each)}
            for path, each in traces.items()
        ],
    }


def _series(traced: Traced) -> Json:
    series = {"counts": traced.counts, "trend": traced.trend, "daily": traced.daily, "weekly": traced.weekly}
    return {name: msgspec.to_builtins(values) for name, values in series.items() if values}


def _cycle(labels: Sequence[str]) -> Json:
    return {"labels": labels, "ticks": list(enumerate(labels))}
