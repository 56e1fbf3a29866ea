"""When a source's settings change, its logs must all be read again, or nothing may change."""

from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from clickstream.errors import TroddenError
from storage.ledger import Content, Ledger, Logs, Name
from trodden.nightly.intake.arrivals import Arrival
from trodden.nightly.intake.listing import Listing

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Displaced:
    """A content whose stored events were read in a way that no longer holds."""

    content: Content
    chain: set[str]  # itself, and the contents whose lines it left to them
    files: set[tuple[str, str]]  # the name and stamp of each file that last held it


def displace(ledger: Ledger, listing: Listing, arrivals: list[Arrival]) -> list[Displaced]:
    """Take out what another source's settings now govern. What no source names any more just stays."""
    if ledger.sources == listing.fingerprint:
        return []
    displaced = []
    for reading, logs in list(ledger.readings.items()):
        claims = {name: listing.claims(name) for name in logs.names}
        loose = {
            name for name in claims if reading not in claims[name] or listing.in_other_timezone(logs, name)
        }
        heirs = {heir for name in loose for heir in claims[name]}
        if reading not in listing.readings:  # its files may have moved as well
            heirs |= {each.found.reading for each in arrivals if _may_hold_any(each, logs)}
        if heirs:
            displaced += _take_out(ledger, logs, loose, heirs)
    ledger.readings = {key: logs for key, logs in ledger.readings.items() if logs.names or logs.contents}
    return displaced


def _may_hold_any(arrival: Arrival, logs: Logs) -> bool:
    known = (content.identity for content in logs.contents.values() if content.span)
    return any(each == arrival.identity or each.may_begin(arrival.identity) for each in known)


def _take_out(ledger: Ledger, logs: Logs, loose: set[str], heirs: set[str]) -> list[Displaced]:
    names = {name: logs.names.pop(name) for name in loose}
    holders = defaultdict(set)
    for name, seen in names.items():
        for digest in logs.chains(seen.contents[-1:]):
            holders[digest].add((name, seen.stamp))
    firm = logs.chains(digest for seen in logs.names.values() for digest in seen.contents)
    taken = {digest: content for digest, content in logs.contents.items() if digest not in firm}
    displaced = [
        Displaced(content, logs.chains([digest]), holders[digest])
        for digest, content in taken.items()
        if content.body.events or content.tail.events
    ]
    logs.contents = {digest: content for digest, content in logs.contents.items() if digest in firm}

    # What a correction replaced stays replaced, and can still be brought back under its name.
    replaced = {
        digest: replace(content, base=None) for digest, content in taken.items() if content.shadowed_by
    }
    for heir in heirs:
        inherited = ledger.readings.setdefault(heir, Logs())
        inherited.contents = replaced | inherited.contents
        for name, seen in names.items():
            if history := [digest for digest in seen.contents if digest in replaced]:
                inherited.names.setdefault(name, Name(contents=history))
    return displaced


def release_beginnings(displaced: list[Displaced], ledger: Ledger, arrivals: list[Arrival]) -> None:
    """Forget the shorter copies of logs that are read again, or their lines would be skipped as replaced."""
    chains = {each.content.identity.digest: each.chain for each in displaced}
    for arrival in arrivals if displaced else ():
        logs, digests = ledger.readings[arrival.found.reading], [*arrival.beginnings, arrival.identity.digest]
        for position, digest in enumerate(digests):
            copies = set(digests[:position]) - chains[digest] if digest in chains else set()
            for copy in copies & logs.contents.keys() - {content.base for content in logs.contents.values()}:
                if logs.contents[copy].shadowed_by:
                    logs.remove(copy)


def require(displaced: list[Displaced], ledger: Ledger, arrivals: list[Arrival]) -> None:
    """Fail unless each displaced content counts in the ledger again, or is among these arrivals."""
    digests = {content.identity.digest for logs in ledger.readings.values() for content, _ in logs.live()}
    digests.update(digest for each in arrivals for digest in (each.identity.digest, *each.beginnings))
    # Under another encoding, the same file has another digest.
    files = {(each.found.name, each.found.stamp) for each in arrivals}
    missing = (
        each for each in displaced if not (each.content.identity.digest in digests or each.files & files)
    )
    if lost := sorted({each.content.name for each in missing}):
        held = ledger.held_back()
        shown = ", ".join(f"{name} ({held[name]})" if name in held else name for name in lost[:_NAMES_SHOWN])
        more = f" and {len(lost) - _NAMES_SHOWN} more" if len(lost) > _NAMES_SHOWN else ""
        raise TroddenError(
            f"the changed settings need logs that are gone or cannot be read with them: {shown}{more}. "
            "Nothing was changed. Bring the logs back, undo the change, or keep the old [[source]] for the "
            "old files and add another for the new ones"
        )
