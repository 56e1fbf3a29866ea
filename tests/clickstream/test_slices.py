import pyarrow as pa
import pytest

from clickstream import slices
from clickstream.blocks import NAME
from clickstream.errors import UsageError
from clickstream.slices import OTHER, Filter, Split, ranked, value_counts

TABLE = pa.table({"attribute:os": pa.array(["iOS", "a=b", None, "Web"], NAME)})


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (None, [0, 1, 2, 3]),
        ("os=a=b", [1]),
        (["os=iOS", "os=Web"], [0, 3]),
        (["os=iOS", "os="], [0, 2]),
        (["os!=iOS", "os!=Web"], [1, 2]),
        (["os!="], [0, 1, 3]),
        (["os=iOS", "os=Web", "os!=Web"], [0]),
        (["os=iOS", "plan=pro"], []),
        (["os=iOS", "plan!=pro"], [0]),
        ({"os": ["Web", None]}, [2, 3]),
        ({"os": "iOS", "plan": None}, [0]),
        ({"os": []}, []),
    ],
)
def test_conditions_choose_rows(where, rows):
    assert Filter(where).meeting(TABLE).nonzero()[0].tolist() == rows


@pytest.mark.parametrize("text", ["os", "=iOS", "!=iOS", ""])
def test_what_is_no_condition_is_refused(text):
    with pytest.raises(UsageError, match="NAME=VALUE"):
        Filter([text])


def test_a_split_has_twenty_values_and_the_rest():
    column = pa.array([OTHER] * 9 + [None] * 3 + ["z"] * 2 + [f"{n:02}" for n in range(30, 0, -1)], NAME)
    split = Split.of_counts("os", map(value_counts, [column[:10], column[10:]]))
    assert split.values == [None, "z", *(f"{n:02}" for n in range(1, 19)), OTHER]
    assert split.groups(pa.array([OTHER, None, "z", "18", "19"], NAME)).tolist() == [20, 0, 1, 19, 20]
    assert Split.of_counts("os", [value_counts(column[-20:])]).values[-1] == "20"


def test_the_commonest_of_endless_ids_are_found_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(slices, "_VALUES_HELD", 50)
    columns = (pa.array([*(f"{file}-{n}" for n in range(40)), "z", "z"], NAME) for file in range(200))
    ranking = ranked(map(value_counts, columns))["value"].to_pylist()
    assert (ranking[0], len(ranking) <= 100) == ("z", True)
