"""Tells a log's format and encoding from its first bytes, and takes a look at its columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import BinaryIO

from charset_normalizer import from_bytes
from msgspec.structs import replace

from clickstream.errors import UnreadableLogError
from clickstream.reading import streams
from clickstream.reading.formats import parquet, snowplow
from clickstream.reading.formats.header import DELIMITERS, TITLE_LINES
from clickstream.reading.formats.jsonl import flattened
from clickstream.reading.formats.records import read_records, text_of
from clickstream.reading.reader import PARQUET_MAGIC, open_log
from clickstream.reading.source import Format, Source, fold

Table = dict[str, list[str]]  # the first rows of each column, with "" where there is no value

SAMPLE_ROWS = 2000
_HEAD_BYTES = 1 << 20
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
_GA4_FIELDS = {"event_name", "event_timestamp", "user_pseudo_id", "event_params"}
_LINE_SHAPES: dict[Format, re.Pattern[str]] = {
    "access-log": re.compile(r'(?:[^\s"]+ ){2,9}\S+ \[[^]]{8,40}\] ".*" \d{3} .*'),
    "snowplow": re.compile(rf"(?:[^\t]*\t){{{snowplow.FIELDS['event_name']},{snowplow.WIDTH}}}[^\t]*"),
    "sessions": re.compile(r"\d{9,13}(?:\.\d+)?\t[^\t]+\t?"),
}
_LOOKS_LIKE_DATA = re.compile(r"^\W*\d|\d:\d\d|^/|^https?:")


@dataclass(frozen=True)
class Glimpse:
    """What the start of a file shows."""

    format: Format
    encoding: str | None = None  # None where any of the usual ones would do
    columns: Table = field(default_factory=dict)  # of a format with no fixed columns
    delimiter: str | None = None  # of a table with no header
    lines: list[str] = field(default_factory=list)


def glimpse(
    raw: BinaryIO, known: Source, given_format: Format | None, given_encoding: str | None, scan_chunks: int
) -> Glimpse | None:
    """Look at a stored file, or return None if it is empty. The encoding is judged by `scan_chunks` MiB."""
    head, chunks = streams.peek(streams.unpacked(raw, known.max_expansion), _HEAD_BYTES)
    if head.startswith(PARQUET_MAGIC):
        with open_log(raw, replace(known, format="parquet")) as content:
            columns = _parquet_columns(content, known)
        return Glimpse(given_format or ("ga4" if set(columns) >= _GA4_FIELDS else "parquet"), None, columns)

    encoding = given_encoding or _encoding(_start(chunks, scan_chunks))
    with open_log(raw, replace(known, format="csv", encoding=encoding or "utf-8")) as content:
        head = content.read(_HEAD_BYTES)
        text = head.decode(errors="replace")
        whole_lines = text if len(head) < _HEAD_BYTES else text.rpartition("\n")[0]
        lines = [line.rstrip("\r") for line in whole_lines.split("\n") if line.strip()][:SAMPLE_ROWS]
        if not text.strip():
            return None
        kind = given_format or _format(text, lines)
        if kind == "csv":
            columns, delimiter = _csv_columns(whole_lines)
            return Glimpse(kind, encoding, columns, delimiter)
        if kind != "jsonl":
            return Glimpse(kind, encoding, lines=lines)
        columns = _json_columns(chain([head], streams.chunks_of(content)), known)
        return Glimpse(given_format or ("ga4" if set(columns) >= _GA4_FIELDS else "jsonl"), encoding, columns)


def _encoding(sample: bytes) -> str | None:
    """The strictest of the encodings that fit, or None for ASCII."""
    matches = from_bytes(sample, threshold=1.0, cp_isolation=_ENCODINGS)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    if not fitting:
        raise UnreadableLogError(
            "it is not text in UTF-8, UTF-16 or Windows-1252: if it is text, set `encoding`"
        )
    name = min(fitting, key=_ENCODINGS.index)
    return None if name == "ascii" else name.replace("_", "-")


def _start(chunks: Iterator[bytes], count: int) -> bytes:
    """The first chunks, cut where none of those encodings is within a character."""
    head = b"".join(islice(chunks, count))
    if not any(chunks):
        return head
    return head[: next((end for end in range(len(head) // 2 * 2, 0, -2) if head[end - 2 : end].isascii()), 0)]


def _format(text: str, lines: list[str]) -> Format:
    if re.match(r'\s*(?:\[\s*)?\{\s*["}]', text) or 2 * sum(line.startswith('{"') for line in lines) > len(
        lines
    ):
        return "jsonl"
    if any(line.lower().startswith("#fields:") for line in lines):
        return "w3c"
    for kind, shape in _LINE_SHAPES.items():
        if 2 * sum(bool(shape.fullmatch(line[:100_000])) for line in lines[:100]) > len(lines[:100]):
            has_header = kind == "sessions" and not lines[0][0].isdigit()
            return "csv" if has_header else kind
    return "csv"


def _csv_columns(text: str) -> tuple[Table, str | None]:
    splits = {delimiter: _csv_rows(text, delimiter) for delimiter in DELIMITERS}
    delimiter = max(splits, key=lambda delimiter: _fit(splits[delimiter]))
    rows = splits[delimiter]
    if not _fit(rows)[0]:
        raise UnreadableLogError("it is no table or log of a known kind: if it should be, set `format`")
    place = _header_place(rows)
    if place is None:
        width = Counter(map(len, rows)).most_common(1)[0][0]
        names = [f"column{number}" for number in range(1, width + 1)]
    else:
        names, rows = [name.strip() for name in rows[place]], rows[place + 1 :]
        rows = [row for row in rows if set(map(fold, row)) != set(map(fold, names))]  # joined files
    columns = {
        name: [row[column].strip() if column < len(row) else "" for row in rows]
        for column, name in enumerate(names)
        if name
    }
    return columns, delimiter if place is None else None


def _csv_rows(text: str, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        for row in islice(
            csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), SAMPLE_ROWS
        ):
            if "".join(row).strip():
                rows.append(row)
    return rows


def _fit(rows: list[list[str]]) -> tuple[bool, bool, float, int]:
    """The right delimiter cuts the header, and most rows into equally many cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return False, False, 0, 0
    width, count = widths.most_common(1)[0]
    is_table = 2 * widths.total() >= len(rows) or len(rows) < 20
    return is_table, _header_place(rows) is not None, round(count / len(rows), 1), width


