"""Which rows of a file still count once other content has come under its name.

A row that both versions have counts once. One that the new version lacks was either taken out, or lies
outside what the new version is about. Only the bulk of the rows may decide which, and in doubt it stays.
"""

from dataclasses import dataclass

import numpy as np

from clickstream.blocks import Ints, Mask
from clickstream.time.lengths import DAY
from storage.matching import Match, Version

_FEW = 0.1  # a share of rows that decides nothing
_MOST = 0.75
_FAR = 7 * DAY
_MONTHS = 60 * DAY
_LEAST_SHARED = 3  # fewer rows may be shared by chance


@dataclass(frozen=True)
class Verdict:
    stays: Mask  # for each old row
    is_doubtful: bool = False  # those that stay may have been meant to go


def judge(match: Match, *, lives_on: bool, had_wrong_clock: bool) -> Verdict:
    """`lives_on` says that files were renamed, and not overwritten: that takes shared rows to outweigh.

    `had_wrong_clock` says that all old rows lie far from the rest of the store, and the new ones do not.
    """
    old, new = match.old, match.new
    shared = int(old.matched.sum())
    is_mostly_shared = 2 * shared > len(old) or (2 * new.matched.sum() > len(new) and shared >= _LEAST_SHARED)
    if lives_on and not is_mostly_shared:
        return Verdict(np.ones(len(old), np.bool_))

    stretch = None if _share_by_chance(old, new) else _shared_stretch(old, new)
    is_same_time = _middles_overlap(old.time, new.time)
    if not lives_on and (stretch is None or shared < _FEW * len(old)):
        if match.is_retimed and (is_same_time or had_wrong_clock):
            return Verdict(np.zeros(len(old), np.bool_))
        if is_same_time and (stays := _on_other_days(old, new)) is not None:
            return Verdict(stays & ~old.repeated)
    return _revised(old, new, *stretch) if stretch else Verdict(~old.repeated, is_doubtful=is_same_time)


def is_beginning(match: Match, last_line: int | None) -> bool:
    """Whether the new rows are the first of the old ones, but for a `last_line` with no newline."""
    old, new = match.old, match.new
    if not (new.paired.any() and new.paired[new.line != last_line].all()):
        return False
    return bool(old.paired[old.line <= new.line[new.paired].max()].all())


def lacks_half(match: Match) -> bool:
    """Whether the new version lacks as many rows as it has. Those with a wrong clock weigh nothing."""
    old, new = match.old, match.new
    lacking = ~old.repeated & ~old.matched
    far = (old.time < new.time.min() - _FAR) | (old.time > new.time.max() + _FAR)
    return bool((lacking & ~far).sum() >= len(new) or lacking.sum() > len(new))


def _share_by_chance(old: Version, new: Version) -> bool:
    """Whether they share only what late rows would, or a cut between two rows of one instant."""
    shared, day = int(old.matched.sum()), len(old) / len(np.unique(old.day))
    if shared < _LEAST_SHARED and not old.paired.any():
        return 2 * shared <= len(old)
    return shared < _FEW * min(day, len(new))


def _shared_stretch(old: Version, new: Version) -> tuple[int, int] | None:
    """The first and last time of the stretch in which the versions are much alike, if there is one.

    It starts from the middle half of the shared rows, and grows either way as far as that gains more of them
    than chance would. So a shared row with a wrong clock stretches nothing.
    """
    if not old.matched.any():
        return None
    order = np.argsort(old.time, kind="stable")
    times, matched = old.time[order], old.matched[order]
    places = np.flatnonzero(matched)
    trim = (len(places) + 1) // 4
    low, high = places[trim], places[-1 - trim]
    share = matched[low : high + 1].mean()
    if share <= 0.5 and (share < _FEW or 2 * new.matched.sum() <= len(new)):
        return None

    runs = np.cumsum(np.diff(times, prepend=times[0]) > _stray_gap(times[low], times[high]))
    gains = np.where((runs >= runs[low]) & (runs <= runs[high]), matched - share / 2, 0)
    low -= np.argmax(np.cumsum(gains[low::-1]))
    high += np.argmax(np.cumsum(gains[high:]))
    return int(times[low]), int(times[high])


