"""The series of traffic, events, value and sliced steps, from the stored sums."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from clickstream.actions import Action
from clickstream.blocks import Mask
from clickstream.threads import parallel_map
from dect.gaps import complete_buckets
from dect.grid import Floats, chunks, ratio
from dect.moments import EVENT
from incidents.incident import TRAFFIC, Path
from incidents.series import EVERYONE, Key, Measure, Panel, Row, SeriesSums
from incidents.shortlist import FEWEST_A_DAY, Z_SUSPECT, Shortlist, suspicion
from metrics.activity import LONGEST, PAGE, VALUE_BINS

LEAST_SLICE = 0.025  # of all sessions, for a change in a slice's traffic
_MOST_TYPES = 40  # of events; each adds two series for each slice, and so bounds the time


def traffic(sums: SeriesSums) -> Panel:
    hours = sums.judged * np.diff(sums.grid.edges) / sums.grid.step
    return Panel(
        [Key("traffic", Path((), TRAFFIC))],
        sums.sessions[None],
        hours[None],
        sums.judged[None],
        np.ones(1),
        is_share=False,
    )


def traffic_in_slices(sums: SeriesSums) -> Panel:
    """As shares of all sessions, since a holiday moves all slices at once."""
    rows, grid = [row for row in sums.keys("traffic") if row[2] in sums.known], sums.grid
    sessions = sums.of("traffic", rows)
    keys = [Key("traffic", Path((), TRAFFIC), None, row[2], row[3]) for row in rows]
    is_common = ratio(grid.by_day(sessions), grid.by_day(sums.sessions)).max(axis=1) >= LEAST_SLICE
    return _panel(sums, keys, sessions, sums.sessions * np.ones_like(sessions), is_common)


def paths(sums: SeriesSums, shortlist: Shortlist, worth: Callable[[str | None], float]) -> Panel:
    """A step weighs as much more as its page's visitors are `worth`, so that a checkout is watched closely.

    A page's overall share weighs little, since it is seldom the cause.
    """
    keys = [Key("path", Path(tuple(each[:-1]), each[-1])) for each in shortlist.paths.to_arrow().to_pylist()]
    successes, trials = shortlist.successes * 1.0, shortlist.trials * 1.0
    totals = successes.sum(axis=1)
    weights = (totals + 1.0) * [
        worth(key.page) if len(key.path.context) == 1 else 1 if key.path.context else 1 / 10 for key in keys
    ]
    usable = np.tile(sums.judged, (len(keys), 1))
    everyone = Panel(
        keys, successes, trials, usable, weights, others=float(shortlist.total_successes - totals.sum())
    )
    return _joined([everyone, _sliced_steps(sums, worth)])


def _sliced_steps(sums: SeriesSums, worth: Callable[[str | None], float]) -> Panel:
    """Only the suspects: the paths of everyone show the site's noise."""
    rows = [row for row in sums.keys("step") if row[2]]

    def suspects(some: list[Row]) -> Panel:
        successes, worths = sums.of("step", some), np.array([worth(row[0]) for row in some])
        is_busy = sums.grid.by_day(successes).max(axis=1) >= FEWEST_A_DAY / 2
        others = float((successes.sum(axis=1) + 1) @ (worths * ~is_busy))
        some, successes = list(compress(some, is_busy)), successes[is_busy]
        # A step is stored only on the days when it is among the commonest.
        is_stored = sums.on_days_with(sums.of("step", [(*row[:2], *EVERYONE) for row in some]))
        trials = sums.of("onward", [(row[0], None, row[2], row[3]) for row in some]) * is_stored
        keys = [Key("path", Path((row[0],), row[1]), None, row[2], row[3]) for row in some]
        chosen = suspicion(successes, trials) >= Z_SUSPECT
        panel = _panel(sums, keys, successes, trials, chosen, worths[is_busy])
        return panel._replace(others=panel.others + others)

    return _joined(parallel_map(suspects, [rows[each] for each in chunks(len(rows))] or [[]]))


