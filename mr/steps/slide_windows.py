"""Step 3: window probabilities and the flattened context tree (DECT, sections 2.3.2 and 2.3.3).

Digests are already sharded by context, so a reducer gets only the names of its shard's files.
Windows are stored unpruned: a path that becomes popular has its past, and no old day is rewritten.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from clickstream.blocks import sum_by
from clickstream.time.calendar import Batches, day_name
from dect.series import Series
from dect.tree import Totals
from dect.windows import days_of_windows, slide, spanning
from mr.runtime.protocol import Block
from mr.steps.messages import Batched, Digested, Result, Slid, Span, StoredShard, receive
from mr.steps.spec import Step
from storage.files import File, fingerprint

_TOTALS = ["path", "visits", "windows"]
_ROWS_PER_MERGE = 500_000


class WindowDay(Struct, frozen=True):
    day: int
    batches: tuple[int, int]
    windows: tuple[int, int]
    digests: list[File]

    @property
    def inputs(self) -> tuple[object, ...]:
        """All that its windows follow from, beside the settings."""
        return self.batches, self.windows, [file.checksum for file in self.digests]

    def of_shard(self, shard: int) -> "WindowDay":
        return replace(self, digests=[file for file in self.digests if file.shard == shard])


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


class SlideWindows(Step):
    def reducer(self, _: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Result]]:
        messages = list(map(receive, blocks))
        yield from ((None, each) for each in messages if isinstance(each, Batched | Digested))
        (stored,) = (each for each in messages if isinstance(each, StoredShard))
        new = {each.day: each.file for each in messages if isinstance(each, Digested) and each.file}
        ends = (end for each in messages if isinstance(each, Span) for end in (each.first, each.last))
        if span := spanning([*self.spec.stored_span, *ends]):
            digests = {day: [file] for day, file in (stored.digests | new).items()}
            days = window_days(digests, span, self.spec.digests.batches, self.spec.paths.window)
            yield None, self._grow(stored, days)

    def _grow(self, stored: StoredShard, days: dict[int, WindowDay]) -> Slid:
        windows = {
            day: stored.windows[day]
            for day, work in days.items()
            if stored.inputs.get(day) == fingerprint(*work.inputs)
        }
        # Totals are mended where any day stays. Otherwise it is quicker to count afresh.
        parts = [self._read_totals(file) for file in stored.totals if windows]
        for outdated in (file for day, file in stored.windows.items() if windows and day not in windows):
            parts = _added(parts, -self._read_totals(outdated))
        digests: dict[File, Series] = {}
        for day in [work for work in days.values() if work.day not in windows]:
            digests = {file: digests.get(file) or self._read_digest(file) for file in day.digests}
            file, totals = self._slide(stored.shard, day, list(digests.values()))
            windows[day.day] = file
            parts = _added(parts, totals)

        totals = Totals.merge(parts)
        tree = totals.pruned(self.spec.paths)
        return Slid(
            windows=windows,
            totals=self.store.write_packed("totals", totals.to_table(), shard=stored.shard),
            tree=self.store.write_packed("tree", tree.to_table(), shard=stored.shard),
            kept=np.bincount(tree.paths.orders, minlength=self.spec.paths.order + 1).tolist(),
            most_visits=int(totals.visits.max(initial=0)),
        )

    def _slide(self, shard: int, day: WindowDay, digests: list[Series]) -> tuple[File, Totals]:
        own = range(*day.batches)
        digest = Series.merge(
            [each.during(range(own.start - self.spec.paths.window + 1, own.stop)) for each in digests]
        )
        windows = slide(digest, self.spec.paths.window, range(*day.windows))
        visits = sum_by(digest.row, digest.values["count"] * (digest.time >= own.start), len(digest.paths))
        totals = Totals(digest.paths, visits, np.diff(windows.offsets))
        table = windows.to_table("window")
        table = table.add_column(1, "visits", [totals.visits]).add_column(2, "windows", [totals.windows])
        return self.store.write_packed(f"windows/day={day_name(day.day)}", table, shard=shard), totals

    def _read_digest(self, file: File) -> Series:
        return Series.from_table(self.store.read_table(file, ["path", "batch", "count"]))

    def _read_totals(self, file: File) -> Totals:
        return Totals.from_table(self.store.read_table(file, _TOTALS))


def _added(parts: list[Totals], more: Totals) -> list[Totals]:
    """Merge only when the newcomers outweigh the sum so far, which keeps time and memory both linear."""
    parts = [*parts, more]
    waiting = sum(len(part.paths) for part in parts[1:])
    return [Totals.merge(parts)] if waiting > max(len(parts[0].paths), _ROWS_PER_MERGE) else parts
