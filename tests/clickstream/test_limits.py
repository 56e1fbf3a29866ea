"""Past a limit a file is refused, without being read to its end."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickstream.errors import UnreadableLogError
from clickstream.reading import limits
from clickstream.reading.reader import open_log, read_rows
from clickstream.reading.source import Source
from tests.clickstream.logs import read
from tests.clickstream.writers import PACKERS

HEADER, ROW = b"user,time,item\n", b"a,1770000000,/a\n"


class Endless(io.RawIOBase):
    def __init__(self, start, filler):
        self.start, self.filler, self.given = start, filler, 0

    def read(self, size):
        self.given += size
        start, self.start = self.start, b""
        return start + self.filler * (size // len(self.filler))


@pytest.mark.parametrize(
    ("format", "start", "filler"),
    [
        *(
            (format, b"", b"x")
            for format in ("csv", "jsonl", "ga4", "sessions", "access-log", "w3c", "snowplow")
        ),
        ("jsonl", b'[{"user": "', b"x"),
        ("csv", HEADER + b'a,1770000000,"', b"x" * 99_999 + b"\n"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_line_with_no_end(format, start, filler):
    content = Endless(start, filler)
    with pytest.raises(UnreadableLogError, match=r"line \d is longer than the limit of 8 MiB"):
        list(read_rows(content, Source(files=("log",), format=format), timezone="UTC", now=0))
    assert content.given < 3 * limits.MAX_LINE_BYTES


def test_a_long_field():
    item = "x" * limits.MAX_FIELD_BYTES
    assert read(HEADER + f'a,1770000000,"{item}"\n\n'.encode()).column("item") == [item]
    with pytest.raises(UnreadableLogError, match="item field on line 3 is longer than the limit of 1 MiB"):
        read(HEADER + ROW + f"a,1770000000,{item}y\n".encode())


@pytest.mark.parametrize("around", ["{}", "[{}]"])
@pytest.mark.parametrize("depth", [limits.MAX_JSON_DEPTH + 1, 100_000])
def test_deep_json(around, depth):
    def nested(depth):
        brackets = json.dumps('\\"[{' * 200)
        inner = "[" * (depth - 1) + "]" * (depth - 1)
        return around.format(f'{{"user": "a", "time": 1770000000, "item": {brackets}, "x": {inner}}}')

    assert len(read(nested(limits.MAX_JSON_DEPTH), format="jsonl").events) == 1
    with pytest.raises(UnreadableLogError, match="nested deeper than the limit of 100"):
        read(nested(depth), format="jsonl")


@pytest.mark.parametrize("pack", PACKERS)
def test_an_archive_that_expands_too_far(pack, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 2 * limits.MIB)
    bomb = pack(b"\n" * limits.MIB) * 20

    def size(max_expansion):
        with open_log(io.BytesIO(bomb), Source(files=("log",), max_expansion=max_expansion)) as content:
            return len(content.read())

    assert size(100_000) == 20 * limits.MIB
    with pytest.raises(UnreadableLogError, match=r"over 200 times.*`max_expansion`"):
        size(200)


@pytest.mark.parametrize("nested", [False, True])
def test_a_small_parquet_file_that_stands_for_gigabytes(nested):
    items = pa.DictionaryArray.from_arrays([0] * 30_000, ["x" * 500_000])
    table = pa.table({"user": ["a"] * 30_000, "time": [1_770_000_000] * 30_000})
    table = table.append_column("item", pa.ListArray.from_arrays(range(30_001), items) if nested else items)
    file = io.BytesIO()
    pq.write_table(table, file, store_schema=False, write_statistics=False)
    with pytest.raises(UnreadableLogError, match="`max_expansion`"):
        read(file.getvalue(), format="parquet")


def test_quotes_that_never_close_are_not_searched_for_ever():
    with pytest.raises(UnreadableLogError, match="unbalanced quotes"):
        read(HEADER + b'a","b\n' * 50_000)


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("harm", [lambda member: member[:-5], lambda member: b"xx" + member[2:]])
def test_a_damaged_second_member_is_noticed(pack, harm):
    with pytest.raises(UnreadableLogError, match="archive is damaged or cut short"):
        read(pack(HEADER + ROW) + harm(pack(ROW * 100)))


def test_a_workbook_is_named():
    with pytest.raises(UnreadableLogError, match="Excel workbook"):
        read(b"PK\x03\x04" + bytes(100))
