"""Question: how far sessions get into a funnel. The answer is in tallies of `dect.funnels.entrants`."""

from collections.abc import Iterator

import pyarrow as pa

from clickstream.sessions.session import TIME_COLUMNS, Sessions
from clickstream.slices import Split, attribute_of, groups_of
from clickstream.time.calendar import Batches
from dect.funnels.entrants import add_entrants, tally_entrants
from dect.funnels.progress import Funnel, session_progress
from mr.questions.base import added_up
from mr.questions.sessions import SessionQuestion, attribute_columns


class FollowSessions(SessionQuestion, frozen=True, kw_only=True):
    funnel: Funnel
    periods: Batches | None
    attributes: list[str]
    split: Split | None

    @property
    def columns(self) -> list[str]:
        names = [*self.attributes, *([self.split.name] if self.split else [])]
        return [*TIME_COLUMNS * self.funnel.is_timed, *attribute_columns(names)]

    def count(self, day: int, sessions: pa.Table) -> Iterator[pa.Table]:
        arrays = Sessions.from_table(sessions)
        values = {name: attribute_of(sessions, name) for name in self.attributes}
        progress, groups = session_progress(arrays, self.funnel), groups_of(sessions, self.split)
        yield tally_entrants(progress, arrays.start, self.periods, groups, values)

    def reduce(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return added_up(tables, add_entrants)
