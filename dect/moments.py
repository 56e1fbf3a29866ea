"""Sessions with their steps and their other events in one order."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import Ints, Mask, encode, mask_of, unlist
from clickstream.sessions.session import Sessions

EVENT = "event:"
ANY_PAGE = f"{EVENT}page"


def matching(names: pa.StringArray, step: str, pattern: bool = False) -> Mask:
    """Which names of pages and events a step stands for. In a pattern, * is any text.

    >>> names = pa.array(["/a", "/a/1", "event:add"])
    >>> matching(names, "/a/*", True).tolist(), matching(names, "event:page").tolist()
    ([False, True, False], [True, True, False])
    """

    def fits(texts: pa.Array) -> Mask:
        if not pattern:
            return mask_of(pc.equal(texts, step))
        expression = ".*".join(map(re.escape, step.split("*")))
        return mask_of(pc.match_substring_regex(texts, f"(?s)^{expression}$"))

    is_page = ~mask_of(pc.starts_with(names, EVENT))
    if step.startswith(EVENT):
        return np.where(is_page, fits(pa.array([ANY_PAGE])), fits(names))
    return is_page & fits(names)


def event_names(types: pa.StringArray) -> pa.StringArray:
    return pc.binary_join_element_wise(EVENT, types, "")


def taking(sessions: pa.Table, is_wanted: Callable[[pa.StringArray], Mask]) -> Mask:
    """Which stored sessions have a step or an event whose name is wanted."""
    found = np.zeros(len(sessions), np.bool_)
    for column in ("steps", "events"):
        lengths, values = unlist(sessions[column])
        codes, names = encode(values)
        wanted = is_wanted(names if column == "steps" else event_names(names))
        found[np.searchsorted(np.cumsum(lengths), np.flatnonzero(wanted[codes]), "right")] = True
    return found


class Moments:
    """Numbers every step and event of some sessions: a step, then the events that belong to it."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        steps = np.arange(len(sessions.steps) + 1)
        # Each step's moment, then one past the last moment.
        self.steps: Ints = steps + np.searchsorted(sessions.event_steps, steps)
        self.offsets: Ints = self.steps[sessions.offsets]
        self._events: Ints = sessions.event_steps + 1 + np.arange(len(sessions.events))

    def of(self, step: str, pattern: bool = False) -> Ints:
        """When a page is seen, or an `event:<type>` happens, be it a step or not. Ascending."""
        sessions = self._sessions
        moments: Ints = self.steps[:-1][matching(sessions.names, step, pattern)[sessions.steps]]
        if not step.startswith(EVENT):
            return moments
        is_wanted = matching(event_names(sessions.event_types), step, pattern)[sessions.events]
        return np.sort(np.concatenate([moments, self._events[is_wanted]]))

    def next_of(self, moments: Ints, cursors: Ints) -> Ints:
        """The first of `moments` at or after each cursor, or one past the last moment."""
        found: Ints = np.append(moments, self.steps[-1])[np.searchsorted(moments, cursors)]
        return found

    def times(self) -> Ints:
        """The time of each moment. The sessions must have been read with their times."""
        assert self._sessions.step_times is not None and self._sessions.event_times is not None
        times = np.empty(self.steps[-1], np.int64)
        times[self.steps[:-1]], times[self._events] = self._sessions.step_times, self._sessions.event_times
        return times
