"""Job: window probabilities and the flattened context tree (DECT, sections 2.3.2 and 2.3.3).

Digests are already sharded by context, so each task has all that it needs and nothing is shuffled.
Windows are stored unpruned: a path that becomes popular has its past, and no old day is rewritten.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from clickstream.blocks import sum_by
from clickstream.time.calendar import day_name
from dect.series import Series
from dect.settings import PathSettings
from dect.tree import Totals
from dect.windows import slide
from mr.runtime.job import Job
from storage.files import File

_TOTALS = ["path", "visits", "windows"]
_ROWS_PER_MERGE = 500_000


class WindowDay(Struct, frozen=True):
    day: int
    batches: tuple[int, int]
    windows: tuple[int, int]
    digests: list[File]

    def of_shard(self, shard: int) -> "WindowDay":
        return replace(self, digests=[file for file in self.digests if file.shard == shard])


class Slide(Struct, frozen=True):
    shard: int
    days: list[WindowDay]
    totals: list[File]  # last night's
    outdated: list[File]  # windows that are counted in those totals, and no longer hold


class Slid(Struct, frozen=True):
    windows: dict[int, File]
    totals: File
    tree: File
    kept: list[int]  # by order
    most_visits: int


class SlideWindows(Job[PathSettings, Slide, Slid]):
    def mapper(self, _: None, task: Slide) -> Iterator[tuple[None, Slid]]:
        parts = [self._read_totals(file) for file in task.totals]
        for file in task.outdated:
            parts = _added(parts, -self._read_totals(file))

        windows: dict[int, File] = {}
        digests: dict[File, Series] = {}
        for day in task.days:
            digests = {file: digests.get(file) or self._read_digest(file) for file in day.digests}
            file, totals = self._slide(task.shard, day, list(digests.values()))
            windows[day.day] = file
            parts = _added(parts, totals)

        totals = Totals.merge(parts)
        tree = totals.pruned(self.spec)
        result = Slid(
            windows=windows,
            totals=self.store.write_table("totals", totals.to_table(), shard=task.shard),
            tree=self.store.write_table("tree", tree.to_table(), shard=task.shard),
            kept=np.bincount(tree.paths.orders, minlength=self.spec.order + 1).tolist(),
            most_visits=int(totals.visits.max(initial=0)),
        )
        yield None, result

    def _slide(self, shard: int, day: WindowDay, digests: list[Series]) -> tuple[File, Totals]:
        own = range(*day.batches)
        digest = Series.merge(
            [each.during(range(own.start - self.spec.window + 1, own.stop)) for each in digests]
        )
        windows = slide(digest, self.spec.window, range(*day.windows))
        visits = sum_by(digest.row, digest.values["count"] * (digest.time >= own.start), len(digest.paths))
        totals = Totals(digest.paths, visits, np.diff(windows.offsets))
        table = windows.to_table("window")
        table = table.add_column(1, "visits", [totals.visits]).add_column(2, "windows", [totals.windows])
        return self.store.write_table(f"windows/day={day_name(day.day)}", table, shard=shard), totals

    def _read_digest(self, file: File) -> Series:
        return Series.from_table(self.store.read_table(file, ["path", "batch", "count"]))

    def _read_totals(self, file: File) -> Totals:
        return Totals.from_table(self.store.read_table(file, _TOTALS))


def _added(parts: list[Totals], more: Totals) -> list[Totals]:
    """Merge only when the newcomers outweigh the sum so far, which keeps time and memory both linear."""
    parts = [*parts, more]
    waiting = sum(len(part.paths) for part in parts[1:])
    return [Totals.merge(parts)] if waiting > max(len(parts[0].paths), _ROWS_PER_MERGE) else parts


if __name__ == "__main__":
    SlideWindows.run()
