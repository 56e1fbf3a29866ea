"""Question: how often a page is followed by an event. The answer is in tallies of `dect.clicks`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints
from clickstream.sessions.session import Sessions
from clickstream.slices import Split, groups_of
from clickstream.time.calendar import Batches
from dect.clicks import Views, Within, add_tallies
from mr.questions.base import added_up
from mr.questions.sessions import SessionQuestion, attribute_columns


class TallyClicks(SessionQuestion, frozen=True, kw_only=True):
    page: str
    event: str
    within: Within
    order: int | None  # of the paths; None tallies by view
    periods: Batches | None
    split: Split | None

    @property
    def columns(self) -> list[str]:
        return attribute_columns([self.split.name] if self.split else [])

    def count(self, day: int, sessions: pa.Table) -> Iterator[pa.Table]:
        yield self._tally(Sessions.from_table(sessions), groups_of(sessions, self.split))

    def reduce(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        # Periods share few rows, so adding them up would save nothing.
        return tables if self.periods else added_up(tables, add_tallies)

    def empty(self) -> pa.Table:
        """The tally of no sessions, which has the usual columns."""
        none, names = np.arange(0), pa.array([], pa.string())
        return self._tally(Sessions(names, none, np.arange(1), none, names, none, none), none)

    def _tally(self, sessions: Sessions, groups: Ints) -> pa.Table:
        views = Views(sessions, [self.page], [self.event], self.within, groups)
        if self.order is None:
            return views.by_view()
        periods = self.periods.of(sessions.start) if self.periods else np.zeros(len(sessions), np.int64)
        return views.by_path(self.order, periods)
