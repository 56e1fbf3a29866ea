"""Events as daily profiles. They are assembled on whole arrays, not user by user."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clickstream.attributes import ATTRIBUTE, attribute_names
from clickstream.blocks import (
    ABSENT,
    Ints,
    alphabetical,
    changes,
    combined,
    encode,
    group,
    hash_names,
    lists,
    mask_of,
    offsets_of,
    sort_order,
    sum_by,
    times_of,
    whole,
)
from clickstream.event import concat_events
from clickstream.sessions.ordering import first_of_each_id
from clickstream.time.calendar import day_name
from profiles.codec import to_json
from profiles.columns import COLUMNS

_NO_NAME = pa.array(['""'])


def tally(events: pa.Table, days: Ints | int) -> pa.Table:
    """Fold the events of a day that a profile cannot tell apart into one row with a `day` and a `count`.

    A crawler's million views then cross the shuffle as a few rows. Events with an id stay apart,
    since their duplicates may be in another block.
    """
    who, what = (
        ["user", *(ATTRIBUTE + name for name in attribute_names(events))],
        ["type", "item", "category"],
    )
    events = events.select([*who, *what, "value", "id", "time", "part"]).combine_chunks()
    unfolded = pc.or_(events["id"].is_valid(), events["value"].is_valid()).to_numpy()
    days, codes = np.broadcast_to(days, len(events)), (encode(events[name])[0] for name in what)
    visitors = combined(*(encode(events[name])[0] for name in who))
    numbers, firsts = group(days, visitors, *codes, np.cumsum(unfolded) * unfolded)
    counts = np.bincount(numbers, minlength=len(firsts))
    return events.take(firsts).append_column("day", [days[firsts]]).append_column("count", [counts])


class DailyProfiles:
    """A profile for each user and day in some tallies, by day. Small days are made together to save calls."""

    def __init__(self, tallies: Iterable[pa.Table]) -> None:
        """There is at least one."""
        rows = without_duplicates(concat_events(tallies).combine_chunks())
        (codes, names), days = encode(rows["user"]), whole(rows["day"]).to_numpy()
        hashes = hash_names(names)
        users, firsts = group(days, np.argsort(np.argsort(hashes, kind="stable"))[codes])
        self._users, self._hashes = names.take(codes[firsts]), hashes[codes[firsts]]
        self.days: Ints = days[firsts]
        # In the order of the JSON's keys.
        self._sections = {
            "attributes": _attributes(rows, users),
            "categories": _sums(rows, users, "category", "count", having="category"),
            "counts": _sums(rows, users, "item", "count", having="type"),
            "values": _sums(rows, users, "item", "value", having="value"),
        }

    def lines(self) -> dict[int, list[bytes]]:
        """Each day's, sorted."""
        days, places = np.unique(self.days, return_inverse=True)
        opening = pa.array(f',"days":[{{"day":"{day_name(day)}"' for day in days.tolist()).take(places)
        texts = (each.text(title, len(self._users)) for title, each in self._sections.items() if each)
        lines = _joined('{"user":', _quoted(self._users), opening, *texts, "}]}").cast(pa.binary())
        return {day: sorted(lines[self.rows_of(day)].to_pylist()) for day in days.tolist()}

    def rows_of(self, day: int) -> slice:
        """Of `columns`."""
        return slice(*np.searchsorted(self.days, [day, day + 1]).tolist())

    def columns(self) -> pa.Table:
        columns = {"user": self._users, "hash": self._hashes}
        for title, section in self._sections.items():
            names = (title, f"{title}_sums")
            if section:
                offsets = offsets_of(np.bincount(section.users, minlength=len(self._users)))
                values = [section.keys(), section.sums]
            else:
                offsets = np.zeros(len(self._users) + 1, np.int32)
                values = [pa.nulls(0, COLUMNS.field(name).type.value_type) for name in names]
            columns |= {name: lists(offsets, each) for name, each in zip(names, values, strict=True)}
        return pa.table(columns, schema=COLUMNS)


@dataclass(frozen=True)
class _Section:
    """An entry for each user, event type and name, in that order. Types and names are codes into JSON."""

    users: Ints
    types: Ints
    quoted_types: pa.StringArray
    names: Ints
    quoted_names: pa.StringArray
    sums: NDArray[Any]

    def text(self, title: str, user_count: int) -> pa.StringArray:
        """For each user `,"title":{"type":{"name":sum,...},...}`, or nothing. Attributes have no type."""
        is_typed = title != "attributes"
        opening = _joined(self.quoted_types, ":{") if is_typed else pa.array([""])
        leads = pa.concat_arrays(
            [pa.array([","]), _joined("},", opening), _joined(f',"{title}":{{', opening)]
        )
        is_first = changes(self.users)
        lead = changes(self.users, self.types) * (1 + self.types + is_first * len(self.quoted_types))
        # Few entries differ, so each is written once and then copied.
        (sums, amounts), is_last = encode(pa.array(self.sums)), np.roll(is_first, -1)
        shape = len(leads), len(self.quoted_names), len(amounts), 2
        codes, distinct = encode(pa.array(np.ravel_multi_index((lead, self.names, sums, is_last), shape)))
        lead, names, sums, closing = np.unravel_index(distinct.to_numpy(), shape)
        is_float = self.sums.dtype == np.float64
        amounts = pa.array(map(repr, amounts.to_pylist())) if is_float else amounts.cast(pa.string())
        closings = pa.array(["", "}}" if is_typed else "}"]).take(closing)
        entries = _joined(leads.take(lead), self.quoted_names.take(names), ":", amounts.take(sums), closings)
        return _end_to_end(entries.take(codes), offsets_of(np.bincount(self.users, minlength=user_count)))

    def keys(self) -> pa.DictionaryArray:
        pairs = pa.array(self.types * np.int64(len(self.quoted_names)) + self.names).dictionary_encode()
        types, names = np.divmod(pairs.dictionary.to_numpy(), len(self.quoted_names))
        keys = _joined("[", self.quoted_types.take(types), ",", self.quoted_names.take(names), "]")
        return pa.DictionaryArray.from_arrays(pairs.indices, keys, safe=False)


