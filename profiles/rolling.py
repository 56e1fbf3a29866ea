"""Joining and rolling sorted streams of profile lines (user modelling, section 4.2).

All of it streams, so memory does not grow with the number of users, and no day's content is parsed.
An ordinary night only cuts days off the front of a line and adds some to its end. Any other change,
as late data makes, goes through the profile's sorted map of days.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby

from profiles import codec

Lines = Iterable[bytes]


def join(streams: Iterable[Lines]) -> Iterator[bytes]:
    """One line for each user of any stream."""
    for _, found in groupby(heapq.merge(*streams), codec.user_key):
        lines = list(found)
        yield lines[0] if len(lines) == 1 else _united(lines)


def without(lines: Lines, days: Collection[str]) -> Iterator[bytes]:
    """The profiles without these days. A user with no day left is dropped."""
    leaving = {day.encode() for day in days}
    newest = max(leaving, default=b"")
    for line in lines:
        if (oldest := codec.oldest_day(line)) > newest:
            yield line
        elif remains := _without(line, oldest, leaving, newest):
            yield remains


def roll(previous: Lines, leaving: Collection[str], entering: Iterable[Lines]) -> Iterator[bytes]:
    """Last night's profiles with some days taken out and some daily profiles put in.

    A day that late data has changed both leaves and enters, so it is replaced and never added to.
    """
    staying = without(previous, leaving)
    line = next(staying, None)
    # This is `join` for two streams, of which most lines are in the first and cost one comparison.
    for new in join(entering):
        user = codec.user_key(new)
        while line is not None and line < user:
            yield line
            line = next(staying, None)
        if line is not None and line.startswith(user):
            yield _united([line, new])
            line = next(staying, None)
        else:
            yield new
    if line is not None:
        yield line
        yield from staying


def _united(lines: Sequence[bytes]) -> bytes:
    return codec.end_to_end(lines) or codec.dump(codec.outline(lines))


def _without(line: bytes, oldest: bytes, leaving: set[bytes], newest: bytes) -> bytes | None:
    while oldest in leaving and not codec.has_meta(line):
        if not (line := codec.without_oldest_day(line)):
            return None
        oldest = codec.oldest_day(line)
    if oldest > newest or not any(codec.DAY_OPENS + day in line for day in leaving):
        return line
    profile = codec.outline([line])
    profile.drop(day.decode() for day in leaving)
    return codec.dump(profile) if profile.days else None
