"""Sessions with their steps and their other events in one order."""

import numpy as np
import pyarrow.compute as pc

from clickstream.blocks import Ints
from clickstream.sessions.session import Sessions

EVENT = "event:"


class Moments:
    """Numbers every step and event of some sessions: a step, then the events that belong to it."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        steps = np.arange(len(sessions.steps) + 1)
        # Each step's moment, then one past the last moment.
        self.steps: Ints = steps + np.searchsorted(sessions.event_steps, steps)
        self.offsets: Ints = self.steps[sessions.offsets]
        self._events: Ints = sessions.event_steps + 1 + np.arange(len(sessions.events))

    def of(self, step: str) -> Ints:
        """When a page is seen, or an `event:<type>` happens, be it a step or not. Ascending."""
        sessions = self._sessions
        moments: Ints = self.steps[:-1][sessions.steps == sessions.names.index(step).as_py()]
        if not step.startswith(EVENT):
            return moments
        if step == f"{EVENT}page":  # a page's step has the page's name
            is_event = pc.starts_with(sessions.names, EVENT).to_numpy(zero_copy_only=False)
            moments = np.union1d(moments, self.steps[:-1][~is_event[sessions.steps]])
        kind = sessions.event_types.index(step.removeprefix(EVENT)).as_py()
        return np.sort(np.concatenate([moments, self._events[sessions.events == kind]]))

    def next_of(self, moments: Ints, cursors: Ints) -> Ints:
        """The first of `moments` at or after each cursor, or one past the last moment."""
        found: Ints = np.append(moments, self.steps[-1])[np.searchsorted(moments, cursors)]
        return found
