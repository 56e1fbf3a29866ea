"""A user's profile, whose days stay undecoded until someone needs what is in them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sortedcontainers import SortedDict


@dataclass(slots=True)
class Profile:
    user: str
    days: SortedDict = field(default_factory=SortedDict)  # ISO date -> that day's JSON object, as bytes
    meta: dict[str, Any] = field(default_factory=dict)

    def drop(self, days: Iterable[str]) -> None:
        """Take these days out. Each costs O(log n), and no day is parsed.

        >>> profile = Profile("u", SortedDict({"2026-01-01": b"...", "2026-01-09": b"..."}))
        >>> profile.drop(["2026-01-01", "2026-01-02"])
        >>> list(profile.days)
        ['2026-01-09']
        """
        for day in days:
            self.days.pop(day, None)
