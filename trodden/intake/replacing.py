"""Which rows give way to others: to a correction, or to a longer file that was read first."""

from collections import Counter
from collections.abc import Iterable

from mr.hash_rows import MODULUS, Hash, HashRows
from storage.ledger import Content, Ledger, Logs
from trodden.intake.ingesting import Key
from trodden.stages.base import Night, log


def correct(logs: Logs, name: str, digest: str, overwritten: str, spared: set[str]) -> None:
    """Note that `name` now holds this content, which may replace what it held before."""
    seen, own = logs.names[name], logs.chains([digest])
    if seen.contents[-1:] == [digest]:
        return
    seen.contents = [each for each in seen.contents if each not in own]
    span = _span(logs.chain(digest))
    for earlier in seen.contents if span and overwritten != "add" else ():
        chain = logs.chain(earlier)
        outdated = [
            each for each in chain if not each.shadowed_by and each.identity.digest not in own | spared
        ]
        if outdated and (overwritten == "replace" or _spans_half(span, _span(chain))):
            rows = sum(content.body.read for content in outdated) + chain[-1].tail.read
            log.info("%s is a correction: it replaces %s earlier rows", name, f"{rows:,}")
            for content in outdated:
                content.give_way_to(digest)
    seen.contents.append(digest)


def _span(chain: list[Content]) -> tuple[int, int] | None:
    times = [time for content in chain if content.span and not content.shadowed_by for time in content.span]
    return (min(times), max(times)) if times else None


def _spans_half(new: tuple[int, int] | None, old: tuple[int, int] | None) -> bool:
    return bool(new and old and 2 * (min(new[1], old[1]) - max(new[0], old[0])) >= old[1] - old[0])


def drop_late_beginnings(night: Night, ledger: Ledger, entered: Iterable[Key]) -> None:
    """Drop each new content that is only the start of one read on an earlier night.

    That log may be long gone, so it is their stored events that are compared, line by line.
    """
    pairs: list[tuple[Content, Content]] = []
    tasks = []
    for reading, digest in entered:
        logs = ledger.readings[reading]
        short = logs.contents[digest]
        for long in _may_contain(logs, short):
            label = str(len(pairs))
            pairs.append((short, long))
            known = logs.contents[short.base].identity.lines if short.base else 0
            lines = (known or 0, short.identity.lines or 0)
            theirs = [file for each in logs.chain(long.identity.digest) for file in each.body.events]
            tasks.append([Hash(f"short {label}", file, lines=lines) for file in short.body.events])
            tasks.append([Hash(f"long {label}", file, lines=lines) for file in theirs])

    sums = Counter[str]()
    for result in night.runner.run(HashRows, night.project.store, None, tasks):
        sums[result.label] += result.hash
    for number, (short, long) in enumerate(pairs):
        if (sums[f"short {number}"] - sums[f"long {number}"]) % MODULUS == 0:
            short.give_way_to(long.identity.digest)


def _may_contain(logs: Logs, short: Content) -> list[Content]:
    """The contents among whose own lines the short one would end."""
    if not short.body.events:
        return []
    return [
        long
        for long in logs.contents.values()
        if short.identity.may_begin(long.identity)
        and not long.shadowed_by
        and (long.base is None or logs.contents[long.base].identity.length < short.identity.length)
    ]