def without_duplicates(rows: pa.Table) -> pa.Table:
    if rows["id"].null_count == len(rows):
        return rows
    # Duplicates may differ in what is no part of their identity: the choice must not follow arrival.
    attributes = (-alphabetical(rows[ATTRIBUTE + name]) for name in attribute_names(rows))
    rows = rows.take(sort_order(alphabetical(rows["category"]), alphabetical(rows["value"]), *attributes))
    identity = [encode(rows[name])[0] for name in ("user", "type", "item")]
    return rows.filter(first_of_each_id(encode(rows["id"])[0], *identity, times_of(rows)))


def _attributes(rows: pa.Table, users: Ints) -> _Section | None:
    """Each is named "name=value"."""
    if not (names := attribute_names(rows)):
        return None
    columns = {name: encode(rows[ATTRIBUTE + name]) for name in sorted(names, key=lambda name: f"{name}=")}
    pairs = [_joined(f"{name}=", values) for name, (_, values) in columns.items()]
    firsts = offsets_of(np.array(list(map(len, pairs))))
    pairs = pa.concat_arrays(pairs)
    by_name = pc.sort_indices(pairs).to_numpy()
    ranks = np.argsort(by_name)

    # A tally has a user's rows with equal attributes side by side, so most users fold into one.
    runs = np.flatnonzero(changes(users, *(codes for codes, _ in columns.values())))
    counts, by_user = np.add.reduceat(whole(rows["count"]).to_numpy(), runs), sort_order(users[runs])
    codes = np.column_stack([codes[runs[by_user]] for codes, _ in columns.values()])
    run, column = np.nonzero(codes != ABSENT)
    if not len(run):
        return None
    keys = users[runs[by_user]][run] * len(pairs) + ranks[codes[run, column] + firsts[column]]
    order = np.argsort(keys, kind="stable")  # quick, since only the entries of users with several runs move
    opens = np.flatnonzero(changes(keys[order]))
    users, codes = np.divmod(keys[order[opens]], len(pairs))
    sums = np.add.reduceat(counts[by_user][run[order]], opens)
    return _Section(users, np.zeros_like(users), _NO_NAME, codes, _quoted(pairs.take(by_name)), sums)


def _sums(rows: pa.Table, users: Ints, name: str, amount: str, *, having: str) -> _Section | None:
    """The sums of one column by user, type and another column, over the rows `having` a third."""
    if rows[having].null_count == len(rows):
        return None
    if rows[having].null_count:
        rows, users = rows.filter(rows[having].is_valid()), users[mask_of(rows[having].is_valid())]
    numbers, firsts = group(users, alphabetical(rows["type"]), alphabetical(rows[name]))
    amounts = whole(rows[amount]).to_numpy()
    sums = _exact_sums(numbers, amounts) if amount == "value" else sum_by(numbers, amounts, len(firsts))
    (types, type_names), (codes, names) = encode(rows["type"]), encode(rows[name])
    quoted = pa.concat_arrays([_NO_NAME, _quoted(names)])
    return _Section(users[firsts], types[firsts], _quoted(type_names), codes[firsts] + 1, quoted, sums)


def _exact_sums(groups: Ints, values: NDArray[np.float64]) -> NDArray[Any]:
    """Sums that do not depend on the order of their terms."""
    sums = np.bincount(groups, values) + 0.0  # two terms have one sum, in either order
    sizes = np.bincount(groups)
    ends, terms = np.cumsum(sizes), values[sort_order(groups)]
    for each in np.flatnonzero(sizes > 2).tolist():
        sums[each] = math.fsum(terms[ends[each] - sizes[each] : ends[each]]) + 0.0
    return sums


def _quoted(names: pa.StringArray) -> pa.StringArray:
    escapes = pc.match_substring_regex(names, r'["\\\x00-\x1f]')
    quoted = _joined('"', names, '"')
    if not escapes.true_count:
        return quoted
    escaped = pa.array(map(to_json, names.filter(escapes).to_pylist()), pa.string())
    return pc.replace_with_mask(quoted, escapes, escaped)


def _joined(*pieces: pa.Array | str) -> pa.StringArray:
    return pc.binary_join_element_wise(*pieces, "")


def _end_to_end(texts: pa.StringArray, offsets: Ints) -> pa.StringArray:
    """The texts between each two offsets as one, in the same memory. They are no slice, and none is null."""
    _, starts, letters = texts.buffers()
    bounds = np.frombuffer(starts, np.int32, len(texts) + 1).take(offsets)
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(bounds), letters)
