"""The files that were named, and a pattern for them that will also find tomorrow's."""

import glob
import os
import re
from collections.abc import Iterable
from itertools import groupby

from clickstream.errors import UsageError
from storage import filesystems
from storage.filesystems import FileInfo

_COMPRESSED = re.compile(r"\.(gz|bz2|zst)$")


def find_files(arguments: Iterable[str]) -> list[FileInfo]:
    """Each argument is a file, a folder or a pattern."""
    found: set[FileInfo] = set()
    for argument in arguments:
        literal = glob.escape(argument.rstrip("/"))
        files = filesystems.glob(literal) or filesystems.glob(argument) or filesystems.glob(f"{literal}/**/*")
        if not files:
            raise UsageError(f"there is no file {argument}")
        found.update(files)
    return sorted(found)


def patterns_for(urls: list[str], folder: str) -> list[str]:
    """Patterns that match just these files today. They start at the settings' `folder` if it is near."""
    if pattern := _common_pattern(urls, folder):
        return [pattern]
    patterns = []
    for _, neighbours in groupby(sorted(urls), key=os.path.dirname):
        group = list(neighbours)
        pattern = _common_pattern(group, folder)
        patterns += [pattern] if pattern else [glob.escape(_relative(url, folder)) for url in group]
    return patterns


def _common_pattern(urls: list[str], folder: str) -> str | None:
    paths = [_relative(url, folder).split("/") for url in urls]
    if len(urls) < 2 or len(set(map(len, paths))) > 1:
        return None
    pattern = "/".join(_name_pattern(list(names)) for names in zip(*paths, strict=True))
    # A bare * beside the settings would take in the settings themselves, the store and the report.
    is_exact = not re.match(r"\*(/|$)", pattern) and {
        file.url for file in filesystems.glob(pattern, folder)
    } == set(urls)
    return pattern if is_exact else None


def _name_pattern(names: list[str]) -> str:
    """What the names share at each end, without the digits of a date or a number that will move on.

    >>> _name_pattern(["events_20260101.csv", "events_20260102.csv"]), _name_pattern(["a.log", "a.log.2.gz"])
    ('events_*.csv', 'a.log*')
    """
    if len(set(names)) == 1:
        return "*" if re.fullmatch(r"\d{2,4}", names[0]) and names[0] < "2100" else glob.escape(names[0])
    bare = [_COMPRESSED.sub("", name) for name in names]
    start = re.sub(r"\d[\d_.T-]*$", "", _common_start(bare))
    is_alike = len({name.removeprefix(plain) for name, plain in zip(names, bare, strict=True)}) == 1
    rests = [name[len(start) :] for name in (names if is_alike else bare)]
    end = re.search(r"(\.[A-Za-z]\w*)*$", _common_start([rest[::-1] for rest in rests])[::-1])
    ending = glob.escape(end[0]) if end else ""
    return f"{glob.escape(start)}*{ending}{'*' if ending and not is_alike else ''}"


def _common_start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (these are names, not paths)


def _relative(url: str, folder: str) -> str:
    if not filesystems.is_local(url):
        return url
    path = os.path.relpath(url, folder)
    return url if path.startswith("../../") else f"./{path}" if path.startswith("~") else path