def events(sums: SeriesSums, goals: Sequence[Action]) -> Iterator[Panel]:
    """A goal's conversions have a panel of their own, and so a larger part of the false alarms."""
    named = {str(goal) for goal in goals}
    types = [name for name, *rest in sums.keys("reach") if name and not any(rest) and name not in named]
    types.sort(key=lambda name: -sums.one("reach", name).sum())
    actions = [Action(type=name) for name in types[:_MOST_TYPES]]
    for some in (goals, [each for each in actions if each != PAGE]):
        keys = _keys(sums, "reach", some)
        sessions = sums.of("sessions", [(None, None, *key.slice) for key in keys])
        yield _panel(sums, keys, _amounts(sums, "reach", keys), sessions)
    keys = _keys(sums, "repeats", [*goals, *actions])
    yield _panel(sums, keys, _amounts(sums, "repeated", keys), _amounts(sums, "bouts", keys))
    keys = [replace(key, measure="flood") for key in keys if not key.attribute]
    # In halves of a long session, so that one such session is a count of a few and not of hundreds.
    floods = _amounts(sums, "overflow", keys) / (LONGEST / 2)
    yield _panel(sums, keys, floods, np.ones_like(floods), floods.sum(axis=1) > 0)._replace(is_share=False)


def values(sums: SeriesSums, goals: Sequence[Action]) -> Panel:
    """A sign test against the median order, on which one huge order weighs as one."""
    parts = []
    for key in _keys(sums, "valued", goals):
        bins = sums.of("value", [(str(key.action), str(each), *key.slice) for each in VALUE_BINS])
        valued, totals = bins[1:].sum(axis=0), bins[1:].sum(axis=1).cumsum()
        middle = 1 + int(np.searchsorted(totals, totals[-1] / 2))
        # Where all orders cost the same, they lie in one bin, and can leave it either way.
        cuts = [middle, middle + 1] if bins[middle].sum() > totals[-1] / 2 else [middle]
        keys = [key, *(replace(key, measure="value", bin=VALUE_BINS[0] + cut) for cut in cuts)]
        successes = np.stack([valued, *(bins[cut:].sum(axis=0) for cut in cuts)])
        parts.append(_panel(sums, keys, successes, np.stack([bins.sum(axis=0), *[valued] * len(cuts)])))
    nothing = np.zeros((0, len(sums.grid)))
    return _joined([Panel([], nothing, nothing, nothing > 0, np.zeros(0)), *parts])


def _joined(parts: Sequence[Panel]) -> Panel:
    return Panel(
        [key for part in parts for key in part.keys],
        np.concatenate([part.successes for part in parts]),
        np.concatenate([part.trials for part in parts]),
        np.concatenate([part.usable for part in parts]),
        np.concatenate([part.weights for part in parts]),
        others=sum(part.others for part in parts),
    )


def _keys(sums: SeriesSums, measure: Measure, actions: Sequence[Action]) -> list[Key]:
    slices = [row[2:] for row in sums.keys("sessions")]
    return [
        Key(measure, Path((), EVENT + action.type), action, name, value)
        for action in actions
        for name, value in slices
    ]


def _amounts(sums: SeriesSums, measure: str, keys: Sequence[Key]) -> Floats:
    return sums.of(measure, [(str(key.action), None, *key.slice) for key in keys])


def _panel(
    sums: SeriesSums,
    keys: list[Key],
    successes: Floats,
    trials: Floats,
    chosen: Mask | None = None,
    worth: Floats | int = 1,
) -> Panel:
    """Each series only where its attribute is known and its events' sources are whole."""
    rows = np.arange(len(keys)) if chosen is None else np.flatnonzero(chosen)
    rows = np.array([row for row in rows if keys[row].attribute in (None, *sums.known)], np.int64)
    kept, grid = [keys[row] for row in rows], sums.grid
    of_type = {key.action.type for key in kept if key.action}
    whole = {name: complete_buckets(grid, name) for name in of_type.intersection(grid.by_type)}
    judged = sums.on_days_with(trials[rows]) & sums.judged
    for own, key in zip(judged, kept, strict=True):
        own &= sums.known.get(key.attribute or "", True) & whole.get(
            key.action.type if key.action else "", True
        )
    weights = (successes.sum(axis=1) + 1) * worth
    others = float(weights.sum() - weights[rows].sum())
    return Panel(kept, successes[rows] * judged, trials[rows] * judged, judged, weights[rows], others=others)
