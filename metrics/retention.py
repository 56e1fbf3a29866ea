"""Cohorts: the people who first did something in a period, and how many of them came back in each since."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, Mask, alphabetical, changes, encode, group, mask_of, sort_order, whole
from clickstream.slices import Split
from clickstream.time.coverage import Coverage
from clickstream.time.lengths import NEVER
from metrics.histories import settled
from metrics.periods import By, Period
from metrics.sums import PERIOD, summed

KEYS = ("split", "cohort", PERIOD)  # of the sums. Both periods are numbered from the data's first

_NEW = -2  # the `counted` period of a person who has not yet been added to a cohort


def footnotes(by: By) -> tuple[str, str]:
    """For a cell that has `missing_days`, and for a cohort that is `left_censored`."""
    return (
        "* Some of its days are missing or not whole.",
        f"† The {by} before is not all in the data that was read, so many of these may not be new.",
    )


def moments(
    persons: pa.DictionaryArray,
    periods: Ints,
    entered: Ints,
    returned: Ints,
    chosen: Mask,
    values: pa.DictionaryArray,
) -> pa.Table:
    """Sessions or events, for `cohort_sums`.

    Each has the time at which it `entered` a cohort, or NEVER, and at which it `returned`, or -NEVER.
    A person's earliest entry gives their value of the split, and decides whether they are `chosen`.
    """
    columns = {"user": persons, PERIOD: periods.astype(np.int32), "entered": entered, "returned": returned}
    counted = np.full(len(persons), _NEW, np.int32)
    return pa.table(columns | {"chosen": chosen, "split": values, "counted": counted})


def cohort_sums(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The `users` who entered in each period, and those who `returned`. It holds one row for each person."""
    return settled(tables, _settle)


def _settle(rows: pa.Table, is_last: bool) -> tuple[pa.Table, pa.Table]:
    (users, names), chosen = encode(rows["user"]), mask_of(rows["chosen"])
    periods, entered, returned, counted = (
        whole(rows[name]).to_numpy() for name in (PERIOD, "entered", "returned", "counted")
    )
    entries = np.flatnonzero(entered < NEVER)
    ties = (1 * ~chosen[entries], alphabetical(rows["split"])[entries])
    entries = entries[sort_order(users[entries], entered[entries], *ties)]
    entries = entries[changes(users[entries])]
    entry_of = np.full(len(names), -1)
    entry_of[users[entries]] = entries

    own = entry_of[users]
    back = np.flatnonzero((own >= 0) & chosen[own] & (returned >= entered[own]) & (periods > counted[own]))
    back = back[group(users[back], periods[back])[1]]
    new = entries[(counted[entries] == _NEW) & chosen[entries]]
    both, is_new = np.concatenate([new, back]), np.arange(len(new) + len(back)) < len(new)
    keys = {"split": rows["split"].take(own[both]), "cohort": periods[own[both]], PERIOD: periods[both]}
    sums = summed(pa.table(keys | {"users": is_new, "returned": ~is_new}), KEYS)

    counted = np.maximum(counted, _NEW + 1)
    np.maximum.at(counted, own[back], periods[back])
    return sums, rows.drop_columns("counted").append_column("counted", [counted]).take(entries)


def cohort_table(sums: pa.Table, split: Split, periods: Sequence[Period], data: Coverage) -> pa.Table:
    """A row for each value of the split, each cohort, and each of the `periods` from its own on.

    A period with no whole day is left out, since nobody can be seen to return in it.
    """
    groups = split.groups(whole(sums["split"]))
    cohorts, laters, users, returned = (
        whole(sums[name]).to_numpy() for name in ("cohort", PERIOD, "users", "returned")
    )
    numbers, firsts = group(groups, cohorts)
    sizes, counts = np.zeros(len(firsts), np.int64), np.zeros((len(firsts), len(periods)), np.int64)
    np.add.at(sizes, numbers, users)
    np.add.at(counts, (numbers, laters), returned)

    missing = np.array([len(data.missing_days(each.days)) for each in periods], np.int64)
    has_data = missing < np.array([len(each.days) for each in periods], np.int64)
    rows, later = np.nonzero(has_data & (np.arange(len(periods)) >= cohorts[firsts, None]))
    cohort, first_days = cohorts[firsts][rows], np.array([each.first_day for each in periods], np.int32)
    return pa.table(
        {
            "split": pa.array(split.values, pa.string()).take(groups[firsts][rows]),
            "cohort": pa.array(first_days[cohort], pa.date32()),
            PERIOD: later - cohort,
            "users": sizes[rows],
            "returned": counts[rows, later],
            "rate": counts[rows, later] / sizes[rows],
            "missing_days": missing[later],
            # The data does not hold all of the period before, so its visitors look new too.
            "left_censored": (cohort == 0) | (first_days[cohort - 1] < data.days.start),
        }
    )
