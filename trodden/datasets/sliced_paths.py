"""The series of kept paths in some of the sessions, or in several groups of them.

Stored digests know no attributes, which would multiply them. So these are counted anew from the sessions.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from clickstream.slices import Split, Where
from dect.paths import FIRST_NAME, Paths
from dect.selection import Sums
from dect.series import Series
from dect.windows import slide
from mr.questions.base import packed
from mr.questions.paths import DigestSlices
from mr.questions.values import About
from mr.questions.watch import Terms
from trodden.datasets.asking import Asker
from trodden.datasets.sessions import SessionReader
from trodden.datasets.tree import Grain, PathReader


class SlicedPaths:
    """Without `where` and `split` there is one group of all sessions, whose stored series are read."""

    def __init__(
        self, asker: Asker, chosen: Paths, grain: Grain, times: range, where: Where, split: str | None
    ) -> None:
        """Any job has ended when this returns."""
        project = asker.project
        self._reader = PathReader(project, asker.snapshot)
        self._chosen, self._grain, self._times = chosen, grain, times
        self._width = project.settings.paths.window if grain == "window" else 1
        self._digests: Iterator[pa.Table] | None = None
        self.split: Split | None = None
        if not where and split is None:
            return
        self._sessions, about = SessionReader(asker, Terms.of(where), split), _about(chosen)
        periods = [self._period(times)] if times else []
        self.split = self._sessions.split(about, *periods)
        if len(chosen) and times:
            question = DigestSlices(
                terms=self._sessions.terms,
                contexts=packed(pa.table({"path": chosen.without_targets().distinct()[0].to_arrow()})),
                about=about,
                batches=project.batches,
                exits=project.settings.paths.exits,
                split=self.split,
            )
            self._digests = self._sessions.ask(question, *periods) if self.groups else iter(())

    @property
    def groups(self) -> int:
        return len(self.split.values) if self.split else 1

    def series(self) -> Iterator[tuple[range, list[Series]]]:
        """As `PathReader.series`, with one for each group. They can be taken only once."""
        if not (len(self._chosen) and self._times and self.groups):
            return
        if self._digests is None:
            days = self._reader.series(self._grain, self._chosen, self._times)
            yield from ((some, [series]) for some, series in days)
            return
        calendar, held = self._reader.project.calendar, [Series.empty("count")] * self.groups
        coming = next(self._digests, None)
        for _, some in self._reader.by_day(self._grain, self._times):
            parts = [[each.where(each.time >= some.start)] for each in held]
            while coming and coming["day"][0].as_py() <= calendar.day(self._period(some).stop - 1):
                parts[coming["group"][0].as_py()].append(Series.from_table(coming))
                coming = next(self._digests, None)
            held = list(map(Series.merge, parts))
            yield some, [slide(digest, self._width, some) for digest in held]

    def sums(self, columns: int) -> list[Sums]:
        """As `PathReader.counts`, for each group."""
        sums = [Sums(self._chosen, self._times, columns) for _ in range(self.groups)]
        for some, groups in self.series():
            for each, series in zip(sums, groups, strict=True):
                each.add(some, series)
        return sums

    def warn(self) -> None:
        if self._digests is not None:
            self._sessions.warn()

    def _period(self, times: range) -> range:
        start = self._reader.project.batches.start
        return range(start(times.start), start(times.stop + self._width - 1))


def _about(chosen: Paths) -> About:
    """Only sessions with its last step can have a context. All have the start, and the empty one."""
    lasts = np.unique(chosen.symbols[:, -2:-1]) - FIRST_NAME
    if len(lasts) == 0 or lasts[0] < 0:
        return About("all")
    return About("names", chosen.names.take(lasts).to_pylist())
