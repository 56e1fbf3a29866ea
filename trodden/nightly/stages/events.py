"""Stage: take new and changed logs into the store, each row once."""

from clickstream.errors import TroddenError, UsageError
from mr.inputs.logs import Problem
from storage.identity import LogChangedError
from storage.ledger import Ledger, Logs, Name
from storage.snapshot import Snapshot
from trodden.datasets.events import EVENTS
from trodden.nightly.intake import ingesting, replacing, rereading
from trodden.nightly.intake.arrivals import Arrival, find_beginnings, survey
from trodden.nightly.intake.listing import Found, Listing
from trodden.nightly.stages.base import Night, log
from trodden.project import Project

_NAMES_SHOWN = 3


def stale(project: Project, snapshot: Snapshot) -> str | None:
    listing, ledger = _listing(project, snapshot), EVENTS.of(snapshot)
    if changed := listing.changed(ledger):
        names = ", ".join(found.name for found in changed[:_NAMES_SHOWN])
        more = f" and {len(changed) - _NAMES_SHOWN:,} more" if len(changed) > _NAMES_SHOWN else ""
        return f"read what is new in {names}{more}"
    if listing.gone(ledger):
        return "a file that was held back is gone"
    return None if listing.fingerprint == ledger.sources else "the sources have changed"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    listing, ledger = _listing(night.project, snapshot), EVENTS.of(snapshot).copy()
    _warn(night.project, listing, ledger)
    for seen in listing.gone(ledger):
        seen.stamp, seen.problem = "", None

    changed = listing.changed(ledger)
    arrivals, problems = survey(night, changed)
    displaced = rereading.displace(ledger, listing, arrivals)
    for found in changed:
        has_users = night.project.settings.source[found.source].format != "sessions"
        logs = ledger.readings.setdefault(found.reading, Logs(has_users=has_users))
        logs.has_users = has_users
        logs.names.setdefault(found.name, Name())
    known = [content for logs in ledger.readings.values() for content in logs.contents.values()]
    find_beginnings(night, arrivals, (each.identity for each in known + [each.content for each in displaced]))
    _hold_back(ledger, listing, problems)
    rereading.require(displaced, ledger, arrivals)
    rereading.release_beginnings(displaced, ledger, arrivals)
    replacing.note_moves(ledger, listing, arrivals)
    if displaced and ledger.forgotten.hashes:
        log.warning(
            "users are forgotten by their ids: if the changed source gives them others, forget those too"
        )

    accepted = _take_in(night, snapshot, ledger, listing, arrivals)
    rereading.require(displaced, ledger, accepted)
    ledger.sources = listing.fingerprint
    return EVENTS.put(snapshot, ledger)


def _take_in(
    night: Night, snapshot: Snapshot, ledger: Ledger, listing: Listing, arrivals: list[Arrival]
) -> list[Arrival]:
    """Bring the ledger up to date with these arrivals, and return those that were not held back."""
    unread = ingesting.find_unread(ledger, arrivals)
    ingesting.ingest(night, ledger, unread)
    _distrust_changed_tables(night.project, snapshot, list(unread.values()))
    problems = ingesting.accept(night, ledger, unread)

    held = {each.found: problems[_key(each)] for each in arrivals if _key(each) in problems}
    _hold_back(ledger, listing, held)
    accepted = [each for each in arrivals if each.found not in held]
    present = {
        reading: logs.chains(each.identity.digest for each in accepted if each.found.reading == reading)
        for reading, logs in ledger.readings.items()
    }
    for arrival in accepted:
        found, logs = arrival.found, ledger.readings[arrival.found.reading]
        logs.names[found.name].stamp, logs.names[found.name].problem = found.stamp, None
        # Known files that only trade names do not correct each other.
        replacing.correct(night, logs, arrival, set() if _key(arrival) in unread else present[found.reading])
    replacing.drop_late_beginnings(night, ledger, (key for key in unread if key not in problems))
    return accepted


def _distrust_changed_tables(project: Project, snapshot: Snapshot, unread: list[ingesting.Unread]) -> None:
    """Text is checked against its digest as it is read. Parquet is read in pieces, so its stamp must hold."""
    if tables := [each for each in unread if each.arrival.row_groups is not None]:
        now = set(Listing(project, snapshot).files.values())
        for each in tables:
            if each.arrival.found not in now:
                each.results[0].problem = Problem.of(LogChangedError())


def _hold_back(ledger: Ledger, listing: Listing, problems: dict[Found, Problem]) -> None:
    for found, problem in problems.items():
        seen = ledger.readings[found.reading].names[found.name]
        seen.stamp, seen.problem = "" if problem.may_pass else listing.held_stamp(found), problem.message


def _key(arrival: Arrival) -> ingesting.Key:
    return arrival.found.reading, arrival.identity.digest


def _listing(project: Project, snapshot: Snapshot) -> Listing:
    if not project.settings.source:
        raise UsageError("the settings have no [[source]]: `trodden init FILE...` writes one")
    for pattern in (pattern for source in project.settings.source for pattern in source.files):
        project.settings.runner.check_reach("the logs", project.resolve(pattern))
    listing = Listing(project, snapshot)
    if not listing.files and not EVENTS.of(snapshot).readings:
        raise TroddenError(
            f"no file matches {', '.join(listing.unmatched)}, starting from {project.folder}"
            " (the store's own folders are never read)"
        )
    return listing


def _warn(project: Project, listing: Listing, ledger: Ledger) -> None:
    for pattern in listing.unmatched:
        log.warning("no file matches %s", pattern)
    for source, reading in zip(project.settings.source, listing.readings, strict=True):
        if source.hashes_users and not source.salt and reading not in ledger.readings:
            log.warning(
                "the source of %s has no `salt`, so its users' addresses can be guessed", source.files[0]
            )
