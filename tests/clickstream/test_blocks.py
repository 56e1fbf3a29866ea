import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from clickstream.blocks import combined, compact, deal_out, group, sort_order, split_by

numbers = st.sampled_from([0, 1, 2, -5, 2**31, 2**40, 2**57, -(2**61), 2**61])
tables = st.integers(1, 5).flatmap(
    lambda width: st.lists(st.tuples(*[numbers] * width), min_size=1, max_size=40)
)


@given(st.lists(st.tuples(st.integers(-1, 2), *[st.sampled_from([-1, 0, 255, 2**31 - 2])] * 3), max_size=40))
def test_rows_get_one_code_each_however_wide_their_own(rows):
    codes = combined(*np.array(rows, np.int32).reshape(-1, 4).T).tolist()
    assert len(set(codes)) == len(set(rows)) == len(set(zip(codes, rows, strict=True)))


@given(st.lists(st.tuples(*[st.sampled_from([-1, 0, 14, 254, 255, 65534])] * 2), min_size=1, max_size=6))
def test_narrow_rows_sort_as_tuples_do_up_to_the_last_bit(rows):
    assert sort_order(*np.array(rows).T).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(tables)
def test_rows_sort_and_group_as_tuples_do_however_wide_the_numbers(rows):
    columns = np.array(rows).T
    assert sort_order(*columns).tolist() == sorted(range(len(rows)), key=rows.__getitem__)
    numbered, firsts = group(*columns)
    distinct = sorted(set(rows))
    assert numbered.tolist() == [distinct.index(row) for row in rows]
    assert firsts.tolist() == [rows.index(row) for row in distinct]


def test_a_split_takes_no_other_rows_names_along():
    chunks = [pa.array(names, pa.string()).dictionary_encode() for names in (["a", "b"], [None, "c", "a"])]
    parts = dict(split_by(pa.table({"name": pa.chunked_array(chunks)}), np.array([1, 0, 1, 0, 1])))
    assert parts[0]["name"].to_pylist() == parts[0]["name"].chunk(0).dictionary.to_pylist() == ["b", "c"]
    assert parts[1]["name"].to_pylist() == ["a", None, "a"]
    assert parts[1]["name"].chunk(0).dictionary.to_pylist() == ["a"]


@given(st.lists(st.sampled_from([None, 0, 1, 2]), min_size=1, max_size=4), st.sampled_from([None, 0, 1, 2]))
def test_a_long_column_keeps_just_its_own_names_wherever_they_come(first, last):
    names = pa.DictionaryArray.from_arrays(pa.array([*first * 400, last], pa.int32()), ["a", "b", "c"])
    (kept,) = compact(pa.table({"name": names}))["name"].chunks
    assert kept.to_pylist() == names.to_pylist()
    assert kept.dictionary.to_pylist() == sorted(set(names.to_pylist()) - {None})


def test_dealing_out_leaves_behind_only_names_that_would_weigh():
    columns = {"device": ["phone", "desk"] * 100, "user": list(map(str, range(200)))}
    table = pa.table({name: pa.array(values).dictionary_encode() for name, values in columns.items()})
    for key, rows in deal_out(table, np.arange(200) % 2):
        assert rows.to_pydict() == {name: values[key::2] for name, values in columns.items()}
        assert [len(column.chunk(0).dictionary) for column in rows.columns] == [2, 100]


def test_dealing_out_also_looks_inside_a_dictionary_of_rows():
    cards = pa.table({"card": pa.array([*map(str, range(199)), None]).dictionary_encode()}).to_struct_array()
    table = pa.table({"visitor": pa.DictionaryArray.from_arrays(np.arange(400) // 2, cards.chunk(0))})
    for key, rows in deal_out(table, np.arange(400) // 200):
        assert rows.to_pylist() == table.slice(200 * key, 200).to_pylist()
        assert len(rows["visitor"].chunk(0).dictionary.field("card").dictionary) == 100 - key
