"""Arrow idioms for working on a column's distinct values instead of its rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clickstream.blocks import Ints, Mask, encode, whole
from clickstream.event import NAME

Integers = NDArray[np.int64]


def encoded(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """Text as codes into its distinct values."""
    return whole(column).dictionary_encode().cast(NAME)


def plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def mask_of(flags: pa.Array | pa.ChunkedArray) -> Mask:
    """Arrow's booleans for numpy, with null as false."""
    mask: Mask = whole(flags).fill_null(False).to_numpy(zero_copy_only=False)
    return mask


def codes_of(names: pa.DictionaryArray) -> NDArray[np.int32]:
    return np.asarray(encode(names)[0], np.int32)


def per_value(names: pa.DictionaryArray, flags: pa.Array) -> Mask:
    """Spread a flag for each distinct value over the rows. An absent value gets false."""
    if not flags.true_count:
        return np.zeros(len(names), bool)
    return np.append(mask_of(flags), False).take(codes_of(names))


def names_at(values: pa.Array, codes: Ints) -> pa.DictionaryArray:
    """`values[codes]`, with no null, repeated or unused value in the dictionary. -1 is absent."""
    used = np.zeros(len(values) + 1, bool)
    used[codes] = True
    distinct = values.filter(used[:-1]).dictionary_encode()
    new_codes = np.full(len(used), -1, np.int32)
    new_codes[np.flatnonzero(used[:-1])] = codes_of(distinct)
    return from_codes(distinct.dictionary, new_codes.take(codes))


def from_codes(distinct: pa.Array, codes: NDArray[np.int32]) -> pa.DictionaryArray:
    """Unlike `blocks.decode`, this takes no pass over the rows to drop unused values."""
    absent = codes < 0
    indices = pa.array(np.maximum(codes, 0), mask=absent) if absent.any() else pa.array(codes)
    return pa.DictionaryArray.from_arrays(indices, distinct, safe=False)


def without(texts: pa.Array, words: pa.Array) -> pa.Array:
    """`texts`, with null in place of any of `words`."""
    values = texts.dictionary if pa.types.is_dictionary(texts.type) else texts
    listed = pc.is_in(values, words)
    if not listed.true_count:
        return texts
    values = pc.if_else(listed, None, values)
    return names_at(values, codes_of(texts)) if pa.types.is_dictionary(texts.type) else values
