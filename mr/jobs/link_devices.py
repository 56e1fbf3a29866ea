"""Job: the sign-ins and devices of new days, and from those of all days the links between the two.

Sign-ins are shuffled by device to make the links, and by account to find the placeholders. Both happen at
once, so the links leave out last night's placeholders, `ignored`. If those change, the caller links again.

A single part, as on a laptop, needs less: its reducer sees every account, and reads the stored files itself.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import compact, encode, hash_names, split_by, times_of, whole
from clickstream.event import ACCOUNT, concat_events
from clickstream.identity.people import People
from clickstream.identity.settings import IdentitySettings
from clickstream.identity.sign_ins import (
    SIGN_INS,
    Placeholder,
    devices_in,
    placeholders,
    sign_ins_of,
    thinned,
    without_accounts,
)
from clickstream.time.calendar import Calendar, day_name
from mr.inputs.events import EventTask
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from storage.files import File

KINDS = _DEVICES, _SIGN_INS, _ACCOUNTS = range(3)  # each part has a key of each kind


class LinkSpec(Struct, frozen=True):
    settings: IdentitySettings
    timeout: int
    timezone: str
    days: list[int]  # all, ascending
    new_days: frozenset[int]  # whose events are read
    month: frozenset[int]
    ignored: tuple[str, ...]
    parts: int
    to_merge: frozenset[int] = frozenset()  # consecutive days, whose sign-ins are also stored together


class StoredSignIns(Struct, frozen=True):
    """Files with their days, or with the first of several."""

    sign_ins: list[tuple[int, File]] = []
    devices: list[tuple[int, File]] = []


class LinkedDevices(Struct, frozen=True, tag=True):
    new_days: dict[int, File]
    merged: File | None
    links: File
    digests: list[int]  # for each day
    linked_devices: int
    shared_devices: int


class CountedDevices(Struct, frozen=True, tag=True):
    new_days: dict[int, File]
    devices: int  # in the month


class CountedAccounts(Struct, frozen=True, tag=True):
    accounts: int  # but for the placeholders
    placeholders: list[Placeholder]


LinkTask = EventTask | StoredSignIns
LinkResult = LinkedDevices | CountedDevices | CountedAccounts


class LinkDevices(Job[LinkSpec, LinkTask, LinkResult]):
    """Blocks are ordered by day. An empty task makes every part write its links, even if it has none."""

    def mapper(self, _: None, task: LinkTask) -> Iterator[tuple[int, Block]]:
        if isinstance(task, StoredSignIns):
            for kind, files in (_DEVICES, task.devices), (_SIGN_INS, task.sign_ins):
                for day, file in files:
                    if self.spec.parts == 1:
                        yield kind, note(file, day)
                    else:
                        yield from self._by_part(kind, day, self.store.read_table(file))
        elif task:
            yield from self._read(task)
        else:
            for part in range(self.spec.parts):
                yield part * len(KINDS) + _SIGN_INS, Block(0, SIGN_INS.empty_table())

    def reducer(self, key: int, blocks: Iterator[Block]) -> Iterator[tuple[None, LinkResult]]:
        part, kind = divmod(key, len(KINDS))
        by_day = groupby((block for block in blocks if len(block.table)), lambda block: block.order)
        days = ((day, pa.concat_tables(map(self._rows, found))) for day, found in by_day)
        if kind == _DEVICES:
            yield None, self._count_devices(days)
        elif kind == _ACCOUNTS:
            yield None, self._count_accounts(pa.concat_tables(rows for _, rows in days))
        else:
            written, merged, sign_ins = self._merge(days)
            yield None, self._link(part, written, merged, without_accounts(sign_ins, self.spec.ignored))
            if self.spec.parts == 1:
                yield None, self._count_accounts(sign_ins)

    def _rows(self, block: Block) -> pa.Table:
        is_file = "device" not in block.table.column_names
        return self.store.read_table(read_note(block, File)) if is_file else block.table

    def _read(self, task: EventTask) -> Iterator[tuple[int, Block]]:
        events = concat_events(self.store.read_table(each.file, ["user", "time", ACCOUNT]) for each in task)
        for day, rows in split_by(events, Calendar(self.spec.timezone).days(times_of(events))):
            if day in self.spec.new_days:
                yield from self._by_part(_DEVICES, day, pa.table({"device": devices_in(rows)}))
                yield from self._by_part(_SIGN_INS, day, compact(sign_ins_of(rows)))

    def _by_part(self, kind: int, day: int, rows: pa.Table) -> Iterator[tuple[int, Block]]:
        if self.spec.parts == 1:
            yield kind, Block(day, rows)
            return
        codes, names = encode(rows["account" if kind == _ACCOUNTS else "device"])
        parts = (hash_names(names) % np.uint64(self.spec.parts)).astype(np.int64)[codes]
        yield from ((part * len(KINDS) + kind, Block(day, some)) for part, some in split_by(rows, parts))
        if kind == _SIGN_INS:
            # Safe only by account: thinning part of a day can hide a change of owner, but no first sign-in.
            yield from self._by_part(_ACCOUNTS, day, thinned(rows))

    def _merge(self, days: Iterator[tuple[int, pa.Table]]) -> tuple[dict[int, File], File | None, pa.Table]:
        """The files of the new days, that of the days `to_merge`, and the sign-ins of all."""
        written, older, others = {}, [SIGN_INS.empty_table()], list[pa.Table]()
        for day, rows in days:
            if day in self.spec.new_days:
                rows = thinned(rows)
                written[day] = self.store.write_table(f"sign-ins/day={day_name(day)}", rows)
            (older if day in self.spec.to_merge else others).append(rows)
        merged = thinned(pa.concat_tables(older))
        file = self.store.write_table("merged-sign-ins", merged) if len(merged) else None
        return written, file, thinned(pa.concat_tables([merged, *others]))

    def _link(
        self, part: int, written: dict[int, File], merged: File | None, sign_ins: pa.Table
    ) -> LinkedDevices:
        spec = self.spec
        people, calendar = People(sign_ins, spec.settings.reach, spec.timeout), Calendar(spec.timezone)
        starts, stops = (np.array([calendar.start(day + n) for day in spec.days], np.int64) for n in (0, 1))
        accounts_on_each = np.bincount(encode(people.pairs["device"])[0])
        return LinkedDevices(
            new_days=written,
            merged=merged,
            links=self.store.write_table("links", sign_ins, shard=part),
            digests=people.spans.digests(starts, stops),
            linked_devices=len(accounts_on_each),
            shared_devices=int(np.count_nonzero(accounts_on_each > 1)),
        )

    def _count_accounts(self, sign_ins: pa.Table) -> CountedAccounts:
        found = placeholders(sign_ins, self.spec.settings)
        return CountedAccounts(pc.count_distinct(sign_ins["account"]).as_py() - len(found), found)

    def _count_devices(self, days: Iterator[tuple[int, pa.Table]]) -> CountedDevices:
        written, month = {}, []
        for day, rows in days:
            if day in self.spec.new_days:
                rows = pa.table({"device": pc.unique(rows["device"]).sort()})
                written[day] = self.store.write_table(f"devices/day={day_name(day)}", rows)
            if day in self.spec.month:
                month.append(whole(rows["device"]))
        return CountedDevices(written, len(pc.unique(pa.chunked_array(month, pa.string()))))


if __name__ == "__main__":
    LinkDevices.run()
