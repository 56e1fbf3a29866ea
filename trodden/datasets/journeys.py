"""Reading users' events for a funnel that follows them across sessions, and persons across devices.

It reads events and not sessions, so that a step outside any session counts, such as a purchase that a
server reports the next morning.
"""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import NAME, Ints, Mask, alphabetical, decode, encode, encoded, sort_order, times_of
from clickstream.event import concat_events
from clickstream.sessions.session import USER_COLUMNS, holding
from clickstream.sessions.timeline import in_session_order, step_names, without_extra_items
from clickstream.slices import Filter, Where, attribute_of
from dect.funnels.progress import Funnel
from dect.funnels.users import moments_table
from dect.moments import matching
from storage.snapshot import Snapshot
from trodden.datasets.named_events import named_events
from trodden.datasets.people import read_people
from trodden.datasets.sessions import check_attributes, session_tables, warn_of_unseen
from trodden.project import Project

log = logging.getLogger("trodden")


class JourneyReader:
    def __init__(
        self, project: Project, snapshot: Snapshot, funnel: Funnel, where: Where, splits: Sequence[str]
    ) -> None:
        self._project, self._snapshot, self._funnel = project, snapshot, funnel
        self._filter, self._splits = Filter(where), splits
        self._attributes = list(dict.fromkeys([*self._filter.names, *splits]))
        check_attributes(project, snapshot, self._attributes)
        self._seen: set[str] = set()
        self._any_entered = False
        self._people = read_people(project.store, snapshot)

    def moments(self, period: range) -> Iterator[pa.Table]:
        """For `user_progress`. First steps count within `period`, and have the attributes to split by."""
        reach = self._funnel.within or 0
        for events in named_events(
            self._project, self._snapshot, range(period.start - reach, period.stop + reach)
        ):
            events = without_extra_items(events.filter(events["user"].is_valid())).combine_chunks()
            events, matches = self._matching(events)
            times = times_of(events)
            entries = matches[0] & (times >= period.start) & (times < period.stop)
            labels = dict.fromkeys(self._splits, pa.nulls(len(events), NAME))
            if self._attributes and len(rows := np.flatnonzero(entries)):
                self._any_entered = True
                sessions = self._sessions_of(events.take(rows))
                entries[rows] = self._filter.meeting(sessions)
                places = _places(rows, len(events))
                labels = {name: attribute_of(sessions, name).take(places) for name in self._splits}
            if self._people is None:
                yield moments_table(encoded(events["user"]), times, matches, entries, labels)
            else:
                moments = moments_table(self._people.of(events), times, matches, entries, labels)
                yield moments.take(sort_order(times, alphabetical(events["user"])))  # devices take turns

    def warn(self) -> None:
        """Of whatever was asked for and has not been seen."""
        if not self._seen:
            log.warning("no user was seen in that period")
            return
        warn_of_unseen(self._funnel.steps, self._seen, self._funnel.patterns, "user")
        for miss in self._filter.misses() if self._any_entered else ():
            log.warning("no first step has %s", miss)

    def _matching(self, events: pa.Table) -> tuple[pa.Table, list[Mask]]:
        """The events that fit any step, with each user's in order, and which of them fit each."""
        steps, names = encode(decode(*step_names(events)))
        self._seen.update(names.to_pylist())
        fits = np.array([matching(names, step, step in self._funnel.patterns) for step in self._funnel.steps])
        is_wanted = np.logical_or.reduce(fits)[steps]
        # Their order depends on all that their users did at the same instant.
        users = encode(events["user"])[0]
        rows = np.flatnonzero(np.isin(users, users[is_wanted]))
        rows = rows[in_session_order(events.take(rows), self._project.settings.paths.types)]
        rows = rows[is_wanted[rows]]
        return events.take(rows), list(fits[:, steps[rows]])

    def _sessions_of(self, events: pa.Table) -> pa.Table:
        """The attributes of each event's session. An event that is in none keeps its own."""
        times, rules = times_of(events), self._project.settings.sessions
        period = range(int(times.min()) - rules.longest_session - rules.longest_gap, int(times.max()) + 1)
        columns = [ATTRIBUTE + name for name in self._attributes]
        tables = session_tables(self._project, self._snapshot, period, [*USER_COLUMNS, *columns])
        going_on = [table.filter(times_of(table, "end") >= times.min()) for _, table in tables]
        if not going_on:
            return events
        sessions = concat_events(going_on).combine_chunks()
        rows = holding(sessions, encoded(events["user"]), times)
        both = concat_events([sessions, events]).combine_chunks()
        return both.take(np.where(rows >= 0, rows, len(sessions) + np.arange(len(events))))


def _places(rows: Ints, size: int) -> pa.Array:
    """For each of `size` rows, its place among `rows`, or null."""
    places = np.full(size, -1)
    places[rows] = np.arange(len(rows))
    return pa.array(places, mask=places < 0)
