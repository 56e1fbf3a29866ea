"""Arrow's parser, for blocks in which every line is one well-formed row."""

from collections.abc import Collection

import pyarrow as pa
from pyarrow import csv

from clickstream.arrays import whole
from clickstream.formats.lines import Block


def parse_regular(
    block: Block, delimiter: str, width: int, places: Collection[int], *, quoted: bool
) -> dict[int, pa.Array] | None:
    """The columns at `places`, or None unless every line has `width` cells."""
    if b"\r" in block.data and block.data.count(b"\r") != block.data.count(b"\r\n"):
        return None  # Arrow would end a row there
    names = [str(place) for place in sorted(set(places))]
    try:
        table = csv.read_csv(
            pa.BufferReader(block.data),
            csv.ReadOptions(
                column_names=[str(place) for place in range(width)],
                use_threads=False,
                block_size=len(block.data) + 1,
            ),
            csv.ParseOptions(delimiter=delimiter, quote_char='"' if quoted else False),
            csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != len(block.ends):
        return None
    return {int(name): whole(table[name]) for name in names}
