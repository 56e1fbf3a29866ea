"""Who is in which arm of a test, and what they did before and since."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import (
    Ints,
    Mask,
    alphabetical,
    changes,
    encode,
    filled,
    mask_of,
    plain,
    rows_by,
    times_of,
    whole,
)
from clickstream.time.calendar import Calendar
from clickstream.time.lengths import DAY, NEVER
from metrics.trials.arms import Arm
from metrics.trials.statistics import Floats

# A person's row. `seen` is their first event, `tagged` the first with an arm, and `entered` the first such in
# the test, whose `arm` is theirs.
PEOPLE = pa.schema(
    {
        "user": pa.string(),
        **dict.fromkeys(("seen", "tagged", "entered"), pa.int64()),
        "arm": pa.string(),
        "switched": pa.bool_(),
        "chosen": pa.bool_(),  # by the conditions
    }
)


def people_of(users: pa.Array, times: Ints, arms: pa.Array, start: int) -> tuple[pa.Table, Ints]:
    """The `PEOPLE` of some events, and the event at which each entered a test that began at `start`."""
    tagged = np.where(mask_of(arms.is_valid()), times, NEVER)
    entered = np.where(times >= start, tagged, NEVER)
    return _firsts(users, times, tagged, entered, arms, np.zeros(len(times), np.bool_))


def merged(tables: list[pa.Table]) -> pa.Table:
    """`PEOPLE` with each person once."""
    rows = pa.concat_tables(tables).combine_chunks()
    users, arms, switched = whole(rows["user"]), whole(rows["arm"]), mask_of(rows["switched"])
    seen, tagged, entered = (rows[name].to_numpy() for name in ("seen", "tagged", "entered"))
    people, firsts = _firsts(users, seen, tagged, entered, arms, switched)
    return with_chosen(people, mask_of(rows["chosen"])[firsts])


def with_chosen(people: pa.Table, chosen: Mask) -> pa.Table:
    return people.drop_columns("chosen").append_column("chosen", [chosen])


def _firsts(
    users: pa.Array, seen: Ints, tagged: Ints, entered: Ints, arms: pa.Array, switched: Mask
) -> tuple[pa.Table, Ints]:
    """Reduce to a row for each person, with the row at which they entered.

    In a tie, the first arm by name wins.
    """
    codes, ranks = encode(users)[0], alphabetical(arms)
    order = np.lexsort((ranks, entered, codes))
    opens = changes(codes[order])
    starts, firsts = np.flatnonzero(opens), order[opens]
    differs = (ranks[order] != ranks[firsts][np.cumsum(opens) - 1]) & (entered[order] < NEVER)
    columns = [
        plain(users.take(firsts)),
        *(np.minimum.reduceat(times[order], starts) for times in (seen, tagged)),
        entered[firsts],
        plain(arms.take(firsts)),
        np.logical_or.reduceat(differs | switched[order], starts),
        np.zeros(len(firsts), np.bool_),
    ]
    return pa.table(columns, schema=PEOPLE), firsts


def covariates(orders: Ints, spent: Floats, is_returning: Mask) -> list[Floats]:
    """Covariates from a person's earlier orders. Square roots keep a few heavy buyers from dominating."""
    return [is_returning * 1.0, np.sqrt(orders), np.sqrt(spent), spent]


def arms_of(people: pa.Table, orders: pa.Table, calendar: Calendar) -> Iterator[tuple[str, Arm, int]]:
    """Each arm of these `PEOPLE`, who have all entered, with how many of them switched.

    `orders` are those of `as_orders`. What is earlier lies before a person was ever tagged, since all that
    follows may be an effect of their arm.
    """
    size, owners = len(people), filled(pc.index_in(plain(whole(orders["person"])), whole(people["user"])), -1)
    orders, owners = orders.filter(owners >= 0), owners[owners >= 0]
    times, values = times_of(orders), orders["value"].fill_null(0).to_numpy()
    seen, tagged, entered = (people[name].to_numpy() for name in ("seen", "tagged", "entered"))
    before, since = np.flatnonzero(times < tagged[owners]), np.flatnonzero(times >= entered[owners])
    known = covariates(
        np.bincount(owners[before], minlength=size),
        np.bincount(owners[before], np.maximum(values[before], 0), size).astype(np.float64),
        seen < tagged - DAY,
    )

    by_value = since[np.lexsort((-values[since], owners[since]))]
    firsts, largest = by_value[changes(owners[by_value])], np.full(size, -1)
    largest[owners[firsts]] = firsts
    named = pa.table({"order": plain(whole(orders["order"])), "day": calendar.days(times)})
    outcomes = (
        named.take(pa.array(largest, mask=largest < 0))
        .append_column("converted", [largest >= 0])
        .append_column("value", [np.bincount(owners[since], values[since], size).astype(np.float64)])
    )
    (codes, names), switched = encode(people["arm"]), mask_of(people["switched"])
    for code, rows in rows_by(codes):
        arm = Arm.of(outcomes.take(rows), [each[rows] for each in known])
        yield names[code].as_py(), arm, int(switched[rows].sum())
