"""Which rows two versions of a log have in common. Their stored events are compared, as a log may be gone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pyarrow as pa

from clickstream.blocks import Hashes, Ints, Mask, mix, times_of, whole
from clickstream.event import EVENTS, concat_events
from clickstream.time.calendar import Calendar
from storage.files import File
from storage.hashing import hash_rows
from storage.store import Store

# Accounts and attributes are left out: they depend on the settings with which a log was read.
_WHAT = ["type", "item", "category", "value", "part"]


@dataclass(frozen=True)
class Version:
    """The rows of one version, each against the other version."""

    time: Ints
    day: Ints
    line: Ints
    matched: Mask  # the other has a row of this user at this time
    paired: Mask  # it has this very row. Equal rows pair off one to one
    repeated: Mask  # it is paired, or one of some further logs has it

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


@dataclass(frozen=True)
class Match:
    old: Version
    new: Version
    old_files: list[File]  # in the order of their rows
    is_retimed: bool  # line for line, the two differ in nothing but their times


@dataclass(frozen=True)
class _Keys:
    """An entry for each row of a log, however many events it made."""

    time: Ints
    line: Ints
    moment: Hashes
    row: Hashes
    timeless: Hashes


def row_starts(events: pa.Table) -> Ints:
    return np.flatnonzero(whole(events["part"]).to_numpy() == 0)


def match(store: Store, calendar: Calendar, old: list[File], new: list[File], further: list[File]) -> Match:
    """It goes a day at a time, and keeps 23 bytes of each row."""
    has_ids = all(any(file.ids for file in files) for files in (old, new + further))
    olds, news, old_files, timeless = [], [], [], 0
    for files in _by_day(calendar, old, new, further):
        before, after, others = (_keys(store, each, has_ids=has_ids) for each in files)
        olds.append(_version(calendar, before, after, np.concatenate([after.row, others.row])))
        news.append(_version(calendar, after, before, before.row))
        old_files += files[0]
        timeless += int(before.timeless.sum()) - int(after.timeless.sum())
    return Match(Version.joined(olds), Version.joined(news), old_files, timeless % (1 << 64) == 0)


def _by_day(calendar: Calendar, *sides: list[File]) -> Iterator[list[list[File]]]:
    """Each side's files of one day, or of several where a new time zone has made files straddle them."""
    files = sorted(
        ((file, side) for side, each in enumerate(sides) for file in each), key=lambda x: x[0].first
    )
    group: list[list[File]] = [[] for _ in sides]
    end = 0
    for file, side in files:
        if any(group) and file.first >= end:
            yield group
            group = [[] for _ in sides]
        group[side].append(file)
        end = max(end, calendar.start(calendar.day(file.last) + 1))
    yield group


def _keys(store: Store, files: list[File], *, has_ids: bool) -> _Keys:
    tables = (store.read_table(file, EVENTS.names) for file in files)
    events = concat_events([EVENTS.empty_table(), *tables]).combine_chunks()
    starts = row_starts(events)
    time, line = times_of(events)[starts], whole(events["line"]).to_numpy()[starts]
    user = hash_rows(events.select(["user"]))[starts]
    what = np.add.reduceat(hash_rows(events.select(_WHAT)), starts)
    ids = hash_rows(events.select(["id"]))[starts] if has_ids else np.uint64(0)
    moment = mix(user + mix(time.astype(np.uint64)))
    return _Keys(time, line, moment, mix(moment + what) + ids, mix(user + what + mix(line.astype(np.uint64))))


def _version(calendar: Calendar, ours: _Keys, theirs: _Keys, all_rows: Hashes) -> Version:
    paired = _paired(ours.row, theirs.row)
    # Where a log has dates and no times, that a user is in both versions says nothing.
    has_no_times = len(ours.time) > 1 and np.ptp(ours.time) == 0
    return Version(
        time=ours.time,
        day=calendar.days(ours.time).astype(np.int32),
        line=ours.line,
        matched=paired if has_no_times else _counts(np.sort(theirs.moment), ours.moment) > 0,
        paired=paired,
        repeated=paired if len(all_rows) == len(theirs.row) else _paired(ours.row, all_rows),
    )


def _paired(ours: Hashes, theirs: Hashes) -> Mask:
    order = np.argsort(ours, kind="stable")
    ranked = ours[order]
    paired = np.empty(len(ours), np.bool_)
    paired[order] = np.arange(len(ours)) - np.searchsorted(ranked, ranked) < _counts(np.sort(theirs), ranked)
    return paired


def _counts(ranked: Hashes, wanted: Hashes) -> Ints:
    return np.searchsorted(ranked, wanted, "right") - np.searchsorted(ranked, wanted)
