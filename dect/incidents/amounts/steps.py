"""A day's steps from one page to the next, in slices of one attribute or two. Digests have everyone's."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from clickstream.actions import Action
from clickstream.blocks import Ints, Mask, changes, sum_by
from clickstream.sessions.session import Sessions
from dect.grid import Floats, ratio
from dect.incidents.amounts.counter import Counted, Counter, Layout, Piece, Slicing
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
        self._layout = Layout([*singles, *map(Slicing, combinations(common[:_MOST_PAIRED], 2))], columns)
        self._sessions = Counter(1, self._layout)
        # After those of the steps, each page has a row for all its other next steps.
        self._taken = self._layout.zeros(len(self.names) + len(self._sieve.contexts), np.uint32)

    def add(self, piece: Piece, taken: Series) -> None:
        self._sessions.add(piece, np.arange(len(piece.sessions)), 0)
        steps, pages = self._sieve.find(taken.paths)
        rows = np.where((steps < 0) & (pages >= 0), len(self.names) + pages, steps).take(taken.row)
        counted = np.flatnonzero(rows >= 0)
        self._layout.add(self._taken, piece, taken.time.take(counted), rows.take(counted))

    def counted(self) -> Counted:
        """Each step in each slice, with the sessions that took it and their sum over the page's next steps.

        A slice is chosen by what it was offered and not by what it took, which may be the fault.
        """
        offered, page_of = self._offered(), self._sieve.context_of
        own = offered.sum(axis=2, dtype=np.int64)[page_of]
        whole = own[:, :1]
        rate = ratio(self._taken[: len(self.names), :1].sum(axis=2, dtype=np.int64), whole)
        distinct = np.concatenate(list(map(self._distinct, self._layout.groups)))
        fits = distinct & (own <= _NEARLY_ALL * whole) & (own * rate >= _FEWEST_DUE)
        merit = own * rate * self._weights[:, None] * fits
        steps, numbers = np.nonzero(merit > np.sort(np.append(merit[merit > 0], 0))[-_MOST_ROWS - 1 :][0])
        counts = np.stack([self._taken[steps, numbers], offered[page_of[steps], numbers]])
        return Counted(steps, self._layout.slices[numbers], counts.astype(np.int64))

    def _offered(self) -> Ints:
        """For each page, the sum of all its rows."""
        offered = self._taken[len(self.names) :].copy()
        for step, page in enumerate(self._sieve.context_of.tolist()):
            offered[page] += self._taken[step]
        return offered

    def _distinct(self, slicing: Slicing) -> Mask:
        """Which groups are slices, and of a pair, small enough to hide in both their wider ones."""
        sizes = self._sessions.sessions[0, self._layout.groups[slicing]].sum(axis=1).reshape(slicing.shape)
        distinct = slicing.is_slice
        if sizes.ndim == 2:
            wider = np.minimum(sizes.sum(axis=0), sizes.sum(axis=1)[:, None])
            share = sizes / sizes.sum()
            distinct &= ((sizes <= _NEARLY_ALL * wider) & (share >= _PAIRS[0]) & (share <= _PAIRS[1])).ravel()
        return distinct


def steps_taken(sessions: Sessions, exits: bool) -> Series:
    """The steps, with the numbers of the sessions that took them in place of times."""
    steps, names = (sessions.steps + FIRST_NAME).astype(np.int32), len(sessions.names) + FIRST_NAME
    if exits:
        walk = np.insert(steps, sessions.offsets, EDGE)  # one session's exit is the next one's entry
        pages, targets = walk[:-1], walk[1:]
    else:
        pages, targets = np.roll(steps, 1), steps
        pages[sessions.offsets[:-1]] = EDGE
    offsets = (sessions.offsets + np.arange(len(sessions) + 1) * exits).astype(np.int32)
    # Transposing sorts by counting. It is stable, so a session's repeats end up side by side.
    by_target = csr_array((pages, targets, offsets), (len(sessions), names)).tocsc()
    by_page = csr_array((by_target.indices, by_target.data, by_target.indptr), (names, names)).tocsc()
    owners, targets = by_page.data, by_page.indices
    pages = np.repeat(np.arange(names, dtype=np.int32), np.diff(by_page.indptr))
    opens = changes(pages, targets)
    kept = opens | changes(owners)
    paths = Paths(sessions.names, np.column_stack([pages[opens], targets[opens]]))
    return Series(paths, np.cumsum(opens[kept]) - 1, owners[kept], {})
