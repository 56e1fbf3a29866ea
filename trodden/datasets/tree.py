"""Each day's windows, every path's totals and the pruned tree, and reading the kept paths' series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import NoneType
from typing import Literal

import numpy as np
import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import Ints, encode, sort_order, unlist
from clickstream.time.calendar import day_name
from dect.paths import Paths, Step
from dect.selection import Sums
from dect.series import Series
from dect.tree import Totals
from dect.windows import days_of_windows, slide, whole_windows
from storage.files import File
from storage.snapshot import Snapshot
from trodden.datasets.base import Derived
from trodden.datasets.digests import PATH, SERIES, batch_range, digests_of, shard_count
from trodden.project import Project

Grain = Literal["window", "batch"]


class TreeFacts(Struct, frozen=True):
    kept: list[int]  # paths, by order
    most_visits: int


_TOTALS = {"path": PATH, "visits": pa.int64(), "windows": pa.int64()}
_WINDOWS = _TOTALS | {"window": SERIES, "count": SERIES, "context_count": SERIES}

# Each has a file for each shard of the digests. Windows are by day, and the others have one partition.
WINDOWS = Derived(name="windows", stage="tree", schema=pa.schema(_WINDOWS), facts=NoneType)
TOTALS = Derived(name="totals", stage="tree", schema=pa.schema(_TOTALS), facts=NoneType)
TREE = Derived(name="tree", stage="tree", schema=pa.schema(_TOTALS), facts=TreeFacts)


def tree_files(snapshot: Snapshot) -> tuple[File, ...]:
    """The kept paths with their totals."""
    return tuple(TREE.files(snapshot))


@dataclass(frozen=True)
class PathFilter:
    """None asks for any."""

    context: Sequence[Step] | None = None
    targets: Sequence[Step] | None = None
    order: int | None = None


@dataclass(frozen=True)
class PathReader:
    project: Project
    snapshot: Snapshot

    def kept(self, wanted: PathFilter) -> Totals:
        """The kept paths that match, by order, context and target. One context is read from one shard."""
        files = tree_files(self.snapshot)
        if wanted.context is not None:
            files = tuple(self._of_shards(files, self._shards(Paths.of([[*wanted.context, None]]))))
        parts = []
        for file in files:
            tree = Totals.from_table(self.project.store.read_table(file))
            matches = (
                np.full(len(tree.paths), True) if wanted.order is None else tree.paths.orders == wanted.order
            )
            if wanted.context is not None:
                matches &= tree.paths.with_context(wanted.context)
            if wanted.targets is not None:
                matches &= np.any([tree.paths.with_target(target) for target in wanted.targets], axis=0)
            parts.append(tree.take(matches).compact())
        kept = Totals.merge(parts)
        return kept.take(sort_order(kept.paths.alphabetical()))

    def step_names(self) -> pa.StringArray:
        """The name of every step that was ever taken, be it kept or not."""
        files = self._of_shards(tuple(TOTALS.files(self.snapshot)), self._shards(Paths.of([[None]])))
        names = [
            encode(unlist(self.project.store.read_table(file, ["path"])["path"])[1])[1] for file in files
        ]
        return pa.chunked_array(names, pa.string()).combine_chunks()

    def times(self, grain: Grain, period: range | None = None) -> range:
        """The windows or batches that exist, and that begin within a period of microseconds."""
        batches, times = self.project.batches, batch_range(self.snapshot)
        if grain == "window":
            times = whole_windows(times, self.project.settings.paths.window)
        if not times or period is None:
            return times
        start, stop = batches.start(times.start), batches.start(times.stop)
        first, last = (
            batches.first_from(min(max(time, start), stop)) for time in (period.start, period.stop)
        )
        return range(first, last)

    def by_day(self, grain: Grain, times: range) -> Iterator[tuple[int, range]]:
        """Each day that owns any of these windows or batches, with those."""
        span, width = batch_range(self.snapshot), self.project.settings.paths.window
        for day in days_of_windows(span, self.project.batches, width):
            owned = day.windows if grain == "window" else day.batches
            if wanted := range(max(owned.start, times.start), min(owned.stop, times.stop)):
                yield day.day, wanted

    def series(self, grain: Grain, chosen: Paths, times: range) -> Iterator[tuple[range, Series]]:
        """Day by day: `count` and `context_count` of all paths with the contexts of those chosen."""
        shards, stored = self._shards(chosen), WINDOWS.of(self.snapshot)
        for day, wanted in self.by_day(grain, times):
            if grain == "window":
                files = stored[day_name(day)].files if day_name(day) in stored else ()
            else:
                files = tuple(digests_of(self.snapshot, self.project.batches, wanted))
            parts = [
                self._read(file, grain, chosen).during(wanted) for file in self._of_shards(files, shards)
            ]
            series = Series.merge(parts) if parts else Series.empty("count", "context_count")
            yield wanted, series if grain == "window" or not parts else slide(series, 1, wanted)

    def counts(self, grain: Grain, chosen: Paths, times: range, columns: int) -> tuple[Ints, Ints]:
        """Each chosen path's count and context count, summed over `columns` equal stretches of `times`."""
        sums = Sums(chosen, times, columns)
        for some, series in self.series(grain, chosen, times):
            sums.add(some, series)
        return sums.count, sums.context_count

    def _read(self, file: File, grain: Grain, chosen: Paths) -> Series:
        values = ["count", "context_count"] if grain == "window" else ["count"]
        table = self.project.store.read_table(file, ["path", grain, *values], threads=True)
        related = Paths.from_arrow(table["path"]).shares_context(chosen)
        series = Series.from_table(table.filter(related), grain)
        return replace(series, paths=series.paths.compact())

    def _shards(self, paths: Paths) -> set[int]:
        return set(paths.shards(max(shard_count(self.snapshot), 1)).tolist())

    @staticmethod
    def _of_shards(files: Sequence[File], shards: set[int]) -> list[File]:
        return [file for file in files if file.shard in shards]
