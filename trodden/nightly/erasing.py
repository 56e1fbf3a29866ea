"""Working out which devices were the forgotten accounts', and when, from all the sign-ins known so far.

`forget` and every night go through this, so a log has the same effect before an erasure and after it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from clickstream.identity.erasure import Interval, spans_of
from clickstream.identity.settings import IdentitySettings
from clickstream.identity.sign_ins import SIGN_INS, placeholders
from clickstream.time.lengths import DAY, NEVER
from mr.runtime.bundles import bundles
from storage.files import File, fingerprint
from storage.forgotten import Forgotten, Sightings, SignIns
from storage.ledger import Content
from storage.pieces import FORGOTTEN_USER
from storage.snapshot import Snapshot
from trodden.datasets import registry
from trodden.datasets.base import Purge
from trodden.datasets.events import EVENTS, event_index
from trodden.datasets.forgotten import FORGOTTEN
from trodden.datasets.people import LINKS
from trodden.datasets.published import PUBLISHED
from trodden.nightly.intake.listing import Listing
from trodden.nightly.stages.base import Night, log
from trodden.project import Project

# An account over `max_devices` may be one person who clears cookies. Beyond either of these, it is not.
_TIMES_MAX_DEVICES = 3
_MOST_OTHER_ACCOUNTS = 10  # on its devices

_ALWAYS = [(-NEVER, NEVER)]


def revised(night: Night, snapshot: Snapshot) -> Forgotten | None:
    """The forgotten users with their spans recomputed, or None if nothing tonight can have changed them."""
    forgotten = FORGOTTEN.of(snapshot)
    unchanged = forgotten if _has_new_orders(night, snapshot, forgotten) else None
    if not forgotten.visits:
        return unchanged
    forgotten = with_placeholders(night.project, snapshot, forgotten)
    if forgotten.basis == _basis(night.project, forgotten) and not _may_have_lost_sign_ins(night, snapshot):
        return unchanged
    after = with_spans(
        night.project, snapshot, forgotten, others_on(night, snapshot, forgotten, forgotten.devices)
    )
    if crowds := after.crowds - forgotten.crowds:
        log.warning(
            "forgotten accounts that now seem to stand for many people: %s. Only the events that name them "
            "are kept out. If such an account is one person's, forget it again with --one-person",
            f"{len(crowds):,}",
        )
    return after


def applied(night: Night, snapshot: Snapshot, forgotten: Forgotten) -> Snapshot:
    """Store this list of forgotten users, and purge the store if it excludes more than the old list."""
    earlier = FORGOTTEN.of(snapshot)
    keeps_out_more = forgotten.beyond(earlier) or not forgotten.placeholders <= earlier.placeholders
    if keeps_out_more or _has_new_orders(night, snapshot, forgotten):
        after = purged(night, snapshot, forgotten)
        # An erasure also drops the previous commit and rare names in the news, so skip one that deletes
        # nothing.
        if any(each.of(after) != each.of(snapshot) for each in (EVENTS, PUBLISHED)):
            log.info("erasure: tonight's logs show more events to be those of forgotten users")
            return after
    return FORGOTTEN.put(snapshot, forgotten)


def purged(night: Night, snapshot: Snapshot, forgotten: Forgotten) -> Snapshot:
    """Delete the users from the events and history. Derived data must be rebuilt before the commit."""
    pieces = EVENTS.of(snapshot).pieces(replaced=True)
    files = dict.fromkeys(
        file for piece in pieces for file in piece.stored if file.money and file.money.orders
    )
    orders = Sightings.sum(find(night, forgotten, files).values()).orders if files else set()
    forgotten = replace(forgotten, orders=forgotten.orders | orders, purges=forgotten.purges + 1)
    return registry.purged(snapshot, Purge(night.project.store, night.runner, forgotten))


def with_logs_wanted(project: Project, start: Snapshot, tonight: Snapshot, since: int) -> Snapshot:
    """`start`, with each log marked for rereading that still exists and may have lost rows since `since`."""
    ledger, listing = EVENTS.of(start).copy(), Listing(project, tonight)
    for reading, name in (key for key in listing.files if key[0] in ledger.readings):
        logs, earlier = listing.ledger.readings[reading], ledger.readings[reading].contents
        for content in logs.held_by(name) if name in logs.names and not logs.names[name].problem else []:
            is_recent = not content.span or content.span[1] >= since - DAY  # its last rows may be the lost
            is_unchanged = content.identity.digest in earlier and not content.successors
            if is_recent and is_unchanged and has_erased_rows(content):
                earlier[content.identity.digest].is_wanted = True
    return EVENTS.put(start, ledger)


def has_erased_rows(content: Content) -> bool:
    return FORGOTTEN_USER in content.body.filtered | content.tail.filtered


def has_erased(night: Night, snapshot: Snapshot) -> bool:
    if snapshot.manifests.get(FORGOTTEN.name) == night.before.manifests.get(FORGOTTEN.name):
        return False
    return FORGOTTEN.of(snapshot).purges > FORGOTTEN.of(night.before).purges


def sound_files(project: Project, snapshot: Snapshot) -> list[File]:
    """The event files whose sign-ins can be trusted: expired ones too, but none that is replaced or stray."""
    index = event_index(project, snapshot)
    expired = (each.file for piece in EVENTS.of(snapshot).pieces() for each in piece.expired)
    return list(dict.fromkeys([*(each.file for each in index.on(index.days)), *expired]))


def find(
    night: Night, forgotten: Forgotten, files: Iterable[File], *, only_sign_ins: bool = False
) -> dict[str, Sightings]:
    """What each file has of the forgotten users, by the file's path."""
    from mr.jobs.find_forgotten import FindForgotten, FindSpec

    store = night.project.store
    spec = FindSpec(store.write(FORGOTTEN.name, ".json", msgspec.json.encode(forgotten)), only_sign_ins)
    return dict(night.runner.run(FindForgotten, store, spec, bundles(files, lambda file: file.rows)))


