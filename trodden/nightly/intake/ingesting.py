"""Reading the contents that the ledger lacks, and deciding which can be trusted."""

from dataclasses import dataclass, field

from clickstream.reading.source import Source
from mr.inputs.logs import Problem
from mr.jobs.ingest_logs import Ingest, Ingested, IngestLogs, IngestSpec
from mr.runtime.bundles import bundles
from storage.ledger import Content, Ledger, Logs, Name, Piece
from trodden.nightly.intake.arrivals import Arrival
from trodden.nightly.stages.base import Night

Key = tuple[str, str]  # a reading and a digest


@dataclass
class Unread:
    content: Content
    arrival: Arrival  # a file that begins with it
    results: list[Ingested] = field(default_factory=list)


def find_unread(ledger: Ledger, arrivals: list[Arrival]) -> dict[Key, Unread]:
    """New contents, and replaced ones that have come back under the name where they were replaced."""
    unread: dict[Key, Unread] = {}
    for arrival in sorted(arrivals, key=lambda arrival: arrival.identity.length):
        reading, name, digest = arrival.found.reading, arrival.found.name, arrival.identity.digest
        logs = ledger.readings[reading]
        known = [each for each in (*arrival.beginnings, digest) if each in logs.contents]
        if digest not in known:
            bases = [each for each in arrival.beginnings if each in known or (reading, each) in unread]
            content = Content(arrival.identity, name, bases[-1] if bases else None)
            unread.setdefault((reading, digest), Unread(content, arrival))

        earlier = logs.names.get(name, Name()).contents
        if known and earlier[-1:] != [digest]:
            held_here = logs.chains(earlier)
            for old in logs.chain(known[-1]):
                if old.shadowed_by in held_here:
                    unread[reading, old.identity.digest] = Unread(
                        Content(old.identity, name, old.base), arrival
                    )
    return unread


def ingest(night: Night, ledger: Ledger, unread: dict[Key, Unread]) -> None:
    tasks: dict[Ingest, Unread] = {}
    for (reading, _), each in unread.items():
        base = _base(each.content, reading, ledger.readings[reading], unread)
        found, known_lines = each.arrival.found, (base and base.identity.lines) or 0
        for groups in _splits(each.arrival.row_groups):
            tasks[Ingest(found.url, found.source, each.content.identity, known_lines, groups)] = each

    settings = night.project.settings
    spec = IngestSpec(list(settings.source), settings.timezone, night.now, ledger.forgotten)
    results = {
        each.task: each for each in night.runner.run(IngestLogs, night.project.store, spec, list(tasks))
    }
    for task, each in tasks.items():
        each.results.append(results[task])


def accept(night: Night, ledger: Ledger, unread: dict[Key, Unread]) -> dict[Key, Problem]:
    """Enter the contents that can be trusted, and say why the others cannot."""
    settings = night.project.settings
    problems: dict[Key, Problem] = {}
    for key, each in unread.items():
        chain = _unread_chain(key, unread)
        unreadable = (result.problem for result in each.results if result.problem)
        problem = next(unreadable, None) or _too_many_rejects(
            each.results, settings.source[each.arrival.found.source]
        )
        blocked = [link for link in chain[1:] if any(result.problem for result in link.results)]
        if blocked and not problem:
            problem = Problem(
                f"it begins with {blocked[0].content.name}; the next run reads it alone", may_pass=True
            )
        if problem:
            problems[key] = problem
            continue
        # A file is judged whole, so a good one vouches for its own beginning.
        for link in chain:
            _enter(ledger.readings[key[0]], link, settings.timezone)
            problems.pop((key[0], link.content.identity.digest), None)
    return problems


def _enter(logs: Logs, unread: Unread, timezone: str) -> None:
    content, results = unread.content, unread.results
    content.body = Piece.sum(result.body for result in results)
    content.tail = Piece.sum(result.tail for result in results)
    times = [time for result in results for time in result.times]
    content.span = (min(times), max(times)) if times else None
    content.timezone = timezone if any(result.used_timezone for result in results) else None
    logs.contents[content.identity.digest] = content


def _too_many_rejects(results: list[Ingested], source: Source) -> Problem | None:
    rows, rejected = sum(result.rows for result in results), sum(result.rejected for result in results)
    too_many = rejected >= source.min_rejected_rows and rejected > source.max_rejected_share * rows
    if not (too_many or 0 < rejected == rows):
        return None
    line, reason = min(result.first_reject for result in results if result.first_reject)
    return Problem(f"{rejected:,} of its {rows:,} rows were rejected, the first at line {line}: {reason}")


def _splits(row_groups: list[int] | None) -> list[tuple[int, int] | None]:
    if not row_groups:
        return [None]
    return [(each[0], each[-1] + 1) for each in bundles(range(len(row_groups)), row_groups.__getitem__)]


def _base(content: Content, reading: str, logs: Logs, unread: dict[Key, Unread]) -> Content | None:
    if content.base is None:
        return None
    return logs.contents.get(content.base) or unread[reading, content.base].content


def _unread_chain(key: Key, unread: dict[Key, Unread]) -> list[Unread]:
    """This content, and the unread ones that it begins with."""
    chain = []
    while key in unread:
        chain.append(unread[key])
        key = (key[0], chain[-1].content.base or "")
    return chain
