"""Vectorised operations on columns. Text is dictionary-encoded: integer `codes` into distinct `names`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Ints = NDArray[np.integer[Any]]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]

NAME = pa.dictionary(pa.int32(), pa.string())
ABSENT = -1  # the code of a null
_ROWS_PER_NAME = 32
_SAMPLED_PER_NAME = 100


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column as one array, with one dictionary if it has any."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def encode(column: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.StringArray]:
    """A code for each value, and the distinct names that the codes point to."""
    array = whole(column)
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    return filled(array.indices, ABSENT), array.dictionary


def filled(numbers: pa.Array, instead: int) -> Ints:
    """Arrow's integers as a numpy array, with `instead` in place of null."""
    values: Ints = (numbers.fill_null(instead) if numbers.null_count else numbers).to_numpy()
    return values


def codes_of(names: pa.DictionaryArray) -> NDArray[np.int32]:
    return np.asarray(encode(names)[0], np.int32)


def encoded(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    names = whole(column) if column.type == NAME else whole(column).dictionary_encode()
    return names if names.type == NAME else names.cast(NAME)


def indexed_by(names: pa.DictionaryArray, index_type: pa.DataType) -> pa.DictionaryArray:
    """Change the integer type of the codes, which must fit. Casting the array would validate every name."""
    indices = names.indices.cast(index_type, safe=False)
    return pa.DictionaryArray.from_arrays(indices, names.dictionary, safe=False)


def plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def from_codes(names: pa.Array, codes: NDArray[np.int32]) -> pa.DictionaryArray:
    """The inverse of `encode`."""
    absent = codes == ABSENT
    indices = pa.array(np.maximum(codes, 0), mask=absent) if absent.any() else pa.array(codes)
    return pa.DictionaryArray.from_arrays(indices, names, safe=False)


def decode(codes: Ints, names: pa.StringArray) -> pa.DictionaryArray:
    """`from_codes` without the unused names, so that the text of a deleted row is not stored."""
    positions = codes.astype(np.intp, copy=False)
    used = np.zeros(len(names) + 1, np.bool_)
    used[positions] = True
    kept = np.flatnonzero(used[:-1])
    if len(kept) == len(names):
        return from_codes(names, codes.astype(np.int32))
    new_codes = np.empty(len(used), np.int32)
    new_codes[kept], new_codes[ABSENT] = np.arange(len(kept)), ABSENT
    return from_codes(names.take(kept), new_codes.take(positions))


def names_at(values: pa.Array, codes: Ints) -> pa.DictionaryArray:
    """`decode`, for values that may be null or repeated."""
    new_codes, names = encode(values)
    return decode(np.append(new_codes, np.int64(ABSENT)).take(codes), names)


def mask_of(flags: pa.Array | pa.ChunkedArray) -> Mask:
    """Arrow's booleans for numpy, with null as false."""
    mask: Mask = whole(flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)
    return mask


def per_value(names: pa.DictionaryArray, flags: pa.Array) -> Mask:
    """Spread a flag for each distinct value over the rows. An absent value gets false."""
    if not flags.true_count:
        return np.zeros(len(names), bool)
    return np.append(mask_of(flags), False).take(codes_of(names))


def without(texts: pa.Array, words: pa.Array) -> pa.Array:
    """`texts`, with null in place of any of `words`."""
    values = texts.dictionary if pa.types.is_dictionary(texts.type) else texts
    listed = pc.is_in(values, words)
    if not listed.true_count:
        return texts
    values = pc.if_else(listed, None, values)
    return names_at(values, codes_of(texts)) if pa.types.is_dictionary(texts.type) else values


def only(names: pa.DictionaryArray, rows: Mask) -> pa.DictionaryArray:
    """`names`, with null in the other rows."""
    return names if rows.all() else from_codes(names.dictionary, np.where(rows, codes_of(names), ABSENT))


def compact(table: pa.Table) -> pa.Table:
    """The table without the dictionary entries that none of its rows use."""
    return pa.Table.from_arrays(list(map(_compact_column, table.columns)), schema=table.schema)


def _compact_column(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), column.type)
    codes, names = encode(column := whole(column))
    # Shortcut: with few names, the first rows usually show that every name is in use.
    sample = codes[: _SAMPLED_PER_NAME * len(names)]
    if len(sample) < len(codes) and np.bincount(sample - ABSENT, minlength=len(names) + 1)[1:].all():
        return column
    return decode(codes, names)


