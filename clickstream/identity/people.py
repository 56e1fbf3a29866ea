"""The person behind each event. Accounts never merge, so two who share a device stay two."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import (
    ABSENT,
    Ints,
    decode,
    encode,
    mask_of,
    names_at,
    places_among,
    plain,
    times_of,
    whole,
    without,
)
from clickstream.event import ACCOUNT, EVENTS
from clickstream.identity.names import account_names, accounts_of, device_names, devices_of
from clickstream.identity.spans import Spans, differing
from clickstream.time.lengths import NEVER

Names: TypeAlias = pa.Array | pa.ChunkedArray

CONTESTED = pa.schema({"user": pa.string(), "time": EVENTS.field("time").type, "id": pa.string()})


class People:
    """An event belongs to the first of these that there is:

    1. the account that it names;
    2. that of its device's next sign-in, within `timeout`;
    3. that of its device's previous sign-in;
    4. that of its device's next sign-in, within `lookback`;
    5. the device itself.

    `sign_ins` is a `thinned` table without the `placeholders`. The `contested` events have duplicates that
    name different accounts. They skip rule 1, so that all go to one person and count once.
    """

    def __init__(
        self,
        sign_ins: pa.Table,
        lookback: int,
        timeout: int,
        placeholders: Sequence[str] = (),
        contested: pa.Table | None = None,
    ) -> None:
        self._contested = contested
        self.sign_ins, self.placeholders = sign_ins, pa.array(placeholders, pa.string())
        # A row with only an account is read as a device named after it, which links nothing.
        is_deviceless = pc.equal(sign_ins["device"], account_names(sign_ins["account"]))
        self._on_devices = sign_ins.filter(pc.invert(is_deviceless))
        self._deviceless = sign_ins["device"].filter(is_deviceless).unique()
        self.spans = Spans.of(self._on_devices, lookback, timeout)

    def of(self, events: pa.Table) -> pa.DictionaryArray:
        """Each event's person."""
        return self._persons(events, self._find(events["user"], times_of(events)))

    def with_hindsight(self, events: pa.Table) -> tuple[pa.DictionaryArray, pa.DictionaryArray, Ints]:
        """Each event's final person, its person as known at the time, and when a sign-in corrected that.

        An event is reassigned at most once. If it never is, the third array has -NEVER.
        """
        spans, times = self.spans, times_of(events)
        found = self._find(events["user"], times)
        signed_in = np.append(spans.signed_in, -NEVER)[found]
        is_early = (times < signed_in) & (self._logged_accounts(events)[0] == ABSENT)
        previous = np.append(np.where(spans.is_first, ABSENT, np.arange(len(spans)) - 1), ABSENT)[found]
        persons = self._persons(events, np.where(is_early, previous, found))
        return self._persons(events, found), persons, np.where(is_early, signed_in, -NEVER)

    def at(self, devices: Names, times: Ints) -> pa.DictionaryArray:
        """Who had each device at each instant."""
        return self._persons(self.with_own_accounts(pa.table({"user": devices})), self._find(devices, times))

    def with_own_accounts(self, sessions: pa.Table) -> pa.Table:
        """Add `account` to sessions whose rows had an account but no device: their `user` encodes it."""
        if not len(self._deviceless):
            return sessions
        codes, names = encode(sessions["user"])
        places = np.append(places_among(names, self._deviceless), np.int64(ABSENT))[codes]
        return sessions.append_column(ACCOUNT, names_at(accounts_of(self._deviceless), places))

    def successors(self, persons: Names) -> pa.StringArray:
        """Map each device to the account of its first sign-in, however late. Other persons are unchanged."""
        return self._accounts_of(persons, self.spans.accounts[self.spans.is_first])

    def holders(self, persons: Names) -> pa.StringArray:
        """Map each device to the account of its last sign-in. Other persons are unchanged."""
        return self._accounts_of(persons, self.spans.accounts[self.spans.stops == NEVER])

    def devices(self, persons: Names) -> pa.Table:
        """A `user` and `device` for each device of these persons, in their order."""
        rows = self._devices(plain(whole(persons)))
        return rows.sort_by([("place", "ascending"), ("device", "ascending")]).drop_columns("place")

    def logged(self, persons: pa.StringArray) -> tuple[pa.StringArray, Ints]:
        """Every `user` id under which these persons' events may be logged, and its index in `persons`.

        An account's own name is included, since a row with no device is logged under it.
        """
        rows = self._devices(persons)
        owners = np.append(np.arange(len(persons)), rows["place"].to_numpy())
        return pa.concat_arrays([persons, *rows["device"].chunks]), owners

    @cached_property
    def pairs(self) -> pa.Table:
        """A `user` and `device` for each device that an account has signed in on."""
        pairs = self._on_devices.group_by(["account", "device"], use_threads=False).aggregate([])
        return pa.table({"user": account_names(pairs["account"]), "device": pairs["device"]})

    def changed_from(self, other: "People", since: int) -> list[str]:
        """The persons whose events from `since` on may differ from those that `other` gives them."""
        names = (
            each
            for spans in differing(self.spans, other.spans, since)
            for each in (
                device_names(spans.device_ids.take(spans.devices)),
                account_names(spans.account_ids.take(spans.accounts)),
            )
        )
        return sorted(pc.unique(pa.concat_arrays(list(names))).to_pylist())

    @cached_property
    def _names(self) -> pa.StringArray:
        return account_names(self.spans.account_ids)

    @cached_property
    def _device_names(self) -> pa.StringArray:
        return device_names(self.spans.device_ids)

    def _devices(self, persons: pa.StringArray) -> pa.Table:
        given = pa.table({"user": persons, "device": devices_of(persons), "place": np.arange(len(persons))})
        linked = given.drop_columns("device").join(self.pairs, "user", join_type="inner")
        return pa.concat_tables([given.drop_null(), linked.select(given.column_names)])

    def _find(self, devices: Names, times: Ints) -> Ints:
        codes, ids = encode(devices)
        return self.spans.find(np.append(self.spans.codes(ids), np.int64(ABSENT))[codes], times)

    def _logged_accounts(self, events: pa.Table) -> tuple[Ints, pa.StringArray]:
        if ACCOUNT not in events.column_names:
            return np.full(len(events), ABSENT), pa.array([], pa.string())
        codes, names = encode(without(whole(events[ACCOUNT]), self.placeholders))
        if self._contested is None or "id" not in events.column_names:
            return codes, names
        rows = np.flatnonzero(mask_of(pc.is_in(events["id"], whole(self._contested["id"]))))
        keys = events.select(CONTESTED.names).take(rows).cast(CONTESTED).append_column("row", [rows])
        codes = codes.copy()
        codes[keys.join(self._contested, CONTESTED.names, join_type="left semi")["row"].to_numpy()] = ABSENT
        return codes, names

    def _persons(self, events: pa.Table, found: Ints) -> pa.DictionaryArray:
        """`found` is the span that each event falls to, unless it names an account."""
        (devices, device_ids), (named, named_ids) = encode(events["user"]), self._logged_accounts(events)
        names = pa.concat_arrays([device_names(device_ids), account_names(named_ids), self._names])
        owners = np.append(self.spans.accounts, np.int64(0))[found] + len(device_ids) + len(named_ids)
        codes = np.where(named >= 0, named + len(device_ids), np.where(found >= 0, owners, devices))
        codes, used = encode(decode(codes, names))
        return names_at(used, codes)

    def _accounts_of(self, persons: Names, accounts: Ints) -> pa.StringArray:
        """Replace each device that has signed in by its entry in `accounts`."""
        persons = plain(whole(persons))
        codes, names = encode(persons)
        devices = np.append(places_among(names, self._device_names), np.int64(ABSENT))[codes]
        return pc.coalesce(
            self._names.take(pa.array(accounts).take(pa.array(devices, mask=devices < 0))), persons
        )
