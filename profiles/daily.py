"""One day's events as daily profiles. The JSON is assembled on whole arrays, not user by user."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.attributes import ATTRIBUTE, attribute_names
from clickstream.blocks import (
    Ints,
    alphabetical,
    changes,
    encode,
    from_codes,
    group,
    lists,
    mask_of,
    sort_order,
    sum_by,
    times_of,
    whole,
)
from clickstream.sessions.ordering import first_of_each_id
from profiles.codec import to_json


def tally(events: pa.Table) -> pa.Table:
    """Fold the events of one day that a profile cannot tell apart into one row with a `count`.

    A crawler's million views then cross the shuffle as a few rows. Events with an id stay apart,
    since their duplicates may be in another block.
    """
    names = ["user", *(ATTRIBUTE + name for name in attribute_names(events)), "type", "item", "category"]
    events = events.select([*names, "value", "id", "time", "part"]).combine_chunks()
    unfolded = pc.or_(events["id"].is_valid(), events["value"].is_valid()).to_numpy()
    numbers, firsts = group(*(encode(events[name])[0] for name in names), np.cumsum(unfolded) * unfolded)
    return events.take(firsts).append_column("count", pa.array(np.bincount(numbers, minlength=len(firsts))))


def daily_profiles(day: str, tallies: pa.Table) -> list[bytes]:
    """The sorted profile lines of the users in these tallies."""
    rows = without_duplicates(tallies.combine_chunks())
    _, users = encode(rows["user"])
    counts = _section("counts", rows, "item", len(users))
    categories = _section("categories", rows.filter(rows["category"].is_valid()), "category", len(users))
    values = _section("values", rows.filter(rows["value"].is_valid()), "item", len(users))
    attributes = _attributes(rows, len(users))
    # A user with no counts gets null, and no line.
    lines = _joined(
        '{"user":', _quoted(users), f',"days":[{{"day":"{day}"',
        attributes.fill_null(""), categories.fill_null(""), counts, values.fill_null(""), "}]}",
    )  # fmt: skip
    return sorted(lines.drop_null().cast(pa.binary()).to_pylist())


def without_duplicates(rows: pa.Table) -> pa.Table:
    if rows["id"].null_count == len(rows):
        return rows
    # Duplicates may differ in what is no part of their identity: the choice must not follow arrival.
    attributes = (-alphabetical(rows[ATTRIBUTE + name]) for name in attribute_names(rows))
    rows = rows.take(sort_order(alphabetical(rows["category"]), alphabetical(rows["value"]), *attributes))
    identity = [encode(rows[name])[0] for name in ("user", "type", "item")]
    return rows.filter(first_of_each_id(encode(rows["id"])[0], *identity, times_of(rows)))


def _attributes(rows: pa.Table, user_count: int) -> pa.StringArray:
    """`,"attributes":{"name=value":count,...}` for each entry of the user dictionary, or null.

    With an object for each name, the models would take half as long again to read the profiles.
    """
    if not (names := attribute_names(rows)):
        return pa.nulls(user_count, pa.string())
    users, columns = encode(rows["user"])[0], [encode(rows[ATTRIBUTE + name]) for name in names]
    # A tally has a user's rows with equal attributes side by side, so most users fold into one.
    runs = np.flatnonzero(changes(users, *(codes for codes, _ in columns)))
    counts = np.add.reduceat(whole(rows["count"]).to_numpy(), runs)
    pairs = pa.chunked_array(
        from_codes(_joined(f"{name}=", values), codes[runs].astype(np.int32))
        for name, (codes, values) in zip(names, columns, strict=True)
    ).combine_chunks()
    known = np.flatnonzero(mask_of(pairs.is_valid()))
    pairs, users, counts = pairs.take(known), users[runs][known % len(runs)], counts[known % len(runs)]

    numbers, firsts = group(users, alphabetical(pairs))
    sums = pa.array(sum_by(numbers, counts, len(firsts))).cast(pa.string())
    lead = pc.if_else(changes(users[firsts]), ',"attributes":{', ",")
    entries = _joined(lead, _quoted(pairs.dictionary).take(pairs.indices.take(firsts)), ":", sums)
    return _by_user(entries, users[firsts], "}", user_count)


def _section(title: str, rows: pa.Table, key: str, user_count: int) -> pa.StringArray:
    """`,"title":{"type":{"key":sum,...},...}` for each entry of the user dictionary, or null."""
    if len(rows) == 0:
        return pa.nulls(user_count, pa.string())
    users, _ = encode(rows["user"])
    numbers, firsts = group(users, alphabetical(rows["type"]), alphabetical(rows[key]))
    if title == "values":
        sums = _exact_sums(numbers, whole(rows["value"]).to_numpy())
    else:
        sums = pa.array(sum_by(numbers, whole(rows["count"]).to_numpy(), len(firsts))).cast(pa.string())

    (types, type_names), (keys, key_names) = encode(rows["type"]), encode(rows[key])
    users, types, keys = users[firsts], types[firsts], keys[firsts]
    new_user, new_type = changes(users), changes(users, types)
    opening = _joined(_quoted(type_names), ":{")
    leads = pa.concat_arrays([pa.array([","]), _joined("},", opening), _joined(f',"{title}":{{', opening)])
    lead = leads.take(np.where(new_type, 1 + types + new_user * len(type_names), 0))
    name = pa.concat_arrays([pa.array(['""']), _quoted(key_names)]).take(keys + 1)
    return _by_user(_joined(lead, name, ":", sums), users, "}}", user_count)


def _by_user(entries: pa.StringArray, users: Ints, closing: str, user_count: int) -> pa.StringArray:
    """Each user's entries end to end and closed, or null. `users` ascend."""
    firsts = np.flatnonzero(changes(users))
    position = np.full(user_count, -1)
    position[users[firsts]] = np.arange(len(firsts))
    texts = pc.binary_join(lists(np.append(firsts, len(users)), entries), "")
    return _joined(texts, closing).take(pa.array(position, mask=position < 0))


def _exact_sums(groups: Ints, values: np.typing.NDArray[np.float64]) -> pa.StringArray:
    """Sums that do not depend on the order of their terms."""
    order = sort_order(groups)
    starts = np.flatnonzero(changes(groups[order]))[1:]
    return pa.array([repr(math.fsum(terms) + 0.0) for terms in np.split(values[order], starts)])


def _quoted(names: pa.StringArray) -> pa.StringArray:
    escapes = pc.match_substring_regex(names, r'["\\\x00-\x1f]')
    escaped = pa.array(map(to_json, names.filter(escapes).to_pylist()), pa.string())
    return pc.replace_with_mask(_joined('"', names, '"'), escapes, escaped)


def _joined(*pieces: pa.Array | str) -> pa.StringArray:
    return pc.binary_join_element_wise(*pieces, "")
