"""When a device belonged to a forgotten account, so that its anonymous events are erased too."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import pyarrow as pa

from clickstream.identity.sign_ins import SIGN_INS, thinned
from clickstream.identity.spans import Spans
from clickstream.time.lengths import NEVER

Interval: TypeAlias = tuple[int, int]  # start included, stop excluded

_THEIRS, _ANOTHERS = "", "another"  # the empty name sorts first, so theirs wins a tie


def spans_of(
    visits: Mapping[str, Sequence[Interval]], others: Mapping[str, Sequence[int]], timeout: int
) -> dict[str, list[Interval]]:
    """By device, when it belonged to the forgotten accounts, given their `visits` and `others`' sign-ins.

    The rules are those of `People`, with no limit to the lookback: what a device did before its first
    sign-in is that account's.

    >>> spans_of({"tablet": [(500, 501)]}, {"tablet": [100, 900]}, timeout=30)
    {'tablet': [(470, 870)]}
    """
    rows = []
    for device, theirs in visits.items():
        own = joined(theirs)
        rows += [(device, time, _THEIRS) for start, stop in own for time in (start, stop - 1)]
        rows += [(device, t, _ANOTHERS) for t in others.get(device, ()) if not covers(own, t, t + 1)]
    if not rows:
        return {}
    spans = Spans.of(thinned(pa.table(list(zip(*rows, strict=True)), schema=SIGN_INS)), 0, timeout)
    devices, accounts = spans.device_ids.to_pylist(), spans.account_ids.to_pylist()
    found: dict[str, list[Interval]] = {}
    for place in range(len(spans)):
        if accounts[spans.accounts[place]] == _THEIRS:
            start = -NEVER if spans.is_first[place] else int(spans.starts[place])
            found.setdefault(devices[spans.devices[place]], []).append((start, int(spans.stops[place])))
    return found


def visits_of(sign_ins: Iterable[Interval], spans: Sequence[Interval], timeout: int) -> list[Interval]:
    """Sign-ins that follow within `timeout`, with no other account's between them, are one visit."""
    visits: list[Interval] = []
    for start, stop in joined(sign_ins):
        if visits and start - visits[-1][1] < timeout and covers(spans, visits[-1][0], stop):
            start = visits.pop()[0]
        visits.append((start, stop))
    return visits


def joined(intervals: Iterable[Interval]) -> list[Interval]:
    """The intervals sorted, with overlapping ones merged."""
    apart: list[Interval] = []
    for start, stop in sorted(intervals):
        if apart and start < apart[-1][1]:
            apart[-1] = apart[-1][0], max(stop, apart[-1][1])
        else:
            apart.append((start, stop))
    return apart


def covers(intervals: Sequence[Interval], start: int, stop: int) -> bool:
    """Whether one of these `joined` intervals holds all of another."""
    place = bisect_right(intervals, (start, NEVER))
    return place > 0 and stop <= intervals[place - 1][1]


def overlaps(intervals: Sequence[Interval], start: int, stop: int) -> bool:
    place = bisect_right(intervals, (stop - 1, NEVER))
    return place > 0 and start < intervals[place - 1][1]
