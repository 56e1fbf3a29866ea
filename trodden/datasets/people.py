"""Each day's sign-ins and devices, and the links between devices and accounts that follow from them all."""

from collections.abc import Iterable
from types import NoneType

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import whole
from clickstream.identity import sign_ins
from clickstream.identity.names import account_names, typed_names
from clickstream.identity.people import People
from clickstream.identity.sign_ins import Placeholder
from profiles.codec import line_start
from storage.people import Links
from storage.snapshot import Snapshot
from storage.store import Store
from trodden.datasets.base import ALL, Derived
from trodden.datasets.duplicates import DUPLICATES


class LinkFacts(Struct, frozen=True):
    lookback: int
    timeout: int
    placeholders: list[Placeholder]
    digests: dict[str, str]  # for each day of events, a hash of who had which device
    accounts: int
    linked_devices: int
    shared_devices: int  # linked devices with several accounts
    month: list[str]  # the days of the newest monthly profiles
    devices: int  # that were seen in that month
    device_days: int


class LinksDataset(Derived[LinkFacts]):
    """One partition, with the sign-ins that count in a file for each part of the devices."""

    def facts_of(self, snapshot: Snapshot) -> LinkFacts | None:
        stored = self.of(snapshot).get(ALL)
        return stored.facts if stored else None

    def links(self, snapshot: Snapshot, until: int | None = None) -> Links | None:
        if (stored := self.of(snapshot).get(ALL)) is None:
            return None
        facts = stored.facts
        placeholders = tuple(each.account for each in facts.placeholders)
        contested = tuple(DUPLICATES.files(snapshot))
        return Links(stored.files, facts.lookback, facts.timeout, placeholders, contested, until)


SIGN_INS = Derived(name="sign-ins", stage="people", schema=sign_ins.SIGN_INS, facts=NoneType)
# The sign-ins of all whole weeks before the recent days, thinned together.
# Its facts are its first and its last day.
MERGED_SIGN_INS = Derived(
    name="merged-sign-ins", stage="people", schema=sign_ins.SIGN_INS, facts=tuple[int, int]
)
DEVICES = Derived(name="devices", stage="people", schema=pa.schema({"device": pa.string()}), facts=NoneType)
LINKS = LinksDataset(name="links", stage="people", schema=sign_ins.SIGN_INS, facts=LinkFacts, version=2)
# The links that the profiles were last made with. After `run --only paths`, they are older than `LINKS`.
PROFILE_LINKS = LinksDataset(
    name="profile-links", stage="profiles", schema=sign_ins.SIGN_INS, facts=LinkFacts
)


def links(snapshot: Snapshot, until: int | None = None) -> Links | None:
    """None where no source has accounts. With `until`, only the sign-ins before that instant count."""
    return LINKS.links(snapshot, until)


def read_people(store: Store, snapshot: Snapshot) -> People | None:
    stored = links(snapshot)
    return stored.read(store) if stored else None


def persons_named(store: Store, snapshot: Snapshot, ids: Iterable[str]) -> list[str]:
    """The person that each typed id means. A device stands for the last account that signed in on it."""
    if (people := read_people(store, snapshot)) is None:
        return list(ids)
    typed = pa.array(list(ids), pa.string())
    return list(people.holders(as_persons(store, snapshot, people, typed)).to_pylist())


def as_persons(store: Store, snapshot: Snapshot, people: People, typed: pa.StringArray) -> pa.StringArray:
    """An id with no prefix is an account if it is known as one, and not as a device."""
    is_account = pc.and_not(
        pc.is_in(typed, whole(people.sign_ins["account"])), pc.is_in(typed, people.spans.device_ids)
    )
    if is_account.true_count:
        is_account = pc.and_not(is_account, pc.is_in(typed, _recent_devices(store, snapshot)))
    return pc.if_else(is_account, account_names(typed), typed_names(typed))


def profiles_named(store: Store, snapshot: Snapshot, user: str) -> list[str]:
    """The profiles of one id: its person's, and a device's own, which has events before the lookback."""
    (person,) = persons_named(store, snapshot, [user])
    own = typed_names(pa.array([user]))[0].as_py() if links(snapshot) else user
    return sorted({person, own}, key=line_start)


def _recent_devices(store: Store, snapshot: Snapshot) -> pa.ChunkedArray:
    days = (DEVICES.of(snapshot)[day] for day in LINKS.of(snapshot)[ALL].facts.month)
    return pa.chunked_array(
        [whole(store.read_table(f)["device"]) for d in days for f in d.files], pa.string()
    )
