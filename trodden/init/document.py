"""Writes what was found as a short, commented settings file."""

import re
from collections.abc import Iterator

from msgspec.structs import asdict

from clickstream.reading.source import Source
from trodden.init.advice import Advice
from trodden.init.trial import Trial

_SOURCE_NOTES = {
    "files": "a pattern such as logs/*.gz also finds tomorrow's files",
    "header": "the files have none of their own",
    "rename_types": 'only the type "page" is named by its item',
    "salt": "a user is a hash of address and agent under this key: keep it secret, and never change it",
    "year": "for dates that give none",
}
_FILTERS = """\
# A page view is a request that passes these filters. [] or false turns one off.
# keep_methods = ["GET"]
# keep_statuses = ["2xx", 304]
# drop_assets = true
# drop_robots = true"""


def settings_text(trials: list[Trial], advice: Advice, timezone: str) -> str:
    return "\n".join(_lines(trials, advice, timezone)) + "\n"


def suggestions(advice: Advice) -> Iterator[str]:
    """A sentence for each setting that is in the file as a comment."""
    if advice.repeated:
        yield f'repeats = "collapse": {_repeats_reason(advice.repeated)}'
    if advice.case_twins:
        yield f"lowercase = true: {_case_reason(advice.case_twins)}"
    for rule, count in advice.rewrites:
        yield f"a [[rewrite]] rule: {count:,} pages are {rule.to}"
    if advice.search:
        yield f"an [[event]] rule: {advice.search.page}?{advice.search.parameter}= looks like a search"


def toml(value: object) -> str:
    r"""A value in TOML, on one line and with nothing in it that a terminal would act on.

    >>> print(toml({"a b": ["x\n", r"^\d+"], "c": 1}))
    { "a b" = ["x\u000a", '^\d+'], c = 1 }
    """
    if isinstance(value, dict):
        pairs = (
            f"{key if re.fullmatch('[A-Za-z_]+', key) else toml(key)} = {toml(each)}"
            for key, each in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return '"' + "".join(map(_escaped, value)) + '"'


def _escaped(letter: str) -> str:
    if letter in '"\\':
        return f"\\{letter}"
    code = ord(letter)
    return letter if letter.isprintable() else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _lines(trials: list[Trial], advice: Advice, timezone: str) -> Iterator[str]:
    yield "# Written by `trodden init`. Paths start at this file's folder."
    yield 'store = "store"  # a folder, s3://... or hdfs://...'
    zone_note = ", and the zone of these logs' times" if any(trial.used_timezone for trial in trials) else ""
    yield f"timezone = {toml(timezone)}  # where a day begins{zone_note}"
    if advice.case_twins:
        yield f"# lowercase = true  # {_case_reason(advice.case_twins)}"
    for trial in trials:
        yield from _source_lines(trial.source)
    yield from _paths_lines(advice)
    for rule, count in advice.rewrites:
        yield f"\n# {count:,} pages of the sample differ only by an id. This makes them one step."
        yield f"# [[rewrite]]\n# pattern = {toml(rule.pattern)}\n# to = {toml(rule.to)}"
    if advice.search:
        yield '\n# This counts searches, and their words as features.\n# [[event]]\n# type = "search"'
        yield f"# page = {toml(advice.search.page)}\n# parameter = {toml(advice.search.parameter)}"
    yield "\n# To score users by who will convert, say what a conversion is."
    yield '# [[campaign]]\n# name = "buyers"\n# conversion = { type = "purchase" }'


def _source_lines(source: Source) -> Iterator[str]:
    yield "\n[[source]]"
    defaults = asdict(Source(files=("",))) | {"format": None}
    for key, value in asdict(source).items():
        if value == defaults[key]:
            continue
        if key == "columns":
            value = {role: column for role, column in asdict(value).items() if column is not None}
        note = None if key == "files" and "*" in value[0] else _SOURCE_NOTES.get(key)
        yield f"{key} = {toml(value)}" + (f"  # {note}" if note else "")
    if source.is_server_log:
        yield _FILTERS


def _paths_lines(advice: Advice) -> Iterator[str]:
    yield "\n[paths]"
    if advice.types != ["page"]:
        yield f'types = {toml(advice.types)}  # no event has the type "page", so these are the steps'
    traffic = (
        f"  # for about {float(f'{advice.steps_per_day:.2g}'):,.0f} steps a day"
        if advice.steps_per_day
        else ""
    )
    yield f"batch = {toml(advice.batch)}{traffic}"
    yield f"window = {advice.window}  # batches in a window"
    yield f"min_visits = {advice.min_visits}  # rarer paths are not shown"
    if advice.repeated:
        yield f'# repeats = "collapse"  # {_repeats_reason(advice.repeated)}'


def _repeats_reason(share: float) -> str:
    return f"{share:.0%} of steps repeat the one before"


def _case_reason(twins: tuple[str, str]) -> str:
    return f"{toml(twins[0][-60:])} and {toml(twins[1][-60:])} are two pages now"
