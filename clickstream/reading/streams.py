"""From stored bytes to content: decompression, and text as UTF-8. Streams are iterators of chunks."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import BinaryIO, cast

import pyarrow as pa

from clickstream.errors import UnreadableLogError
from clickstream.reading import limits

CHUNK_BYTES = limits.MIB

_CODECS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),  # a frame, or a skippable one
}
_ZIP = b"PK\x03\x04"
_UNREAD_KINDS = {
    _ZIP: "a zip archive or an Excel workbook: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook: save it as CSV",
    b"\xfd7zXZ": "an xz archive: use gzip, bz2 or zstd",
}
_FIRST_LINE_ENDS_IN_CR = re.compile(rb"[^\r\n]*\r+[^\r\n]")


class _ChunkReader(io.BufferedIOBase):
    """A read-only file over an iterator of chunks. A read of just one chunk's size copies nothing."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join([self._current.read(), *self._chunks])
        pieces = [self._current.read(size)]
        while (size := size - len(pieces[-1])) and (chunk := next(self._chunks, None)) is not None:
            self._current = io.BytesIO(chunk)
            pieces.append(self._current.read(size))
        return b"".join([piece for piece in pieces if piece])

    read1 = read


def as_file(chunks: Iterator[bytes]) -> BinaryIO:
    return cast(BinaryIO, _ChunkReader(chunks))


def chunks_of(stream: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def peek(chunks: Iterator[bytes], size: int = CHUNK_BYTES) -> tuple[bytes, Iterator[bytes]]:
    """At least `size` bytes if there are so many, and the stream with those bytes still in it."""
    head = bytearray()
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return bytes(head), chain([bytes(head)], chunks)


def codec_of(head: bytes) -> str | None:
    """The compression of a file that begins with `head`, whatever the file is called."""
    for magic, kind in _UNREAD_KINDS.items():
        if head.startswith(magic):
            raise UnreadableLogError(f"it is {kind}")
    return next((codec for codec, magic in _CODECS.items() if magic.match(head)), None)


def unpacked(raw: BinaryIO, max_expansion: int) -> Iterator[bytes]:
    """The bytes of a seekable file, with all members decompressed if it is an archive."""
    raw.seek(0)
    head = raw.read(10)
    if head.startswith(_ZIP) and _is_zipped_export(raw):
        return _unzipped(raw, max_expansion)
    raw.seek(0)
    codec = codec_of(head)
    return _decompressed(raw, codec, max_expansion) if codec else chunks_of(raw)


def _decompressed(raw: BinaryIO, codec: str, max_expansion: int) -> Iterator[bytes]:
    packed = as_file(chunks_of(raw))  # Arrow closes the file that it is given
    size = 0
    try:
        # Python's gzip allows the zero padding that Arrow's refuses; its bz2 ignores a damaged member.
        with gzip.open(packed) if codec == "gzip" else pa.CompressedInputStream(packed, codec) as stream:
            for chunk in chunks_of(cast(BinaryIO, stream)):
                size += len(chunk)
                if size > max(limits.FREE_EXPANSION_BYTES, max_expansion * raw.tell()):
                    raise limits.large_expansion(max_expansion)
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableLogError(f"the {codec} archive is damaged or cut short ({error})") from None


def _is_zipped_export(raw: BinaryIO) -> bool:
    """Amplitude delivers a zip archive with a file of JSON lines for each hour."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(raw) as archive:
        return all(name.endswith((".json.gz", "/")) for name in archive.namelist())
    return False


def _unzipped(raw: BinaryIO, max_expansion: int) -> Iterator[bytes]:
    size, limit = 0, max(limits.FREE_EXPANSION_BYTES, max_expansion * raw.seek(0, io.SEEK_END))
    try:
        with zipfile.ZipFile(raw) as archive:
            for name in sorted(archive.namelist()):
                with archive.open(name) as member, gzip.open(member) as stream:
                    for chunk in chain(chunks_of(cast(BinaryIO, stream)), [b"\n"]):
                        if (size := size + len(chunk)) > limit:
                            raise limits.large_expansion(max_expansion)
                        yield chunk
    except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError) as error:
        raise UnreadableLogError(f"the zip archive is damaged or cut short ({error})") from None


def as_text(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """UTF-8 with no byte-order mark, and with line feeds where a file ends its lines in CR alone.

    Bytes that are said to be UTF-8 pass unchecked here: a reader checks them, as it knows the line.
    """
    if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        chunks = _transcoded(chunks, encoding)
    head, chunks = peek(_after_hole(chunks))
    chunks = chain([next(chunks).removeprefix(codecs.BOM_UTF8)], chunks)
    if _FIRST_LINE_ENDS_IN_CR.match(head) and head.count(b"\r") > 2 * head.count(b"\n"):
        return (chunk.replace(b"\r", b"\n") for chunk in chunks)
    return chunks


def _after_hole(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A server that writes on after logrotate's copytruncate leaves NUL bytes where the old lines were."""
    for chunk in chunks:
        if text := chunk.lstrip(b"\0"):
            yield text
            yield from chunks


def undecodable(encoding: str, place: str) -> UnreadableLogError:
    return UnreadableLogError(
        f"{place} is not valid {encoding}: set `encoding` to the file's own, "
        'such as "utf-8", "cp1252" or "utf-16"'
    )


def _transcoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding):
            yield text.encode()
    except UnicodeError:
        raise undecodable(encoding, "the text") from None