def unify(name_lists: Sequence[pa.StringArray]) -> tuple[list[Ints], pa.StringArray]:
    """One list of distinct names, and for each given list where its names went."""
    codes, names = encode(pa.concat_arrays(name_lists))
    return np.split(codes, np.cumsum([len(each) for each in name_lists[:-1]], dtype=np.int64)), names


def places_among(names: pa.StringArray, others: pa.StringArray) -> Ints:
    """Each name's index in `others`, or ABSENT. Neither has duplicates, so the shorter is hashed."""
    if len(names) >= len(others):
        return filled(pc.index_in(names, others), ABSENT)
    places = np.full(len(names) + 1, ABSENT)
    places[filled(pc.index_in(others, names), ABSENT)] = np.arange(len(others))
    return places[:-1]


def alphabetical(column: pa.Array | pa.ChunkedArray) -> Ints:
    """Codes that sort as the values do, nulls first."""
    codes, names = encode(column)
    ranks = np.append(pc.rank(names).to_numpy().astype(np.int64), 0)
    return ranks[codes]


def hash_names(names: pa.StringArray) -> Hashes:
    """Hashes that are the same on every machine. For partitioning only: two names may collide."""
    return np.fromiter(map(xxh3_64_intdigest, names.cast(pa.binary()).to_pylist()), np.uint64, len(names))


