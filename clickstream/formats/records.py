"""JSON objects from a file: one a line, or as one array, or indented one after another."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import ujson

from clickstream import limits, streams
from clickstream.errors import UnreadableLogError
from clickstream.formats.lines import line_blocks
from clickstream.source import Source

Record = dict[str, Any]

_NOT_BY_LINE = re.compile(rb'\s*(?:\[\s*(?:\{|\]\s*\Z)|\{[ \t\r]*\n\s*")')
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^\[\]{}"]++', re.DOTALL)


def read_records(chunks: Iterator[bytes], source: Source) -> Iterator[tuple[int, Record | str]]:
    """Each record with its line, or in its place the reason why that line is rejected."""
    head, chunks = streams.peek(chunks)
    return _streamed(chunks, source) if _NOT_BY_LINE.match(head) else _by_line(chunks, source)


def text_of(value: object) -> str | None:
    """A JSON value as the text of a cell. A list stands for its first element, as with HTTP headers.

    >>> text_of(7.0), text_of("007"), text_of(["a", "b"]), text_of(True), text_of({})
    ('7', '007', 'a', 'true', None)
    """
    if isinstance(value, str):
        # JSON can spell half of a surrogate pair, as when a browser cuts an emoji in two. UTF-8 cannot.
        return (
            value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text_of(value[0]) if isinstance(value, list) and value else None


def _by_line(chunks: Iterator[bytes], source: Source) -> Iterator[tuple[int, Record | str]]:
    for block in line_blocks(chunks, source):
        yield from block.faults
        for line, text in block.texts():
            _check_depth(text, line)
            try:
                record = ujson.loads(text.rstrip(", "))
            except ValueError:
                yield line, "invalid JSON"
            else:
                yield line, record if isinstance(record, dict) else "not a JSON object"


def _streamed(chunks: Iterator[bytes], source: Source) -> Iterator[tuple[int, Record | str]]:
    """There is no next line to resume at, so a fault here costs the file."""
    decode = json.JSONDecoder().raw_decode
    pieces = _decoded(chunks, source.encoding)
    text, place, line, numbered, open_arrays = "", 0, 1, 0, 0
    while True:
        gap = _BETWEEN_RECORDS.match(text, place)[0]  # type: ignore[index]
        line, place = line + gap.count("\n"), place + len(gap)
        open_arrays += gap.count("[") - gap.count("]")
        try:
            record, end = decode(text, place)
        except RecursionError:
            raise limits.deep_json(line) from None
        except ValueError:
            if len(text) - place > limits.MAX_LINE_BYTES:
                raise UnreadableLogError(f"the JSON is invalid, or {limits.long_line(line)}") from None
            if (piece := next(pieces, None)) is None:
                break
            text, place = text[place:] + piece, 0
            continue
        _check_depth(text[place:end], line)
        numbered = max(line, numbered + 1)  # records that share a line are numbered on from it
        yield numbered, record if isinstance(record, dict) else "not a JSON object"
        line, place = line + text.count("\n", place, end), end
    if place < len(text) or open_arrays:
        raise UnreadableLogError(f"the JSON is invalid or cut short from line {line}")


def _decoded(chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
    try:
        yield from codecs.iterdecode(chunks, "utf-8")
    except UnicodeDecodeError:
        raise streams.undecodable(encoding, "the text") from None


def _check_depth(text: str, line: int) -> None:
    if len(text) > limits.MAX_JSON_DEPTH and text.count("{") + text.count("[") > limits.MAX_JSON_DEPTH:
        depths = accumulate(1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
        if any(depth > limits.MAX_JSON_DEPTH for depth in depths):
            raise limits.deep_json(line)