def _revised(old: Version, new: Version, first: int, last: int) -> Verdict:
    """What stays of a version that the new one speaks for from `first` to `last`."""
    start, end = _trimmed(old.time, max(len(old) // 50, int(len(old) > _LEAST_SHARED)))
    fresh = new.time[~new.matched]
    goes_on, goes_back = bool((fresh > end).any()), bool((fresh < start).any())
    if not goes_on and old.matched.mean() >= _FEW:
        first, last = _whole_span(old, first, last)

    lacking = ~old.matched & ~old.repeated
    before, after = lacking & (old.time < first), lacking & (old.time > last)
    taken_out = int((lacking & ~before & ~after).sum())
    is_partial = 2 * (before | after).sum() > len(old)
    if is_partial or _has_scrolled(old, before, first, last, taken_out, goes_on=goes_on):
        # An export by arrival drops its first lines, whatever their times say.
        lines = old.line[old.matched]
        stays = before | after | (lacking & ((old.line < lines.min()) | (old.line > lines.max())))
        # A window may begin between two of a user's rows of one instant.
        if (old.time == first).sum() > (new.time == first).sum():
            stays |= (old.time == first) & ~old.repeated
        return Verdict(stays, is_doubtful=not goes_on)
    near = after & (old.time <= last + _FAR)
    has_later_days = (near & (old.day > old.day[old.time == last][0])).sum() > max(_FEW * _usual_day(old), 1)
    return Verdict(after & (has_later_days or (goes_back and near.sum() > taken_out)), is_doubtful=True)


def _whole_span(old: Version, first: int, last: int) -> tuple[int, int]:
    """If the old rows' first and last are both shared, so is their span, whatever flood lay near an end."""
    gap = _stray_gap(first, last)
    near = (old.time >= first - gap) & (old.time <= last + gap)
    span, shared = _trimmed(old.time[near], 0), _trimmed(old.time[near & old.matched], 0)
    return span if span == shared else (first, last)


def _has_scrolled(
    old: Version, before: Mask, first: int, last: int, taken_out: int, *, goes_on: bool
) -> bool:
    """Whether the rows `before` the new version have left a moving window, as against being taken out."""
    near = before & ~_strays_before(old, before, first, last, goes_on=goes_on)
    if not near.any():
        return False
    # A correction that takes out rows all over the day may take its first ones too.
    if taken_out >= near.sum() and (old.day[near] == old.day[old.time == first][0]).all():
        return False
    # Where rows are in order, those that leave a window are its first lines, or its last.
    low, high = np.quantile(old.line[old.matched], [_FEW, 1 - _FEW])
    return (
        goes_on or not _is_in_order(old) or bool(old.line[near].min() <= low or old.line[near].max() >= high)
    )


def _strays_before(old: Version, before: Mask, first: int, last: int, *, goes_on: bool) -> Mask:
    """A window may leave a quiet day behind, and a sparse site has long pauses: neither makes strays."""
    times = np.sort(old.time[old.matched & (old.time >= first) & (old.time <= last)])
    pause = max(_FAR, 2 * int(np.diff(times).max(initial=0)))
    far: Mask = before & (old.time < first - pause)
    is_few = far.sum() <= _FEW * _usual_day(old)
    return far & (is_few or (not goes_on and (old.time[far] < first - _MONTHS).all()))


def _usual_day(version: Version) -> float:
    return float(version.matched.sum() / len(np.unique(version.day[version.matched])))


def _stray_gap(first: int, last: int) -> int:
    """How far a row must lie from a stretch to be no part of it."""
    return min(max(last - first, DAY), _FAR)


def _is_in_order(version: Version) -> bool:
    """Whether most rows stand about where their time would put them."""
    places = np.argsort(version.time[np.argsort(version.line, kind="stable")], kind="stable")
    return bool(np.median(np.abs(places - np.arange(len(places)))) < _FEW * len(places))


def _on_other_days(old: Version, new: Version) -> Mask | None:
    """The old rows on days that the new version leaves out; None unless the two fill much the same days."""
    days, of_row, counts = np.unique(old.day, return_inverse=True, return_counts=True)
    ranked = np.sort(new.day)
    now = np.searchsorted(ranked, days, "right") - np.searchsorted(ranked, days)
    if (
        2 * np.minimum(counts, now).sum() < len(old)
        or now.sum() < _MOST * len(new)
        or len(old) < _FEW * len(new)
    ):
        return None
    left_out: Mask = (now < _FEW * counts) & (counts > _FEW * counts.max())
    return left_out[of_row]


def _middles_overlap(one: Ints, other: Ints) -> bool:
    (first, last), (start, end) = _trimmed(one, len(one) // 4), _trimmed(other, len(other) // 4)
    return first <= end and start <= last


def _trimmed(times: Ints, rows: int) -> tuple[int, int]:
    """The first and last time, leaving out so many rows at either end."""
    ranked = np.partition(times, [rows, -1 - rows])
    return int(ranked[rows]), int(ranked[-1 - rows])