def _header_place(rows: list[list[str]]) -> int | None:
    """The first of the fullest rows that hold only words. A title is shorter, and data has a time."""
    filled = [[cell for cell in row if cell.strip()] for row in rows[:TITLE_LINES]]
    sizes = [0 if any(map(_LOOKS_LIKE_DATA.search, cells)) else len(cells) for cells in filled]
    usual = sorted(map(len, filled))[len(filled) // 2]
    return sizes.index(max(sizes)) if max(sizes) >= max(2, 0.75 * usual) else None


def _json_columns(chunks: Iterator[bytes], known: Source) -> Table:
    records = (record for stretch in read_records(chunks, known) for record in stretch.records)
    rows = [flattened(record) for record in islice(records, SAMPLE_ROWS)]
    common = Counter(name for row in rows for name in row).most_common(500)
    return {name: [text_of(row.get(name)) or "" for row in rows] for name, _ in common}


def _parquet_columns(content: BinaryIO, known: Source) -> Table:
    with parquet.parquet_errors():
        empty = parquet.schema_of(content).empty_table()
        batches = parquet.read_batches(content, known, empty.column_names, None, SAMPLE_ROWS)
        table = next((table for _, table in batches), empty)
    return {
        name: [
            "" if isinstance(value, list | dict) else parquet.value_text(value) or ""
            for value in column.to_pylist()
        ]
        for name, column in parquet.flattened(table).items()
    }
