"""The time series of the kept paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints
from clickstream.errors import UsageError
from dect.paths import Paths, Step
from dect.selection import Points, dense_points, sparse_points
from storage.snapshot import Snapshot
from trodden.api.arguments import When, steps_of, times_between
from trodden.datasets.tree import PathFilter, PathReader
from trodden.project import CONFIG, Config, Project, read

By = Literal["window", "batch", "total"]

_TIME = pa.timestamp("us", "UTC")
SCHEMA = pa.schema(
    {
        "context": pa.list_(pa.string()),
        "target": pa.string(),
        "window": _TIME,
        "window_end": _TIME,
        "count": pa.int64(),
        "context_count": pa.int64(),
        "probability": pa.float64(),
    }
)
_ROWS_PER_TABLE = 250_000


def paths(
    context: Sequence[str] | str | None = None,
    target: str | None = None,
    *,
    start: bool = False,
    exit: bool = False,
    order: int | None = None,
    since: When | None = None,
    until: When | None = None,
    by: By = "window",
    zeros: bool = False,
    config: Config = CONFIG,
) -> pa.Table:
    """A row for each kept path and window in which it was taken, by time and then by path.

    Give `context` (whole, oldest step first) for all its targets, `target` for all its contexts, or both
    for one path. `start` puts the start before the context, and `exit` makes the exit the target; both
    are null in the result. `since` and `until` are days or times, both included, at which windows begin.
    """
    query = PathQuery(context, target, start, exit, order, since, until, by, zeros)
    return read(
        config, "paths", lambda *state: pa.concat_tables([SCHEMA.empty_table(), *query.tables(*state)])
    )


@dataclass(frozen=True)
class PathQuery:
    context: Sequence[str] | str | None
    target: str | None
    start: bool
    exit: bool
    order: int | None
    since: When | None
    until: When | None
    by: By
    zeros: bool

    def __post_init__(self) -> None:
        if self.exit and self.target is not None:
            raise UsageError("the target is either a step or the exit, not both")
        if self.by not in ("window", "batch", "total"):
            raise UsageError(f"paths come by window, batch or total, not by {self.by!r}")

    def filter(self, project: Project) -> PathFilter:
        context: list[Step] | None = None
        if self.start or self.context is not None:
            context = [*([None] if self.start else []), *steps_of(project, self.context or [])]
        targets: Sequence[Step] | None = [None] if self.exit else None
        if self.target is not None:
            targets = steps_of(project, [self.target])
        return PathFilter(context, targets, self.order)

    def tables(self, project: Project, snapshot: Snapshot) -> Iterator[pa.Table]:
        """The result in pieces, so that all of a large tree can be written in little memory."""
        reader = PathReader(project, snapshot)
        grain: Literal["window", "batch"] = "window" if self.by == "window" else "batch"
        times = reader.times(grain, times_between(project, self.since, self.until))
        chosen = reader.kept(self.filter(project)).paths
        if not (len(chosen) and times):
            return
        if self.by == "total":
            count, context_count = (sums[:, 0] for sums in reader.counts(grain, chosen, times, 1))
            rows = np.flatnonzero((count > 0) | self.zeros)
            points = Points(rows, np.full(len(rows), times.start), count[rows], context_count[rows])
            yield from _tables(project, chosen, [points], len(times))
            return
        days = (
            dense_points(series, chosen, some) if self.zeros else sparse_points(series, chosen)
            for some, series in reader.series(grain, chosen, times)
            if self.zeros or len(series.paths)
        )
        yield from _tables(project, chosen, days, project.settings.paths.window if grain == "window" else 1)


def _tables(
    project: Project, chosen: Paths, parts: Iterator[Points] | list[Points], width: int
) -> Iterator[pa.Table]:
    names = pa.table(chosen.to_columns())
    for points in parts:
        for first in range(0, len(points.row), _ROWS_PER_TABLE):
            rows = slice(first, first + _ROWS_PER_TABLE)
            time, count, context_count = points.time[rows], points.count[rows], points.context_count[rows]
            bounds = [pa.array(project.batches.starts(each), _TIME) for each in (time, time + width)]
            columns = [*names.take(points.row[rows]).columns, *bounds, count, context_count]
            yield pa.table([*columns, shares(count, context_count)], schema=SCHEMA)


def shares(count: Ints, context_count: Ints) -> pa.Array:
    """Null where the context was not seen."""
    return pa.array(count / np.maximum(context_count, 1), mask=context_count == 0)
