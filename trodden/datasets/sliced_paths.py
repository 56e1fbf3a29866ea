"""The series of kept paths in some of the sessions, or in several groups of them.

Stored digests know no attributes, which would multiply them. So these are counted anew from the sessions.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import Mask, mask_of, rows_by
from clickstream.sessions.session import STEP_COLUMNS, Sessions
from clickstream.slices import Where, groups_of
from dect.moments import taking
from dect.ngrams import count_paths
from dect.paths import FIRST_NAME, Paths
from dect.selection import Sums
from dect.series import Series
from dect.windows import slide
from trodden.datasets.sessions import SessionReader
from trodden.datasets.tree import Grain, PathReader


class SlicedPaths:
    """Without `where` and `split` there is one group of all sessions, whose stored series are read."""

    def __init__(
        self, reader: PathReader, chosen: Paths, grain: Grain, times: range, where: Where, split: str | None
    ) -> None:
        self._reader, self._chosen, self._grain, self._times = reader, chosen, grain, times
        self._width = reader.project.settings.paths.window if grain == "window" else 1
        self._is_sliced = bool(where) or split is not None
        self._sessions = SessionReader(reader.project, reader.snapshot, where, split)
        self.split = self._sessions.split([self._period(times)] if times else [], self._ends_a_context)
        self.groups = len(self.split.values) if self.split else 1

    def series(self) -> Iterator[tuple[range, list[Series]]]:
        """As `PathReader.series`, with one for each group."""
        if not (len(self._chosen) and self._times and self.groups):
            return
        if not self._is_sliced:
            days = self._reader.series(self._grain, self._chosen, self._times)
            yield from ((some, [series]) for some, series in days)
            return
        digests, counted = [Series.empty("count")] * self.groups, self._period(self._times).start
        for _, some in self._reader.by_day(self._grain, self._times):
            new, reach = self._count(range(counted, self._period(some).stop)), self._batches(some)
            digests = [Series.merge([old.during(reach), *new[group]]) for group, old in enumerate(digests)]
            counted = self._period(some).stop
            yield some, [slide(digest, self._width, some) for digest in digests]

    def sums(self, columns: int) -> list[Sums]:
        """As `PathReader.counts`, for each group."""
        sums = [Sums(self._chosen, self._times, columns) for _ in range(self.groups)]
        for some, groups in self.series():
            for each, series in zip(sums, groups, strict=True):
                each.add(some, series)
        return sums

    def warn(self) -> None:
        if self._is_sliced and len(self._chosen) and self._times:
            self._sessions.warn()

    def _count(self, period: range) -> dict[int, list[Series]]:
        project, order = self._reader.project, int(self._chosen.orders.max())
        parts = defaultdict(list)
        for _, table in self._sessions.tables(period, STEP_COLUMNS):
            table = table.filter(taking(table, self._ends_a_context))
            for group, rows in rows_by(groups_of(table, self.split)):
                sessions = Sessions.from_table(table.take(rows))
                batches = project.batches.of(sessions.start)
                digest = count_paths(sessions, batches, order, project.settings.paths.exits)
                related = digest.take(np.flatnonzero(digest.paths.shares_context(self._chosen)))
                parts[group].append(replace(related, paths=related.paths.compact()))
        return parts

    def _ends_a_context(self, names: pa.StringArray) -> Mask:
        """Only sessions with such a step can have a context. All have the start, and the empty one."""
        lasts = np.unique(self._chosen.symbols[:, -2:-1]) - FIRST_NAME
        if len(lasts) == 0 or lasts[0] < 0:
            return np.ones(len(names), np.bool_)
        return mask_of(pc.is_in(names, self._chosen.names.take(lasts)))

    def _batches(self, times: range) -> range:
        return range(times.start, times.stop + self._width - 1)

    def _period(self, times: range) -> range:
        batches, start = self._batches(times), self._reader.project.batches.start
        return range(start(batches.start), start(batches.stop))
