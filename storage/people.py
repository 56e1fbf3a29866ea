"""Reading who is who from the stored sign-ins, which are kept in parts by device."""

from collections.abc import Callable
from functools import lru_cache
from math import ceil

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import Ints, Mask, encode, times_of, whole
from clickstream.identity.names import account_names, accounts_of, device_names, devices_of
from clickstream.identity.people import Names, People
from storage.files import File
from storage.store import Store

ROWS_PER_PART = 4_000_000  # about as many sign-ins as a task holds at once


def part_count(rows: int) -> int:
    return max(ceil(rows / ROWS_PER_PART), 1)


class Links(Struct, frozen=True):
    """All that `People` are made from, as plain data that a task can be sent."""

    files: tuple[File, ...]  # no device is in two
    lookback: int
    timeout: int
    placeholders: tuple[str, ...]
    contested: tuple[File, ...]
    until: int | None = None  # sign-ins from this instant on link nobody

    def read(self, store: Store) -> People:
        """Everybody at once, for the driver. A task uses `open`."""
        return _read(self, store)

    def open(self, store: Store) -> "StoredPeople":
        return StoredPeople(self, store)


class StoredPeople:
    """Answers as `People` would. With many sign-ins, each call loads only those that it needs."""

    def __init__(self, links: Links, store: Store) -> None:
        self._links, self._store = links, store
        are_few = sum(file.rows for file in links.files) <= ROWS_PER_PART
        self.everybody = links.read(store) if are_few else None

    def of(self, events: pa.Table) -> pa.DictionaryArray:
        return self.on(events["user"]).of(events)

    def at(self, devices: Names, times: Ints) -> pa.DictionaryArray:
        return self.on(devices).at(devices, times)

    def successors(self, persons: Names) -> pa.StringArray:
        return (self.everybody or self.on(devices_of(encode(persons)[1]))).successors(persons)

    def on(self, devices: Names) -> People:
        """`People` with enough sign-ins to resolve every event on these devices."""
        return self.everybody or _people(self._links, self._store, self._rows("device", encode(devices)[1]))

    def around(self, persons: Names) -> People:
        """`People` with enough sign-ins to resolve every event on any device of these persons."""
        if self.everybody:
            return self.everybody
        names = encode(persons)[1]
        used = whole(self._rows("account", accounts_of(names))["device"])
        return self.on(pa.chunked_array([devices_of(names), used]))

    def around_users_of(self, devices: Names) -> People:
        """`around` all the persons that an event on these devices can have."""
        if self.everybody:
            return self.everybody
        ids = encode(devices)[1]
        accounts = whole(self._rows("device", ids)["account"])
        return self.around(pa.chunked_array([device_names(ids), account_names(accounts)]))

    def around_those(self, wanted: Callable[[pa.StringArray], Mask]) -> People:
        """`around` the accounts, and the devices with a sign-in, whose names are wanted."""
        if self.everybody:
            return self.everybody
        names = (
            named(encode(part[column])[1])
            for part in map(self._store.read_table, self._links.files)
            for column, named in (("device", device_names), ("account", account_names))
        )
        return self.around(pa.chunked_array([each.filter(wanted(each)) for each in names]))

    def _rows(self, column: str, wanted: pa.StringArray) -> pa.Table:
        parts = map(self._store.read_table, self._links.files)
        return pa.concat_tables([part.filter(pc.is_in(part[column], wanted)) for part in parts])


@lru_cache(maxsize=2)  # for a process's other tasks
def _read(links: Links, store: Store) -> People:
    return _people(links, store, pa.concat_tables(map(store.read_table, links.files)))


def _people(links: Links, store: Store, sign_ins: pa.Table) -> People:
    contested = pa.concat_tables(map(store.read_table, links.contested)) if links.contested else None
    if links.until is not None:
        sign_ins = sign_ins.filter(times_of(sign_ins) < links.until)
    return People(sign_ins.combine_chunks(), links.lookback, links.timeout, links.placeholders, contested)
