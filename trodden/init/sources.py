"""Sorts files into kinds of log, and makes a source of each kind."""

import re
import secrets
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from clickstream.errors import UsageError
from clickstream.reading.source import Column, Columns, Format, Source, fold
from storage import filesystems
from storage.filesystems import FileInfo
from trodden.init.columns import choose_columns, numeric_time_format
from trodden.init.files import patterns_for
from trodden.init.sniff import Glimpse, Table, glimpse
from trodden.init.trial import Trial, explained, spread, try_source

_NAMED_COLUMNS = ("csv", "jsonl", "parquet")
_GLIMPSED_FILES = 40
_SCANNED_MIB = 200  # shared among the files, in search of a byte that shows the encoding
_PAGE_VIEW = re.compile(r"\W*(page|page[ _-]?view(ed)?|view(ed)?[ _-]?page|pv)", re.IGNORECASE)
_UNDECODED_BYTES = re.compile("[\udc80-\udcff]+")  # of a file's name, which TOML cannot hold
_FORWARDED = re.compile(r'(\S+) [^"]*"[^"]*"[^"]*"[^"]*" "[^"]*" "([\da-f.:]{7,})[,"]')


@dataclass(frozen=True)
class Given:
    """What the user has settled with flags."""

    source: Source
    format: Format | None = None
    encoding: str | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    timezone: str = "UTC"


def propose_sources(files: list[FileInfo], given: Given, folder: str, now: int) -> list[Trial]:
    salt = given.source.salt or secrets.token_hex(16)
    trials = []
    for glimpses, members in _kinds(files, given):
        source = _source(glimpses, given, patterns_for([file.url for file in members], folder))
        source = replace(source, salt=salt if source.hashes_users else "")
        trial = try_source(source, members, given.timezone, now)
        if trial.rejected.total() > trial.events.num_rows + trial.filtered.total():
            raise UsageError(_why_rejected(trial, members[0]))
        types = {name for chunk in trial.events["type"].chunks for name in chunk.dictionary.to_pylist()}
        if renamed := {
            name: "page" for name in sorted(types) if name != "page" and _PAGE_VIEW.fullmatch(name)
        }:
            trial = try_source(replace(trial.source, rename_types=renamed), members, given.timezone, now)
        trials.append(trial)
    return trials


def _kinds(files: list[FileInfo], given: Given) -> list[tuple[list[Glimpse], list[FileInfo]]]:
    """Of many files only some are opened, unless those prove to be of several kinds."""
    seen = _glimpses(spread(files, _GLIMPSED_FILES), given)
    if len(_grouped(seen, given)) != 1 and len(files) > _GLIMPSED_FILES:
        seen = _glimpses(files, given)
    groups = _grouped(seen, given)
    if not groups:
        raise UsageError("every file is empty, so there is nothing to learn from")
    groups[0] += [file for file in files if file not in seen]
    return [([seen[file] for file in group if file in seen], sorted(group)) for group in groups]


def _glimpses(files: list[FileInfo], given: Given) -> dict[FileInfo, Glimpse]:
    seen, scanned = {}, min(max(1, _SCANNED_MIB // len(files)), 8)
    for file in files:
        with explained(file), filesystems.open_read(file.url) as raw:
            if found := glimpse(raw, given.source, given.format, given.encoding, scanned):
                seen[file] = found
    return seen


def _grouped(seen: dict[FileInfo, Glimpse], given: Given) -> list[list[FileInfo]]:
    groups: dict[tuple[object, ...], list[FileInfo]] = defaultdict(list)
    # Plain ASCII goes with whichever 8-bit encoding the other files have.
    usual = next(
        (each.encoding for each in seen.values() if each.encoding and "16" not in each.encoding), None
    )
    for file, found in seen.items():
        groups[found.format, found.encoding or usual, _shape(found, given)].append(file)
    return list(groups.values())


def _shape(found: Glimpse, given: Given) -> object:
    """Files are of one kind if the same `columns` setting reads them."""
    if found.format not in _NAMED_COLUMNS:
        return None
    try:
        roles = choose_columns(found.columns, given.columns)
    except UsageError:
        return None
    if found.format == "jsonl":  # which leaves out the fields that a day's events did not need
        return roles["time"], "address" in roles
    return frozenset(
        (role, fold(str(name))) for role, name in roles.items() if fold(str(name)) not in (role, "")
    )


def _source(glimpses: list[Glimpse], given: Given, patterns: list[str]) -> Source:
    first = glimpses[0]
    columns, time_format = dict(given.columns), given.source.time_format
    if first.format in _NAMED_COLUMNS:
        table = _stacked([each.columns for each in glimpses])
        columns = choose_columns(table, given.columns)
        if time_format is None and isinstance(columns["time"], str):
            time_format = numeric_time_format(table.get(columns["time"], []))
    elif first.format == "access-log" and _is_behind_proxy(first.lines):
        columns["address"] = "extra1"
    return replace(
        given.source,
        files=tuple(_UNDECODED_BYTES.sub("*", pattern) for pattern in patterns),
        format=first.format,
        columns=Columns(**columns),
        encoding=next((each.encoding for each in glimpses if each.encoding), given.source.encoding),
        delimiter=first.delimiter,
        header=tuple(first.columns) if first.delimiter else (),
        time_format=time_format,
    )


def _stacked(tables: list[Table]) -> Table:
    """Some rows of each table, under the first spelling of each name."""
    names = {fold(name): name for table in reversed(tables) for name in table}
    stacked: Table = {names[fold(name)]: [] for table in tables for name in table}
    for table in tables:
        size = min(max(map(len, table.values()), default=0), max(100, 4000 // len(tables)))
        own = {names[fold(name)]: texts for name, texts in table.items()}
        for name, texts in stacked.items():
            texts += own.get(name, [""] * size)[:size]
    return stacked


def _is_behind_proxy(lines: list[str]) -> bool:
    """A few addresses ask on behalf of many, which the log gives as X-Forwarded-For."""
    pairs = [match.groups() for line in lines if (match := _FORWARDED.match(line))]
    return 10 * len(pairs) > 9 * len(lines) and len({client for _, client in pairs}) > 2 * len(
        {proxy for proxy, _ in pairs}
    )


def _why_rejected(trial: Trial, file: FileInfo) -> str:
    reason = trial.rejected.most_common(1)[0][0]
    advice = "check --format"
    if "time" in reason:
        advice = 'choose the column with --time, or describe it, as in --time-format "%d/%m/%Y %H:%M"'
    elif "value" in reason:
        advice = 'choose the column with --value, or go without by --value ""'
    return f"{file.url}: read as {trial.source.format}, most rows are rejected ({reason}): {advice}"
