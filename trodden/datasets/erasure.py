"""What goes with a person, by all the rows that the store holds: also those that no result is built on."""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import whole
from clickstream.errors import UsageError
from clickstream.event import ACCOUNT, concat_events
from clickstream.identity.erasure import Erasure
from clickstream.identity.names import ACCOUNT_PREFIX, account_names
from clickstream.identity.people import People
from clickstream.identity.sign_ins import SIGN_INS, placeholders, sign_ins_of, thinned, without_accounts
from clickstream.identity.spans import FOR_EVER
from storage.files import File
from storage.snapshot import Snapshot
from storage.store import Store
from trodden.datasets.events import EVENTS, event_index
from trodden.project import Project


def erasure_of(names: Collection[str], people: People, project: Project, snapshot: Snapshot) -> Erasure:
    """`people` are the snapshot's links."""
    if not any(name.startswith(ACCOUNT_PREFIX) for name in names):
        return Erasure(set(names))
    ledger, index = EVENTS.of(snapshot), event_index(project, snapshot)
    counted = {each.file for each in index.on(index.days)}
    expired = {each.file for piece in ledger.pieces() for each in piece.expired}
    others = {file for piece in ledger.pieces(replaced=True) for file in piece.stored} - counted - expired

    people = _with_uncounted(people, project, expired, others)
    if everyone := set(names).intersection(account_names(people.placeholders).to_pylist()):
        raise UsageError(
            f"{min(everyone)} counts as a placeholder, which stands for many people, so nothing was erased. "
            "If it is one person, change [identity] first"
        )
    # One wrong clock must not keep a shared device's events out for the years up to it.
    end = 1 + max((file.last for file in counted | expired), default=0)
    beyond = [(file.first, file.last + 1) for file in others if file.last >= end]
    return Erasure.of(names, people, [(-FOR_EVER, end), *beyond])


def _with_uncounted(people: People, project: Project, expired: set[File], others: set[File]) -> People:
    """A replaced or stray sign-in may be wrong, so it counts only on a device that has no other."""
    settings, ignored = project.settings, people.placeholders.to_pylist()
    sound = pa.concat_tables([people.sign_ins, _sign_ins(project.store, expired, ignored)])
    doubtful = _sign_ins(project.store, others, ignored)
    doubtful = doubtful.filter(pc.invert(pc.is_in(doubtful["device"], whole(sound["device"]))))
    sign_ins = thinned(pa.concat_tables([sound, doubtful]))
    ignored += [each.account for each in placeholders(sign_ins, settings.identity)]
    return People(
        without_accounts(sign_ins, ignored), settings.identity.reach, settings.sessions.longest_gap, ignored
    )


def _sign_ins(store: Store, files: Iterable[File], ignored: Collection[str]) -> pa.Table:
    """Thinned a day at a time, as the files of one day interleave."""
    by_day, days = attrgetter("folder"), [SIGN_INS.empty_table()]
    for _, some in groupby(sorted(files, key=by_day), by_day):
        events = concat_events(store.read_table(file, ["user", "time", ACCOUNT]) for file in some)
        days.append(thinned(sign_ins_of(events)))
    return without_accounts(pa.concat_tables(days), ignored)
