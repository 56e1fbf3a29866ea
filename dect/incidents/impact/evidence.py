"""One day's answers to some questions, summed by column and by cell: a combination of attribute values.

It names no user, and has a bounded number of rows for each question.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.actions import Action
from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import NAME, Ints, Mask, compact, encode, group, mask_of, names_at
from clickstream.sessions.session import Sessions
from clickstream.slices import Split
from clickstream.time.calendar import Batches
from dect.grid import Floats
from dect.incidents.counting import Audience, groups
from dect.incidents.finding import Question
from dect.incidents.history import column_numbers
from dect.incidents.impact.answers import Answers, Asker

HANDFUL = 10  # users
_FEWEST_DOINGS = 3  # in a day, for a user to be among those
_MOST_VALUES = 20  # of an attribute
_MOST_ROWS = 30_000  # for a question. Beyond that, ever more of the rarest values become `OTHER`
_FIRST_CUT = 0.002  # of the day's sessions, which a value then needs; it doubles until the rows fit

COUNTS = (
    "sessions",  # that are concerned
    "trials",
    "hits",
    "amount",
    "whole",
    "doing",
    "few",  # the part of `doing` that is by the day's handful of busiest users
    "conversions",  # of the goal that prices incidents
    "hit_conversions",  # those in sessions with a hit
    "value",
    "squares",  # of each conversion's value
)
# A row with a `link` is for the whole day. It has the `sessions` and `hits` with that other question's event.
SCHEMA = pa.schema(
    {"question": NAME, "link": NAME, "column": pa.int64(), **dict.fromkeys(COUNTS, pa.float64())}
)


def gather(
    parts: Callable[[], Iterable[Sessions]],
    questions: Sequence[Question],
    batches: Batches,
    goal: Action | None,
    exits: bool,
) -> pa.Table:
    """`parts` gives the day's sessions in one piece or more, with no user in two. It is read twice."""
    audience, busiest = Audience(), {question: Busiest() for question in questions}
    for sessions in parts():
        audience.add(sessions)
        asker = Asker(sessions, exits)
        for question, users in busiest.items():
            users.add(sessions, asker.ask(question))

    splits, last = audience.splits(_MOST_VALUES), 0
    sums: dict[Question, list[tuple[Ints, Floats]]] = defaultdict(list)
    linked = [question for question in questions if question.measure == "reach"]
    links = np.zeros((len(questions), len(linked), 2))
    for sessions in parts():
        asker, column = Asker(sessions, exits), column_numbers(batches, sessions.start)
        places, last = (
            np.stack([column, *(groups(sessions, split) for split in splits)]),
            max(last, column[-1]),
        )
        events, worth = sessions.reached(goal) if goal else np.zeros((2, len(sessions)))
        having = np.array([asker.ask(each).hits > 0 for each in linked], np.bool_).reshape(-1, len(sessions))
        for number, question in enumerate(questions):
            answers = asker.ask(question)
            few, hit = answers.doing * busiest[question].own(sessions), answers.hits > 0
            counts = [*answers, few, events > 0, (events > 0) & hit, worth, worth**2]
            rows = np.flatnonzero(answers.concerned)
            chosen = np.stack([each[rows] for each in counts], dtype=np.float64)
            sums[question] = [_summed([*sums[question], (places[:, rows], chosen)])]
            links[number] += np.stack(
                [having[:, each].sum(axis=1) for each in (answers.concerned, hit)], axis=1
            )

    tables = [_cell_table(question, *each, splits, audience) for question, (each,) in sums.items()]
    link_rows = [
        {"question": question.key, "link": other.key, "column": last, "sessions": concerned, "hits": hits}
        for question, own in zip(questions, links.tolist(), strict=True)
        for other, (concerned, hits) in zip(linked, own, strict=True)
    ]
    tables.append(pa.Table.from_pylist(link_rows, SCHEMA))
    return compact(pa.concat_tables(tables, promote_options="default").combine_chunks())


def about(question: Question, days: Iterable[pa.Table]) -> pa.Table:
    """The rows of one question."""
    tables = (day.filter(pc.equal(day["question"], question.key)) for day in days)
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


class Busiest:
    """The handful of users who did most of something."""

    def __init__(self) -> None:
        self._ranked: list[tuple[int, str]] = []

    def add(self, sessions: Sessions, answers: Answers) -> None:
        if sessions.users is None:
            return
        codes, names = encode(sessions.users)
        totals = np.bincount(codes + 1, answers.doing, len(names) + 1)[1:]
        busy = np.flatnonzero(totals >= np.sort(totals)[-HANDFUL:].min(initial=np.inf).clip(_FEWEST_DOINGS))
        found = zip((-totals[busy]).tolist(), names.take(busy).to_pylist(), strict=True)
        self._ranked = sorted([*self._ranked, *found])[:HANDFUL]

    def own(self, sessions: Sessions) -> Mask:
        if sessions.users is None or not self._ranked:
            return np.zeros(len(sessions), np.bool_)
        return mask_of(pc.is_in(sessions.users, pa.array([name for _, name in self._ranked])))


def _summed(parts: Sequence[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    """Places and counts, both with a column for each row, so that each place is there once."""
    places, counts = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    numbers, firsts = group(*places)
    return places[:, firsts], np.stack([np.bincount(numbers, each, len(firsts)) for each in counts])


def _cell_table(
    question: Question, places: Ints, counts: Floats, splits: Sequence[Split], audience: Audience
) -> pa.Table:
    least = _FIRST_CUT * audience.size
    while places.shape[1] > _MOST_ROWS and least < 2 * audience.size:
        places, counts = _summed(
            [
                (
                    np.stack(
                        [places[0], *_coarser(places[1:], splits, audience.splits(_MOST_VALUES, least))]
                    ),
                    counts,
                )
            ]
        )
        least *= 2
    size = places.shape[1]
    keys = names_at(pa.array([question.key]), np.zeros(size, np.int64)), pa.nulls(size, NAME)
    # Sums of money differ in their last digits with the pieces into which a day was cut.
    table = pa.table([*keys, places[0], *counts.round(4)], schema=SCHEMA)
    for split, numbers in zip(splits, places[1:], strict=True):
        table = table.append_column(
            ATTRIBUTE + split.name, names_at(pa.array(split.values, pa.string()), numbers)
        )
    return table


def _coarser(numbers: Ints, splits: Sequence[Split], fewer: Sequence[Split]) -> Iterator[Ints]:
    for own, split, coarse in zip(numbers, splits, fewer, strict=True):
        kept = np.array([value in coarse.values for value in split.values])
        yield np.where(kept[own], own, len(split.values) - 1)
