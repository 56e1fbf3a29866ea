"""The amounts as shares, so that one search serves them and the paths.

A share is free of what it is a share of. So a crowd is one change of the traffic, and not one more for
each event type; and fewer orders are no change in what an order is worth.

    traffic  a slice's sessions                 of all sessions
    reach    the sessions that have an event    of all sessions
    repeats  its events after a session's first of all its events, which is binomial if each may be the last
    value    the conversions worth at least x   of all conversions, a sign test that no huge order can sway
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from clickstream.actions import Action
from clickstream.blocks import Ints
from dect.incidents.amounts.tallies import Tallies
from dect.incidents.amounts.tally import EVERYONE, Key
from dect.incidents.counting import NO_VALUE, PAGE
from dect.incidents.finding import Question
from dect.locate import Slice

_MOST_TYPES = 40  # the commonest, beside the goals': well within what a tally holds on any day
_MOST_VALUES = 1000  # of an attribute, over all history
_FEWEST = 40  # sessions in all history, or a row could never show a change of 20 against a reference
_SMALLEST_SLICE = 0.02  # of some day's sessions, for its traffic to be watched
_NEARLY_ALL = 0.8  # of everyone's count: such a slice shows nothing that the whole does not
_CELLS = 1_000_000  # rows times columns, which bounds the search's time
_FEWEST_ROWS = 500


class Share(NamedTuple):
    question: Question
    slice: Slice
    taken: Ints
    offered: Ints


def watched_shares(tallies: Tallies, goals: Sequence[Action]) -> list[Share]:
    """Everyone's first, then the slices' by their traffic, as far as there is room."""
    actions, most = (
        list(dict.fromkeys([*goals, *watched_types(tallies)])),
        max(_FEWEST_ROWS, _CELLS // len(tallies.grid)),
    )
    worth = defaultdict(list)
    for key in sorted(tallies.keys["worth"], key=_bin):
        worth[key.name, key.who].append(key)
    cuts = {goal: _cuts(tallies, worth[str(goal), EVERYONE]) for goal in goals}

    def of_slice(within: Key) -> Iterator[Share]:
        yield from _of_events(tallies, within, actions)
        for goal in goals:
            keys = worth[str(goal), within.who]
            counts, bins = tallies.of(keys)[0], np.array(list(map(_bin, keys)))
            for cut in cuts[goal]:
                high = counts[bins >= cut].sum(axis=0)
                yield Share(Question("value", action=goal, bin=cut), within.slice, high, counts.sum(axis=0))

    everyones = list(of_slice(Key("sessions")))
    wholes = {share.question: share.offered.sum() for share in everyones}
    sliced = (share for key in tallies.keys["sessions"] if key.slice for share in of_slice(key))
    distinct = (share for share in sliced if share.offered.sum() <= _NEARLY_ALL * wholes[share.question])
    return list(islice(filter(_varies, chain(everyones, _traffic(tallies), distinct)), most))


def watched_types(tallies: Tallies) -> list[Action]:
    return [Action(type=key.name) for key in tallies.keys["type"] if key.name and not key.slice][:_MOST_TYPES]


def _varies(share: Share) -> bool:
    return bool(share.offered.sum() >= _FEWEST and 0 < share.taken.sum() < share.offered.sum())


def _traffic(tallies: Tallies) -> Iterator[Share]:
    grid = tallies.grid
    for name, first in tallies.known.items():
        keys = [key for key in tallies.keys["traffic"] if name in key.slice][:_MOST_VALUES]
        counts, _ = tallies.of(keys)
        # On a day when no session has an attribute, its log is at fault and not its visitors.
        offered = (
            grid.sessions * (grid.by_day(counts).sum(axis=0) > 0)[grid.day] * (np.arange(len(grid)) >= first)
        )
        for row in np.flatnonzero((grid.by_day(counts) > _SMALLEST_SLICE * grid.by_day(offered)).any(axis=1)):
            yield Share(Question("traffic"), keys[row].slice, counts[row], offered)


def _of_events(tallies: Tallies, within: Key, actions: Sequence[Action]) -> Iterator[Share]:
    keys = [Key.of(each, within.who) for each in actions]
    (sessions, *havings), (_, *totals) = tallies.of([within, *keys])
    for action, having, events in zip(actions, havings, totals, strict=True):
        if action != Action(type=PAGE):
            yield Share(Question("reach", action=action), within.slice, having, sessions)
        yield Share(Question("repeats", action=action), within.slice, events - having, events)


def _cuts(tallies: Tallies, keys: Sequence[Key]) -> list[int]:
    """Where a goal's values are cut: above nothing, and at the quartiles. A lone price lies between two."""
    keys = [key for key in keys if _bin(key) > NO_VALUE]
    below = np.cumsum(tallies.of(keys)[0].sum(axis=1))
    if not below.any():
        return []
    low, middle, high = (_bin(keys[at]) for at in np.searchsorted(below, below[-1] * np.array([1, 2, 3]) / 4))
    return sorted({NO_VALUE + 1, low, middle, high + 1})


def _bin(key: Key) -> int:
    return int(key.detail or NO_VALUE)
