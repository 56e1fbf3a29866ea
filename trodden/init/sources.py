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
from trodden.init.choice import NAMED_COLUMNS, Choice, choose
from trodden.init.files import patterns_for
from trodden.init.sniff import Glimpse, glimpse
from trodden.init.table import URL, Table, holds
from trodden.init.times import numeric_time_format
from trodden.init.trial import Trial, explained, spread, try_source

_GLIMPSED_FILES = 40
_SCANNED_MIB = 200  # shared among the files, in search of a byte that shows the encoding
_PAGE_VIEW = re.compile(
    r"(?i)\W*(mp_(web_)?|Amplitude\] )?(page|page[ _-]?view(ed)?|(view|load)(ed)?[ _-]?(a )?page|pv)"
)
_UNDECODED_BYTES = re.compile("[\udc80-\udcff]+")  # of a file's name, which TOML cannot hold
# Which a day's file may lack, or have no value for, and still be of the same kind.
_OPTIONAL_ROLES = ("account", "referrer")


@dataclass(frozen=True)
class Given:
    """What the user has settled with flags."""

    source: Source
    format: Format | None = None
    encoding: str | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    timezone: str = "UTC"


@dataclass(frozen=True)
class Proposal:
    trial: Trial
    tool: str | None
    unread: list[str]  # columns that have values
    url_columns: list[str]  # among those


def propose_sources(
    typed: Mapping[str, list[FileInfo]], given: Given, config: str, now: int
) -> list[Proposal]:
    """`typed` has the files that each of the user's patterns matches."""
    files = sorted({file for matches in typed.values() for file in matches if file.url != config})
    if not files:
        raise UsageError(f"{config} is where the settings go, so it cannot be a log too")
    salt = given.source.salt or secrets.token_hex(16)
    proposals = []
    for glimpses, members in _kinds(files, given):
        table = _stacked([each.columns for each in glimpses])
        choice = choose(
            table, glimpses[0].format, given.columns, glimpses[0].settings.get("json_columns", ())
        )
        source = _source(glimpses, table, choice, given, patterns_for(members, typed, config))
        trial = _tried(replace(source, salt=salt if source.hashes_users else ""), members, given, now)
        urls = [name for name in choice.unread if holds(table[name], URL)]
        proposals.append(Proposal(trial, choice.tool.name if choice.tool else None, choice.unread, urls))
    return proposals


def _tried(source: Source, files: list[FileInfo], given: Given, now: int) -> Trial:
    timezone = given.timezone
    trial = try_source(source, files, timezone, now)
    if trial.rejected.total() > trial.events.num_rows + trial.filtered.total():
        raise UsageError(_why_rejected(trial, files[0]))
    if (
        source.is_server_log
        and source.columns.account
        and "account" not in given.columns
        and not _has_sign_ins(trial)
    ):
        return _tried(replace(source, columns=replace(source.columns, account=None)), files, given, now)
    types = {name for chunk in trial.events["type"].chunks for name in chunk.dictionary.to_pylist()}
    if renamed := {name: "page" for name in sorted(types) if name != "page" and _PAGE_VIEW.fullmatch(name)}:
        return try_source(
            replace(trial.source, rename_types=source.rename_types | renamed), files, timezone, now
        )
    return trial


def _has_sign_ins(trial: Trial) -> bool:
    """The names in a server's log may all be those of failed logins."""
    return bool(len(trial.events) and trial.events["account"].null_count < len(trial.events))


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
    reading = tuple(found.settings.get(name) for name in ("pattern", "unwrap", "explode"))
    if found.format not in NAMED_COLUMNS:
        return reading
    try:
        choice = choose(found.columns, found.format, given.columns, ())
    except UsageError:
        return None
    if choice.tool:
        return reading, choice.tool.name
    if found.format == "jsonl":  # which leaves out the fields that a day's events did not need
        return reading, choice.columns["time"], "address" in choice.columns
    return reading, frozenset(
        (role, fold(str(name)))
        for role, name in choice.columns.items()
        if role not in _OPTIONAL_ROLES and fold(str(name)) not in (role, "")
    )


def _source(
    glimpses: list[Glimpse], table: Table, choice: Choice, given: Given, patterns: list[str]
) -> Source:
    time, time_format = choice.columns.get("time"), given.source.time_format
    if time_format is None and isinstance(time, str):
        time_format = numeric_time_format(table.get(time, []))
    return replace(
        given.source,
        files=tuple(_UNDECODED_BYTES.sub("*", pattern) for pattern in patterns),
        format=glimpses[0].format,
        columns=Columns(**choice.columns),
        attributes=dict(choice.attributes),
        rename_types=dict(choice.tool.types) if choice.tool else {},
        vague_types=choice.tool.vague_types if choice.tool else (),
        timezone=choice.tool.timezone if choice.tool else None,
        encoding=next((each.encoding for each in glimpses if each.encoding), given.source.encoding),
        time_format=time_format,
        **glimpses[0].settings,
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


def _why_rejected(trial: Trial, file: FileInfo) -> str:
    reason = trial.rejected.most_common(1)[0][0]
    advice = "check --format"
    if "time" in reason:
        advice = 'choose the column with --time, or describe it, as in --time-format "%d/%m/%Y %H:%M"'
    elif "value" in reason:
        advice = 'choose the column with --value, or go without by --value ""'
    return f"{file.url}: read as {trial.source.format}, most rows are rejected ({reason}): {advice}"
