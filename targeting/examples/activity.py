"""A block of users' profiles, decoded once and passed through the modules."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw, Struct, json

from clickstream.blocks import Hashes, Ints, Mask, hash_names, mask_of, spans
from clickstream.time.calendar import day_name, day_number
from modules.api import Day, Record, decode_record
from modules.bags import Bags
from modules.host import Host
from profiles import codec
from profiles.past import EARLIEST, Past, with_pasts
from profiles.profile import Profile
from targeting.examples.histories import Histories

_BLOCK_BYTES = 4 << 20
_DAY_BITS = 24
_day_number = cache(day_number)


class _Day(Day):
    """Labels need every day's counts. Only the days of examples need their attributes, so those wait."""

    attributes: Raw = Raw(b"{}")  # type: ignore[assignment]


class _Record(Struct):
    user: str
    days: list[_Day]


_RECORD = json.Decoder(_Record)
_ATTRIBUTES = json.Decoder(list[dict[str, int]])


@contextmanager
def _without_collection() -> Iterator[None]:
    """Decoded profiles hold no cycles, and searching them for some costs as much as decoding them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Activity:
    """A row for each day of each user, by user and then by day.

    Where a line has a past, its versions follow the `current` users, as users of their own. Each stands
    only for some target days, and has the line's user as its heir: the one whose conversions count for it.
    """

    @_without_collection()
    def __init__(self, lines: Sequence[bytes], host: Host, pasts: Mapping[int, Past] | None = None) -> None:
        pasts = pasts or {}
        versions = [(heir, version) for heir, past in pasts.items() for version in past.versions]
        self.current = len(lines)
        self.heirs: Ints = np.array([*range(len(lines)), *(heir for heir, _ in versions)], np.int64)
        self._after = np.array([EARLIEST] * len(lines) + [version.after for _, version in versions])
        self._after[list(pasts)] = [past.after for past in pasts.values()]
        self._until = np.array([-EARLIEST] * len(lines) + [version.until for _, version in versions])

        lines = [*lines, *(bytes(version.profile) for _, version in versions)]
        self._lines, self._host = lines, host
        records = list(map(_RECORD.decode, lines))
        days = [day for record in records for day in record.days]
        self.users = pa.array([record.user for record in records], pa.string())
        self.owners: Ints = np.repeat(np.arange(len(records)), [len(record.days) for record in records])
        self.dates: Ints = np.array([_day_number(day.day) for day in days], np.int64)
        # Labels are read from these, so no module of the user's can change who converted.
        self.features = host.builtin_features(days)
        self._values = [day.values for day in days]
        self._attributes = [day.attributes for day in days]
        self._keys = _keys(self.owners, self.dates)

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def hashes(self) -> Hashes:
        return hash_names(self.users)

    @cached_property
    def values(self) -> Bags:
        """Each row's sums of values, by event type and item."""
        return Bags.of(self._values)

    @cached_property
    def is_device_of_heir(self) -> Mask:
        """Which are a device from before it became its heir. What it kept for itself counts for it too."""
        return mask_of(pc.not_equal(self.users, self.users.take(self.heirs)))

    def stands(self, days: Ints) -> Mask:
        """User by day: whether this is how they seemed on that day."""
        stands: Mask = (self._after[:, None] < days) & (days <= self._until[:, None])
        return stands

    def position(self, users: Ints, dates: Ints) -> Ints:
        """Each user's first row from a date on, or the row after their last."""
        return np.searchsorted(self._keys, _keys(users, dates))

    def histories(self, users: Ints, targets: Ints, length: int) -> Histories:
        """For each user and target day, the `length` days before it. The user was active in them."""
        if self._host.plugins:
            return self._hosted(users, targets, length)
        starts, stops = self.position(users, targets - length), self.position(users, targets)
        rows = np.flatnonzero(np.bincount(spans(starts, stops - starts)))
        return Histories.of(self._with_attributes(rows), self.dates, starts, stops - starts, targets)

    @_without_collection()
    def _with_attributes(self, rows: Ints) -> Bags:
        texts = b",".join(map(self._attributes.__getitem__, rows.tolist()))
        return self._host.with_attributes(self.features, rows, _ATTRIBUTES.decode(b"[%b]" % texts))

    def _hosted(self, users: Ints, targets: Ints, length: int) -> Histories:
        """A user's module may look across days, so it gets each window as a record of its own."""
        features, dates, lengths = [], [], []
        for user, target in zip(users.tolist(), targets.tolist(), strict=True):
            record = _window(codec.outline([self._lines[user]]), target - length, target)
            days = list(record.days)
            dates += [_day_number(day.day) for day in days]
            self._host.process(record)
            features += [day.features for day in days]
            lengths.append(len(days))
        sizes = np.array(lengths, np.int64)
        return Histories.of(
            Bags.of(features), np.array(dates, np.int64), np.cumsum(sizes) - sizes, sizes, targets
        )


def in_blocks(lines: Iterable[bytes], host: Host, pasts: Iterable[Past] = ()) -> Iterator[Activity]:
    """Profile lines a few megabytes at a time, so that memory does not follow the number of users."""
    limit = _BLOCK_BYTES // 8 if host.plugins else _BLOCK_BYTES  # whose windows share no days
    block, own_pasts, size = list[bytes](), dict[int, Past](), 0
    for line, past in with_pasts(lines, pasts):
        if past:
            own_pasts[len(block)] = past
            size += sum(len(version.profile) for version in past.versions)
        block.append(line)
        size += len(line)
        if size >= limit:
            yield Activity(block, host, own_pasts)
            block, own_pasts, size = [], {}, 0
    if block:
        yield Activity(block, host, own_pasts)


def _window(profile: Profile, first: int, target: int) -> Record:
    start, stop = day_name(first), day_name(target)
    profile.drop([day for day in profile.days if not start <= day < stop])
    return decode_record(codec.dump(profile), stop)


def _keys(users: Ints, dates: Ints) -> Ints:
    return (users.astype(np.int64) << _DAY_BITS) + dates
