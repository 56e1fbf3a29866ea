"""Mending stored profiles where events have passed from one user to another."""

import re
from collections.abc import Collection, Iterable, Iterator

from profiles import codec
from profiles.rolling import Lines

_DATES = re.compile(re.escape(codec.DAY_OPENS) + rb"(.{10})")


class Patch:
    """Some users, whose days are made anew while all others' stay as they are."""

    def __init__(self, users: Iterable[str]) -> None:
        self._keys = frozenset(map(codec.line_start, users))

    def daily(self, old: Lines, new: Lines) -> list[bytes]:
        """A day's profiles, with the `new` lines in place of these users' old ones."""
        keys, user_key = self._keys, codec.user_key
        lines = [line for line in old if user_key(line) not in keys]
        lines += new
        lines.sort()  # two sorted runs, which it merges
        return lines

    def without(self, lines: Lines, days: Collection[str]) -> Iterator[bytes]:
        """Longer profiles, in which these users lack these days."""
        keys, user_key, leaving = self._keys, codec.user_key, {day.encode() for day in days}
        for line in lines:
            if user_key(line) not in keys:
                yield line
                continue
            if leaving.issuperset(_DATES.findall(line)):  # as is usual, which spares taking it apart
                continue
            profile = codec.outline([line])
            profile.drop(days)
            if profile.days:
                yield codec.dump(profile)
