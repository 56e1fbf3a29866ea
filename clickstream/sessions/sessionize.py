"""Cutting users' events into sessions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.attributes import ATTRIBUTE, attribute_names
from clickstream.blocks import (
    Ints,
    Mask,
    changes,
    encode,
    from_codes,
    group,
    offsets_of,
    sort_order,
    spans,
    times_of,
    whole,
)
from clickstream.sessions.ordering import ordered
from clickstream.sessions.session import Sessions
from clickstream.sessions.settings import SessionSettings


@dataclass(frozen=True)
class Cut:
    """The sessions that begin in a period. Summed over all periods, `steps - placed` were left out."""

    sessions: Sessions
    steps: int  # steps in the period, whichever session they are of
    placed: int  # steps in these sessions, repeats included
    until: int  # no event from this instant on can change these sessions


def cut_sessions(
    events: pa.Table, period: range, settings: SessionSettings, *, types: Sequence[str], collapse: bool
) -> Cut:
    """Find the sessions that begin in `period`.

    `events` must hold their users' events from `timeout` before the period to `max_length` plus
    `timeout` after it.
    """
    events, order, users, times = _in_order(events)
    type_codes, type_names = encode(events["type"])
    type_codes = type_codes[order]
    is_step = pc.is_in(type_names, pa.array(types, pa.string())).to_numpy(zero_copy_only=False)[type_codes]
    at = np.flatnonzero(is_step)
    step_times = times[at]

    opens = changes(users[at])
    opens[1:] |= np.diff(step_times) > settings.longest_gap
    starts = step_times[opens][np.cumsum(opens) - 1]
    placed = _within(starts, period) & (step_times - starts < settings.longest_session)
    steps, names = _step_names(events["item"].take(order[at]), type_codes[at], type_names)
    shown = placed & (opens | changes(steps)) if collapse else placed

    # Sessions are stored by their start, so each shown step moves to a new position.
    first = np.flatnonzero(opens[shown])
    lengths = np.diff(first, append=shown.sum())
    session_starts = starts[shown][first]
    by_start = sort_order(session_starts)
    moved = spans(first[by_start], lengths[by_start])
    positions = np.empty_like(moved)
    positions[moved] = np.arange(len(moved))

    others, owners = _owners(users, times, is_step, settings.longest_gap)
    others, owners = others[placed[owners]], owners[placed[owners]]
    event_steps = positions[(np.cumsum(shown) - 1)[owners]]
    by_step = sort_order(event_steps)

    # A session's steps and events are consecutive among those that belong to any.
    numbers = np.cumsum(opens)
    number_of = np.zeros(len(order), np.int64)
    number_of[at[placed]], number_of[others] = numbers[placed], numbers[owners]
    members = np.flatnonzero(number_of)
    bounds = np.append(np.flatnonzero(changes(number_of[members])), len(members))
    firsts, stops = members[bounds[:-1]][by_start], members[bounds[1:] - 1][by_start] + 1

    sessions = Sessions(
        names=names,
        start=session_starts[by_start],
        offsets=offsets_of(lengths[by_start]),
        steps=steps[shown][moved],
        event_types=type_names,
        events=type_codes[others][by_step],
        event_steps=event_steps[by_step],
        users=whole(events["user"]).take(order[firsts]),
        end=times[stops - 1],
        step_times=step_times[shown][moved],
        event_times=times[others][by_step],
        attributes={
            name: _first_values(events[ATTRIBUTE + name], order, firsts, stops)
            for name in attribute_names(events)
        },
    )
    until = int((step_times[placed] + settings.longest_gap + 1).max(initial=period.stop))
    return Cut(sessions, int(_within(step_times, period).sum()), int(placed.sum()), until)


def _within(times: Ints, period: range) -> Mask:
    return (times >= period.start) & (times < period.stop)


def _in_order(events: pa.Table) -> tuple[pa.Table, Ints, Ints, Ints]:
    """The events with one item each; and the row, user and time of those that count, by user and time."""
    events = events.combine_chunks()
    users, user_names = encode(events["user"])
    parts = whole(events["part"]).to_numpy()
    if (extra_items := (parts > 0) & (users >= 0)).any():
        events, users, parts = events.filter(~extra_items), users[~extra_items], parts[~extra_items]

    times = times_of(events)
    if (finished := users < 0).any():
        # Each line of the `sessions` format gets a user of its own, whose steps keep their order.
        lines, _ = group(*(whole(events[name]).to_numpy()[finished] for name in ("log", "line")))
        users = users.astype(np.int64)
        users[finished] = len(user_names) + lines
    order = ordered(events, users, times + parts)
    return events, order, users[order], times[order]


def _first_values(column: pa.ChunkedArray, order: Ints, firsts: Ints, stops: Ints) -> pa.DictionaryArray:
    """The first value in each stretch of `order`. Most stretches have it in their first row."""
    codes, values = encode(column)
    found = codes[order[firsts]].astype(np.int32)
    lacking = np.flatnonzero(found < 0)
    lengths = stops[lacking] - firsts[lacking]
    later = codes[order[spans(firsts[lacking], lengths)]]
    stretches = np.repeat(lacking, lengths)[later >= 0]
    opens = changes(stretches)
    found[stretches[opens]] = later[later >= 0][opens]
    return from_codes(values, found)


def _step_names(
    items: pa.ChunkedArray, types: Ints, type_names: pa.StringArray
) -> tuple[Ints, pa.StringArray]:
    codes, pages = encode(items)
    clashes = pc.or_(pc.starts_with(pages, "event:"), pc.starts_with(pages, "page:"))
    pages = pc.if_else(clashes, pc.binary_join_element_wise("page:", pages, ""), pages)
    events = pc.binary_join_element_wise("event:", type_names, "")
    distinct, names = encode(pa.concat_arrays([events, pa.array([""]), pages]))
    is_page = types == pc.index(type_names, "page").as_py()
    return distinct[np.where(is_page, len(events) + 1 + codes, types)], names


def _owners(users: Ints, times: Ints, is_step: Mask, timeout: int) -> tuple[Ints, Ints]:
    """The events that are no step but belong to one, and the number of that step among the steps."""
    at, others = np.flatnonzero(is_step), np.flatnonzero(~is_step)
    if len(at) == 0:
        return at, at
    following = np.searchsorted(at, others)
    before, after = np.maximum(following - 1, 0), np.minimum(following, len(at) - 1)

    def age(steps: Ints) -> Ints:
        return np.where(users[at[steps]] == users[others], times[others] - times[at[steps]], -1)

    # A step at the event's own instant is "at or before it", even if its row comes later.
    owners = np.where((age(before) != 0) & (age(after) == 0), after, before)
    belongs = (age(owners) >= 0) & (age(owners) <= timeout)
    return others[belongs], owners[belongs]
