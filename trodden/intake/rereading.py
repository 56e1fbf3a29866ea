"""When a source's settings change, its logs must all be read again, or nothing may change."""

from dataclasses import dataclass

from msgspec.structs import replace

from clickstream.errors import TroddenError
from storage.ledger import Content, Ledger, Logs
from trodden.intake.arrivals import Arrival
from trodden.intake.listing import Listing

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Displaced:
    """A content whose stored events were read in a way that no longer holds."""

    content: Content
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
            heirs |= {each.found.reading for each in arrivals if each.identity.digest in logs.contents}
        if heirs:
            displaced += _take_out(ledger, logs, loose, heirs)
    ledger.readings = {
        reading: logs for reading, logs in ledger.readings.items() if logs.names or logs.contents
    }
    return displaced


def _take_out(ledger: Ledger, logs: Logs, loose: set[str], heirs: set[str]) -> list[Displaced]:
    names = {name: logs.names.pop(name) for name in loose}
    firm = logs.chains(digest for seen in logs.names.values() for digest in seen.contents)
    holders: dict[str, set[tuple[str, str]]] = {}
    for name, seen in names.items():
        for digest in logs.chains(seen.contents[-1:]):
            holders.setdefault(digest, set()).add((name, seen.stamp))

    taken = [logs.contents.pop(digest) for digest in list(logs.contents) if digest not in firm]
    # What a correction replaced stays replaced.
    replaced = {
        content.identity.digest: replace(content, base=None) for content in taken if content.shadowed_by
    }
    for heir in heirs:
        inherited = ledger.readings.setdefault(heir, Logs())
        inherited.contents = replaced | inherited.contents
    return [
        Displaced(content, holders.get(content.identity.digest, set()))
        for content in taken
        if content.body.events or content.tail.events
    ]


def require(displaced: list[Displaced], ledger: Ledger, arrivals: list[Arrival]) -> None:
    """Fail unless each displaced content is in the ledger again, or among these arrivals."""
    digests = {digest for logs in ledger.readings.values() for digest in logs.contents}
    digests.update(digest for each in arrivals for digest in (each.identity.digest, *each.beginnings))
    # Under another encoding, the same file has another digest.
    files = {(each.found.name, each.found.stamp) for each in arrivals}
    lost = sorted(
        {
            each.content.name
            for each in displaced
            if not (each.content.identity.digest in digests or each.files & files)
        }
    )
    if lost:
        held = ledger.held_back()
        shown = ", ".join(f"{name} ({held[name]})" if name in held else name for name in lost[:_NAMES_SHOWN])
        more = f" and {len(lost) - _NAMES_SHOWN} more" if len(lost) > _NAMES_SHOWN else ""
        raise TroddenError(
            f"the changed settings need logs that are gone or cannot be read with them: {shown}{more}. "
            "Nothing was changed. Bring the logs back, undo the change, or keep the old [[source]] for the "
            "old files and add another for the new ones"
        )