def with_placeholders(project: Project, snapshot: Snapshot, forgotten: Forgotten) -> Forgotten:
    links = LINKS.facts_of(snapshot)
    found = [each.account for each in links.placeholders] if links else []
    return replace(
        forgotten,
        placeholders=frozenset(map(forgotten.hash, (*project.settings.identity.placeholders, *found))),
    )


def others_on(night: Night, snapshot: Snapshot, forgotten: Forgotten, devices: set[str]) -> list[SignIns]:
    """The sign-ins on these devices of the accounts that are not forgotten."""
    if not devices:
        return []
    wanted = replace(forgotten, visits={}, spans=dict.fromkeys(devices, _ALWAYS))
    found = find(night, wanted, sound_files(night.project, snapshot), only_sign_ins=True)
    return [each for each in Sightings.sum(found.values()).sign_ins if each.account not in forgotten.hashes]


def with_spans(
    project: Project, snapshot: Snapshot, forgotten: Forgotten, others: Collection[SignIns]
) -> Forgotten:
    timeout = project.settings.sessions.longest_gap
    crowds = _crowds(forgotten, others, project.settings.identity)
    visits, times = defaultdict[str, list[Interval]](list), defaultdict[str, list[int]](list)
    for account in forgotten.visits.keys() - crowds:
        for device, own in forgotten.visits[account].items():
            visits[device] += own
    for each in others:
        times[each.device] += each.times
    # A span that another account's sign-in ended stays ended, even once that sign-in has expired.
    erased = max((piece.erased or -NEVER for piece in EVENTS.of(snapshot).pieces()), default=-NEVER)
    for device, own in forgotten.spans.items():
        times[device] += [stop for _, stop in own if stop <= erased]

    spans = spans_of(visits, times, timeout)
    # Such a device counted as a person until its first sign-in, so past segments may name it.
    became_them = {device for device, own in spans.items() if own[0][0] == -NEVER}
    return replace(
        forgotten,
        hashes=forgotten.hashes | became_them,
        matched=forgotten.matched | became_them,
        persons=forgotten.persons | (became_them - forgotten.hashes),
        spans=spans,
        crowds=crowds,
        basis=_basis(project, forgotten),
    ).condensed(timeout)


def _has_new_orders(night: Night, snapshot: Snapshot, forgotten: Forgotten) -> bool:
    """Whether tonight's logs had orders of theirs, of which the store may hold rows with no user."""
    if forgotten.orders <= FORGOTTEN.of(night.before).orders:
        return False
    return any(file.money and file.money.userless and file.money.orders for file in EVENTS.files(snapshot))


def _basis(project: Project, forgotten: Forgotten) -> str:
    settings = project.settings
    return fingerprint(settings.sessions.longest_gap, settings.identity.max_devices, forgotten.placeholders)


def _may_have_lost_sign_ins(night: Night, snapshot: Snapshot) -> bool:
    """Whether a correction may have removed the sign-in that handed a device to another account."""
    if all(own == _ALWAYS for own in FORGOTTEN.of(snapshot).spans.values()):
        return False
    return not set(sound_files(night.project, night.before)) <= set(sound_files(night.project, snapshot))


def _crowds(forgotten: Forgotten, others: Collection[SignIns], settings: IdentitySettings) -> frozenset[str]:
    """The forgotten accounts that stand for many people, whose devices must not be erased with them."""
    rows = [
        (device, min(visits)[0], account)
        for account, own in forgotten.visits.items()
        if len(own) > settings.max_devices and account not in forgotten.vouched
        for device, visits in own.items()
    ]
    if not rows:
        return frozenset()
    sign_ins = pa.table(list(zip(*rows, strict=True)), schema=SIGN_INS)

    def over(devices: int) -> set[str]:
        return {each.account for each in placeholders(sign_ins, IdentitySettings(max_devices=devices))}

    def other_accounts(account: str) -> int:
        return len({each.account for each in others if each.device in forgotten.visits[account]})

    shared = (
        account for account in over(settings.max_devices) if other_accounts(account) > _MOST_OTHER_ACCOUNTS
    )
    return frozenset(over(_TIMES_MAX_DEVICES * settings.max_devices).union(shared))
