"""A day's steps from one page to the next, in slices of one attribute or two. Digests have everyone's."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csc_array

from clickstream.actions import Action
from clickstream.blocks import Ints, Mask, changes, sort_order, spans, sum_by
from clickstream.sessions.session import Sessions
from dect.grid import Floats, ratio
from dect.incidents.amounts.counter import Counted, Counter, Piece, Slicing
from dect.incidents.counting import Audience
from dect.paths import EDGE, FIRST_NAME, Paths, Sieve
from dect.series import Series

_MOST_STEPS = 500
_STEPS_HELD = 100_000  # while those are looked for
_MOST_ROWS = 6000  # of a step in a slice
_FEWEST_DUE = 6  # of a slice's sessions in the day, that would take the step at everyone's rate
_NEARLY_ALL = 0.8  # of a page's sessions, or of a wider slice's: such a slice shows nothing new
_MOST_PAIRED = 8  # attributes, which make 28 pairs
_COMMON = 0.08  # of the sessions. A rarer value is so small a slice that no half of it could hide in it
_PAIRS = 0.02, 0.25  # of the sessions. A larger pair shows well enough in its values' own slices


class StepSurvey:
    """The steps that most sessions take, and those that most conversions pass through."""

    def __init__(self, goal: Action | None) -> None:
        self._goal = goal
        self._steps = Series.empty("sessions")
        self._sizes = np.zeros(2, np.int64)  # the sessions without a conversion, and with

    def add(self, sessions: Sessions, taken: Series) -> None:
        converted = (
            np.minimum(sessions.reached(self._goal)[0], 1)
            if self._goal
            else np.zeros(len(sessions), np.int64)
        )
        self._sizes += np.bincount(converted, minlength=2)
        counts = np.bincount(2 * taken.row + converted[taken.time])
        cells = np.flatnonzero(counts)
        own = Series(taken.paths, cells // 2, cells % 2, {"sessions": counts[cells]})
        self._steps = Series.merge([self._steps, own]) if len(self._steps.paths) else own
        if len(self._steps.paths) > _STEPS_HELD:
            self._steps, _ = self.best(_STEPS_HELD)

    def best(self, most: int) -> tuple[Series, Floats]:
        """Those steps, and for each how much a session that takes it matters."""
        steps = self._steps
        sessions = sum_by(steps.row, steps.values["sessions"], len(steps.paths))
        conversions = sum_by(steps.row, steps.values["sessions"] * steps.time, len(steps.paths))
        merit = sessions / self._sizes.sum() + conversions / max(self._sizes[1], 1)
        rows = np.flatnonzero(merit >= np.sort(merit)[-most:][0])
        rows = rows[np.lexsort((steps.paths.take(rows).alphabetical(), -merit[rows]))[:most]]
        return steps.take(rows), (merit / sessions)[rows]


class StepCounter:
    def __init__(
        self, survey: StepSurvey, audience: Audience, singles: Sequence[Slicing], columns: int
    ) -> None:
        """`singles` are the slicings by no attribute, which comes first, and by each one."""
        steps, self._weights = survey.best(_MOST_STEPS)
        paths = steps.paths.compact()
        self._sieve, self.names = Sieve(paths), paths.to_arrow().to_pylist()
        common = [
            split
            for split in audience.splits(round(1 / _COMMON), _COMMON * audience.size)
            if len(split.values) > 2
        ]
        slicings = [*singles, *map(Slicing, combinations(common[:_MOST_PAIRED], 2))]
        self._sessions = Counter(1, slicings, columns)
        # After those of the steps, each page has a row for all its other next steps.
        self._taken = Counter(len(self.names) + len(self._sieve.contexts), slicings, columns)

    def add(self, piece: Piece, taken: Series) -> None:
        self._sessions.add(piece, np.arange(len(piece.sessions)), 0)
        steps, pages = self._sieve.find(taken.paths)
        rows = np.where((steps < 0) & (pages >= 0), len(self.names) + pages, steps)[taken.row]
        self._taken.add(piece, taken.time[rows >= 0], rows[rows >= 0])

    def counted(self) -> Iterator[Counted]:
        """Each step in each slice, with the sessions that took it and their sum over the page's next steps.

        A slice is chosen by what it was offered and not by what it took, which may be the fault.
        """
        everyone, *slicings = self._taken.counts
        taken = {each: counts[0, : len(self.names)] for each, counts in self._taken.counts.items()}
        offered = {each: self._offered(counts[0]) for each, counts in self._taken.counts.items()}
        page_of = self._sieve.context_of
        whole = offered[everyone].sum(axis=2)[page_of]
        rate = ratio(taken[everyone].sum(axis=2), whole)
        merits = {}
        for slicing in slicings:
            own = offered[slicing].sum(axis=2)[page_of]
            fits = self._distinct(slicing) & (own <= _NEARLY_ALL * whole) & (own * rate >= _FEWEST_DUE)
            merits[slicing] = own * rate * self._weights[:, None] * fits
        ranked = np.sort(np.concatenate([[0], *(each[each > 0] for each in merits.values())]))
        for slicing, merit in merits.items():
            steps, numbers = np.nonzero(merit > ranked[-_MOST_ROWS - 1 :][0])
            counts = np.stack([taken[slicing][steps, numbers], offered[slicing][page_of[steps], numbers]])
            yield Counted(steps, slicing.slices[numbers], counts)

    def _offered(self, counts: Ints) -> Ints:
        """For each page, the sum of all its rows."""
        pages = np.arange(len(self._sieve.contexts))
        cells = (
            np.ones(len(counts), np.int64),
            np.append(self._sieve.context_of, pages),
            np.arange(len(counts) + 1),
        )
        sums: Ints = csc_array(cells) @ counts.reshape(len(counts), -1)
        return sums.reshape(len(pages), *counts.shape[1:])

    def _distinct(self, slicing: Slicing) -> Mask:
        """Which groups are slices, and of a pair, small enough to hide in both their wider ones."""
        sizes = self._sessions.counts[slicing][0, 0].sum(axis=1).reshape(slicing.shape)
        distinct = slicing.is_slice
        if sizes.ndim == 2:
            wider = np.minimum(sizes.sum(axis=0), sizes.sum(axis=1)[:, None])
            share = sizes / sizes.sum()
            distinct &= ((sizes <= _NEARLY_ALL * wider) & (share >= _PAIRS[0]) & (share <= _PAIRS[1])).ravel()
        return distinct


def steps_taken(sessions: Sessions, exits: bool) -> Series:
    """The steps, with the numbers of the sessions that took them in place of times."""
    owners = np.repeat(np.arange(len(sessions)), np.diff(sessions.offsets) + 1)
    pages, targets = np.full((2, len(owners)), EDGE, np.int32)
    at = spans(sessions.offsets[:-1] + np.arange(len(sessions)), np.diff(sessions.offsets))
    pages[at + 1] = targets[at] = sessions.steps + FIRST_NAME
    if not exits:
        owners, pages, targets = owners[at], pages[at], targets[at]
    order = sort_order(targets)  # two narrow sorts are quicker than a wide one
    order = order.take(sort_order(pages.take(order)))  # stable, so a session's repeats lie together
    owners, pages, targets = owners.take(order), pages.take(order), targets.take(order)
    opens = changes(pages, targets)
    kept = opens | changes(owners)
    paths = Paths(sessions.names, np.column_stack([pages[opens], targets[opens]]))
    return Series(paths, np.cumsum(opens[kept]) - 1, owners[kept], {})
