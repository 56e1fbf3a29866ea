"""Joining and rolling sorted streams of profile lines (user modelling, section 4.2).

All of it streams, so memory does not grow with the number of users, and no day's content is parsed.
"""

import heapq
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from profiles.codec import DAY_OPENS, dump, outline, user_key

Lines = Iterable[bytes]


def join(streams: Iterable[Lines]) -> Iterator[bytes]:
    """One line for each user of any stream."""
    for _, found in groupby(heapq.merge(*streams), user_key):
        lines = list(found)
        yield lines[0] if len(lines) == 1 else dump(outline(lines))


def without(lines: Lines, days: Collection[str]) -> Iterator[bytes]:
    """The profiles without these days. A user with no day left is dropped."""
    if not days:
        yield from lines
        return
    has_any = re.compile(re.escape(DAY_OPENS) + b"(?:%b)" % "|".join(sorted(days)).encode()).search
    for line in lines:
        if not has_any(line):
            yield line
            continue
        profile = outline([line])
        profile.drop(days)
        if profile.days:
            yield dump(profile)


def roll(previous: Lines, leaving: Collection[str], entering: Iterable[Lines]) -> Iterator[bytes]:
    """Last night's profiles with some days taken out and some daily profiles put in.

    A day that late data has changed both leaves and enters, so it is replaced and never added to.
    """
    return join([without(previous, leaving), *entering])
