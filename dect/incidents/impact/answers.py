"""What each session answers to a question."""

from typing import NamedTuple

import numpy as np

from clickstream.blocks import Ints, Mask, group
from clickstream.sessions.session import Sessions
from dect.grid import Floats
from dect.incidents.counting import MOST_REPEATS, value_bins
from dect.incidents.finding import Question
from dect.incidents.incident import Path

_EDGE, _UNKNOWN = -1, -2  # beside the codes of steps: the start or the exit, and a name that none has


class Answers(NamedTuple):
    """By session. `hits` of `trials` is the share that was searched; `amount` of `whole` is what is told."""

    concerned: Mask  # those that reached a path's context; for the other subjects, all
    trials: Ints
    hits: Ints
    amount: Ints | Floats  # visits, sessions, events or value
    whole: Ints
    doing: Ints  # by which the busiest users are found


class Asker:
    def __init__(self, sessions: Sessions, exits: bool) -> None:
        self._sessions, self._exits = sessions, exits
        # Each session as its start, its steps and its exit.
        lengths = np.diff(sessions.offsets) + 2
        self._session = np.repeat(np.arange(len(sessions)), lengths)
        self._depth = np.arange(len(self._session)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        self._tokens = np.full(len(self._session), _EDGE)
        self._tokens[(self._depth > 0) & (self._depth < lengths[self._session] - 1)] = sessions.steps

    def ask(self, question: Question) -> Answers:
        if question.path:
            return self._of_path(question.path)
        everyone, one = np.ones(len(self._sessions), np.bool_), np.ones(len(self._sessions), np.int64)
        if (action := question.action) is None:
            return Answers(everyone, one, one, one, one, one)
        count, worth = self._sessions.reached(action)
        has, counted = np.minimum(count, 1), np.minimum(count, MOST_REPEATS)
        if question.bin is not None:
            high = has * (value_bins(count, worth) >= question.bin)
            return Answers(everyone, has, high, worth, one, 0 * one)
        if question.measure == "reach":
            return Answers(everyone, one, has, count, one, has)
        if question.measure == "repeats":
            return Answers(everyone, counted, counted - has, count, one, counted)
        return Answers(everyone, one, 1 * (count > MOST_REPEATS), count, one, count)

    def _of_path(self, path: Path) -> Answers:
        at = np.flatnonzero(
            (self._depth >= max(1, len(path.context))) & (self._exits | (self._tokens != _EDGE))
        )
        for back, step in enumerate(reversed(path.context), 1):
            at = at[self._tokens[at - back] == self._code(step)]
        session, target = self._session[at], self._tokens[at]
        taken = session[target == self._code(path.target)]
        whole, trials, amount = (
            np.bincount(each, minlength=len(self._sessions))
            for each in (session, session[group(session, target)[1]], taken)
        )
        return Answers(whole > 0, trials, np.minimum(amount, 1), amount, whole, np.minimum(whole, 1))

    def _code(self, step: str | None) -> int:
        if step is None:
            return _EDGE
        code: int = self._sessions.names.index(step).as_py()
        return code if code >= 0 else _UNKNOWN
