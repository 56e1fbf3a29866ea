"""Which rows give way to others: to a correction, or to a copy of them that was read first."""

from collections import Counter
from collections.abc import Iterable

from clickstream.time.calendar import Calendar
from mr.jobs.hash_rows import MODULUS, Hash, HashRows
from storage.ledger import Content, Ledger, Logs, Piece
from trodden.nightly.intake.arrivals import Arrival
from trodden.nightly.intake.ingesting import Key
from trodden.nightly.intake.listing import Listing
from trodden.nightly.stages.base import Night, log

Span = tuple[int, int]


def correct(night: Night, logs: Logs, arrival: Arrival, spared: set[str]) -> None:
    """Note what a name now holds, which may replace what it held before."""
    name, digest = arrival.found.name, arrival.identity.digest
    seen, own = logs.names[name], logs.chains([digest])
    if seen.contents[-1:] == [digest]:
        return
    previous, new = seen.contents[-1:], logs.chain(digest)
    seen.contents = [each for each in seen.contents if each not in own]
    overwritten = night.project.settings.source[arrival.found.source].overwritten
    for earlier in seen.contents if _span(new) and overwritten != "add" else ():
        old = logs.chain(earlier)
        outdated = [each for each in old if not each.shadowed_by and each.identity.digest not in own | spared]
        if outdated and (
            overwritten == "replace" or _corrects(new, old, night.project.calendar, earlier in previous)
        ):
            rows = sum(content.body.read for content in outdated) + old[-1].tail.read
            log.warning("%s is taken as a correction: it replaces %s earlier rows", name, f"{rows:,}")
            for content in outdated:
                content.give_way_to(digest)
    seen.contents.append(digest)


def _corrects(new: list[Content], old: list[Content], calendar: Calendar, is_previous: bool) -> bool:
    """Whether the new content spans at least half of the old one's time.

    One late row stretches a span over days that the file has nothing of. So it must have events on the old
    content's days, and against any but the previous content only those count.
    """
    new_span, old_span = _span(new), _span(old)
    if not (new_span and old_span):
        return False
    days = calendar.days_between(*old_span)
    files = Piece.sum(piece for content in new for piece in (content.body, content.tail)).events
    times = [time for file in files for time in (file.first, file.last) if calendar.day(time) in days]
    if not times:
        return False
    first, last = new_span if is_previous else (min(times), max(times))
    return 2 * (min(last, old_span[1]) - max(first, old_span[0])) >= old_span[1] - old_span[0]


def _span(chain: list[Content]) -> Span | None:
    times = [time for content in chain if content.span and not content.shadowed_by for time in content.span]
    return (min(times), max(times)) if times else None


def note_moves(ledger: Ledger, listing: Listing, arrivals: list[Arrival]) -> None:
    """A file that has moved from one source to another was read already, though in another way."""
    if len(ledger.readings) == 1:
        return
    for arrival in arrivals:
        own = ledger.readings[arrival.found.reading]
        for digest in (*arrival.beginnings, arrival.identity.digest):
            for reading, logs in ledger.readings.items():
                content = logs.contents.get(digest)
                if content and content.span and digest not in own.contents:
                    holders = (
                        name for name, seen in logs.names.items() if digest in logs.chains(seen.contents[-1:])
                    )
                    if not any((reading, name) in listing.files for name in holders):
                        own.contents[digest] = Content(content.identity, content.name, shadowed_by=reading)


def drop_late_beginnings(night: Night, ledger: Ledger, entered: Iterable[Key]) -> None:
    """Drop each new content that is only the start of one read on an earlier night.

    That log may be long gone, so it is their stored events that are compared, line by line.
    """
    pairs: list[tuple[Content, Content]] = []
    tasks = []
    for reading, digest in entered:
        logs = ledger.readings[reading]
        short = logs.contents[digest]
        known, whole = logs.contents[short.base].identity.lines if short.base else 0, short.identity.lines
        # A last line with no newline may be cut anywhere, so it is compared only if it is all that is new.
        ours = short.body.events or short.tail.events
        lines = (known or 0, (whole or 0) + (not short.body.events))
        for long in _may_contain(logs, short) if ours else ():
            theirs = [file for each in logs.chain(long.identity.digest) for file in each.body.events]
            for side, files in (("short", ours), ("long", theirs)):
                tasks.append(
                    [Hash(f"{side} {len(pairs)}", file, lines=lines, since=ledger.horizon) for file in files]
                )
            pairs.append((short, long))

    sums = Counter[str]()
    for result in night.runner.run(HashRows, night.project.store, None, tasks):
        sums[result.label] += result.hash
    for number, (short, long) in enumerate(pairs):
        if (sums[f"short {number}"] - sums[f"long {number}"]) % MODULUS == 0:
            short.give_way_to(long.identity.digest)


def _may_contain(logs: Logs, short: Content) -> list[Content]:
    """The contents among whose own lines the short one would end."""
    return [
        long
        for long in logs.contents.values()
        if short.identity.may_begin(long.identity)
        and not long.shadowed_by
        and (long.base is None or logs.contents[long.base].identity.length < short.identity.length)
    ]