def mix(hashes: Hashes) -> Hashes:
    """Spread every input bit over the whole word, with SplitMix64's constants. Zero stays zero."""
    hashes = (hashes ^ (hashes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ (hashes >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return hashes ^ (hashes >> np.uint64(31))


def sort_order(*columns: Ints) -> Ints:
    """The stable order of rows by these columns, the first most significant.

    It equals `np.lexsort` and is several times as fast: as many columns as fit are packed into one
    word above the row number, and numpy sorts plain words with vector instructions. Keys of up to 16
    bits it sorts faster still, by counting.

    >>> sort_order(np.array([1, 0, 1]), np.array([5, 9, 2])).tolist()
    [1, 2, 0]
    """
    rows = len(columns[0])
    if rows == 0:
        return np.arange(0)
    row_bits = (rows - 1).bit_length()
    while len(columns) > 1 and (columns[-1][1:] >= columns[-1][:-1]).all():
        columns = columns[:-1]  # the sort is stable, so it keeps that order
    lows = [int(column.min()) for column in columns]
    widths = [(int(column.max()) - low).bit_length() for column, low in zip(columns, lows, strict=True)]
    if max(widths) + row_bits > 63:
        parts = (
            (column >> 32, column & 0xFFFFFFFF) if width > 32 else (column,)
            for column, width in zip(columns, widths, strict=True)
        )
        return sort_order(*chain.from_iterable(parts))
    if sum(widths) <= 16:
        keys = np.zeros(rows, np.min_scalar_type((1 << sum(widths)) - 1))
        for column, low, width in zip(columns, lows, widths, strict=True):
            if width:
                keys <<= width
                keys |= np.subtract(column, low, dtype=np.int64).astype(keys.dtype)
        return np.argsort(keys, kind="stable")

    order: Ints | None = None
    waiting = list(zip(columns, lows, widths, strict=True))
    while waiting:
        words, used = np.arange(rows), row_bits
        while waiting and used + waiting[-1][2] <= 63:
            column, low, width = waiting.pop()
            if width:
                digits = np.subtract(column if order is None else column[order], low, dtype=np.int64)
                digits <<= used
                words |= digits
                used += width
        words.sort()
        words &= (1 << row_bits) - 1
        order = words if order is None else order[words]
    assert order is not None
    return order


def changes(*columns: Ints) -> Mask:
    """Which rows differ from the row before. The first does."""
    changed = np.zeros(len(columns[0]), np.bool_)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def group(*columns: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows in sorted order: each row's number, and the first row with each number."""
    order = sort_order(*columns)
    opens = changes(*(column[order] for column in columns))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(opens) - 1
    return numbers, order[opens]


def combined(first: Ints, *others: Ints) -> Ints:
    """One small code for each distinct row of these codes, found sooner than by `group`.

    >>> combined(np.array([7, 0, 7, 7]), np.array([1, 1, ABSENT, 1])).tolist()
    [8, 1, 9, 8]
    """
    if not others:
        return first
    bases = [int(codes.max(initial=0)) + 1 - ABSENT for codes in others]
    words: Ints = np.zeros(len(first), np.int32 if prod(bases) < 1 << 31 else np.int64)
    size = 1
    for codes, base in zip(others, bases, strict=True):
        if size * base >= 1 << 63:
            words, size = encode(pa.array(words))[0].astype(np.int64), len(words)
        words *= base
        words += codes
        size *= base
    # The first column usually determines the others, so only the exceptions need a new code.
    codes, size = first.astype(np.int64) - ABSENT, int(first.max(initial=0)) + 1 - ABSENT
    usual = np.zeros(size, words.dtype)
    usual[codes] = words
    odd = np.flatnonzero(usual.take(codes) != words)
    codes[odd] = size + group(codes[odd], encode(pa.array(words[odd]))[0])[0]
    return codes


def sum_by(groups: Ints, values: Ints, size: int) -> Ints:
    totals = np.zeros(size, np.int64)
    np.add.at(totals, groups, values.astype(np.int64, copy=False))
    return totals


def offsets_of(lengths: Ints) -> Ints:
    """Where each of some consecutive lists begins, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges from each start, laid end to end.

    >>> spans(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    offsets = offsets_of(lengths)
    positions: Ints = np.repeat(starts - offsets[:-1], lengths)
    positions += np.arange(offsets[-1])
    return positions


def lists(offsets: Ints, values: pa.Array | Ints) -> pa.ListArray:
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


def unlist(column: pa.Array | pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """The length of each list, and all their values."""
    array = whole(column)
    return np.diff(array.offsets.to_numpy()), array.flatten()


def rows_by(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, ascending, with the rows that have it."""
    order = sort_order(keys)
    starts = np.flatnonzero(changes(keys[order]))
    for rows in np.split(order, starts)[1:]:
        yield int(keys[rows[0]]), rows


def split_by(table: pa.Table, keys: Ints) -> Iterator[tuple[int, pa.Table]]:
    """Each distinct key, ascending, with its rows as a compact table."""
    return ((key, compact(rows)) for key, rows in _split(table, keys))


def deal_out(table: pa.Table, keys: Ints) -> Iterator[tuple[int, pa.Table]]:
    """`split_by` for the shuffle, where a few unused names cost less to send than to find."""
    for key, rows in _split(table, keys):
        columns = [_compact_if_worthwhile(whole(column)) for column in rows.columns]
        yield key, pa.Table.from_arrays(columns, schema=rows.schema)


def _compact_if_worthwhile(column: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(column.type) or len(column.dictionary) * _ROWS_PER_NAME <= len(column):
        return column
    column = _compact_column(column)
    if not pa.types.is_struct((values := column.dictionary).type):
        return column
    values = pa.StructArray.from_arrays(
        list(map(_compact_if_worthwhile, values.flatten())), fields=list(values.type)
    )
    return pa.DictionaryArray.from_arrays(column.indices, values, safe=False)


def _split(table: pa.Table, keys: Ints) -> Iterator[tuple[int, pa.Table]]:
    table = table.combine_chunks()
    return ((key, table if len(rows) == len(table) else table.take(rows)) for key, rows in rows_by(keys))


def times_of(table: pa.Table, column: str = "time") -> Ints:
    """A timestamp column as microseconds since the epoch."""
    times: Ints = whole(table[column]).cast(pa.int64()).to_numpy()
    return times
