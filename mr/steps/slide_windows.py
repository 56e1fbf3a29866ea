"""Step 3: window probabilities and the flattened context tree (DECT, sections 2.3.2 and 2.3.3).

Digests are already sharded by context, so a reducer gets only the names of its shard's files.
Windows are stored unpruned: a path that becomes popular has its past, and no old day is rewritten.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct

from clickstream.blocks import sum_by
from clickstream.time.calendar import Batches, day_name, first_recent_day
from dect.series import Series
from dect.tree import PathTotals
from dect.windows import days_of_windows, slide, spanning
from mr.runtime.protocol import Block
from mr.steps.messages import Batched, BatchSpan, Digested, Result, Slid, StoredShard, receive
from mr.steps.spec import JobStep
from storage.files import File, fingerprint
from storage.store import Store

_TOTALS = ["path", "visits", "windows"]
_ROWS_PER_MERGE = 500_000


class WindowDay(Struct, frozen=True):
    day: int
    batches: tuple[int, int]
    windows: tuple[int, int]
    digests: list[File]

    @property
    def inputs(self) -> tuple[object, ...]:
        """All that the day's windows depend on, besides the settings."""
        return self.batches, self.windows, [file.checksum for file in self.digests]


def window_days(
    digests: Mapping[int, Sequence[File]], span: range, batches: Batches, width: int
) -> dict[int, WindowDay]:
    """The days whose windows reach any of these digests, which are given by day."""
    return {
        each.day: WindowDay(
            each.day, (each.batches.start, each.batches.stop), (each.windows.start, each.windows.stop), files
        )
        for each in days_of_windows(span, batches, width)
        if (files := [file for day in each.digest_days for file in digests.get(day, ())])
    }


class SlideWindows(JobStep):
    def reducer(self, _: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Result]]:
        messages = list(map(receive, blocks))
        yield from ((None, each) for each in messages if isinstance(each, Batched | Digested))
        (stored,) = (each for each in messages if isinstance(each, StoredShard))
        new = {each.day: each.file for each in messages if isinstance(each, Digested) and each.file}
        ends = (end for each in messages if isinstance(each, BatchSpan) for end in (each.first, each.last))
        if span := spanning([*self.spec.stored_span, *ends]):
            digests = {day: [file] for day, file in (stored.digests | new).items()}
            days = window_days(digests, span, self.spec.digests.batches, self.spec.paths.window)
            calendar = self.spec.digests.batches.calendar
            last_day = calendar.day(self.spec.digests.batches.start(span[-1]))
            yield None, self._grow(stored, days, first_recent_day(last_day))

    def _grow(self, stored: StoredShard, days: dict[int, WindowDay], recent: int) -> Slid:
        windows = {
            day: stored.windows[day]
            for day, work in days.items()
            if stored.inputs.get(day) == fingerprint(*work.inputs)
        }
        # If any day's windows are reused, adjust the stored totals. Otherwise it is quicker to sum afresh.
        sums = [_Sum(self.store, stored.totals[side] if windows else None) for side in range(2)]
        for day, file in stored.windows.items() if windows else ():
            if day not in windows or (day >= stored.recent) != (day >= recent):
                totals = _read_totals(self.store, file)
                sums[day >= stored.recent].add(-totals)
                if day in windows:
                    sums[day >= recent].add(totals)
        digests: dict[File, Series] = {}
        for work in [work for work in days.values() if work.day not in windows]:
            digests = {file: digests.get(file) or self._read_digest(file) for file in work.digests}
            windows[work.day], totals = self._slide(stored.shard, work, list(digests.values()))
            sums[work.day >= recent].add(totals)

        totals = sums[0].totals + sums[1].totals
        tree = totals.pruned(self.spec.paths)
        return Slid(
            windows=windows,
            totals=[each.stored(stored.shard) for each in sums],
            recent=recent,
            tree=self.store.write_arrow("tree", tree.to_table(), shard=stored.shard),
            kept=np.bincount(tree.paths.orders, minlength=self.spec.paths.order + 1).tolist(),
            most_visits=int(totals.visits.max(initial=0)),
        )

    def _slide(self, shard: int, day: WindowDay, digests: list[Series]) -> tuple[File, PathTotals]:
        own = range(*day.batches)
        digest = Series.merge(
            [each.during(range(own.start - self.spec.paths.window + 1, own.stop)) for each in digests]
        )
        windows = slide(digest, self.spec.paths.window, range(*day.windows))
        visits = sum_by(digest.row, digest.values["count"] * (digest.time >= own.start), len(digest.paths))
        totals = PathTotals(digest.paths, visits, np.diff(windows.offsets))
        table = windows.to_table("window")
        table = table.add_column(1, "visits", [totals.visits]).add_column(2, "windows", [totals.windows])
        return self.store.write_arrow(f"windows/day={day_name(day.day)}", table, shard=shard), totals

    def _read_digest(self, file: File) -> Series:
        return Series.from_table(self.store.read_table(file, ["path", "batch", "count"]))


class _Sum:
    """Totals that are written again only if they change."""

    def __init__(self, store: Store, file: File | None) -> None:
        self._store, self._file = store, file
        self._parts = [_read_totals(store, file) if file else PathTotals.merge([])]

    def add(self, more: PathTotals) -> None:
        """Merge only once the new parts outgrow the running sum, which keeps time and memory linear."""
        self._file = None
        self._parts.append(more)
        if sum(len(part.paths) for part in self._parts[1:]) > max(len(self._parts[0].paths), _ROWS_PER_MERGE):
            self._parts = [PathTotals.merge(self._parts)]

    @property
    def totals(self) -> PathTotals:
        if len(self._parts) > 1:
            self._parts = [PathTotals.merge(self._parts)]
        return self._parts[0]

    def stored(self, shard: int) -> File:
        return self._file or self._store.write_arrow("totals", self.totals.to_table(), shard=shard)


def _read_totals(store: Store, file: File) -> PathTotals:
    return PathTotals.from_table(store.read_table(file, _TOTALS))
