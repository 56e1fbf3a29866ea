import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from clickstream.blocks import encoded, lists
from storage.packing import pack, unpack

NUMBERS = st.integers(-(2**63), 2**63 - 1) | st.integers(490_000, 490_300)


@given(st.lists(st.tuples(NUMBERS, st.lists(NUMBERS, max_size=3), st.none() | st.text(max_size=2))))
def test_a_table_comes_back_as_it_was(rows):
    number, series, name = zip(*rows, strict=True) if rows else [()] * 3
    names = encoded(pa.array(name, pa.string()))
    table = pa.table(
        {
            "number": pa.array(number, pa.int64()),
            "series": pa.array(series, pa.list_(pa.int64())),
            "names": lists(range(len(rows) + 1), names),
        }
    )
    for some in table, table[1:]:
        assert unpack(pack(some)).equals(some)
    assert unpack(pack(table), ["names", "absent", "number"]).equals(table.select(["names", "number"]))


def test_more_names_than_two_bytes_hold():
    table = pa.table({"name": encoded(pa.array(map(str, range(40_000))))})
    assert unpack(pack(table)).equals(table)
