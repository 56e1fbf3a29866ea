"""Job: the sign-ins and devices of new days, and from those of all days the links between the two.

Mappers drop all but a sliver of the events, so one reducer is enough to see every account whole.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import compact, encode, split_by, times_of, whole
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
from mr.runtime.bundles import bundles
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from storage.files import File

_ROWS_PER_MERGE = 4_000_000


class Day(Struct, frozen=True):
    sign_ins: File
    devices: File


class LinkSpec(Struct, frozen=True):
    settings: IdentitySettings
    timeout: int
    timezone: str
    days: frozenset[int]  # that are to be read
    stored: dict[int, Day]  # all others
    month: list[int]


class Linked(Struct, frozen=True):
    days: dict[int, Day]  # that were read
    links: File
    placeholders: list[Placeholder]
    digests: dict[str, str]
    accounts: int
    linked_devices: int
    shared_devices: int
    devices: int
    device_days: int


class LinkDevices(Job[LinkSpec, EventTask, Linked]):
    """An empty task wakes the reducer. A block has some of a day's sign-ins, or of its devices."""

    def mapper(self, _: None, task: EventTask) -> Iterator[tuple[int, Block]]:
        if not task:
            yield 0, Block(0, pa.table({}))
            return
        events = concat_events(self.store.read_table(each.file, ["user", "time", ACCOUNT]) for each in task)
        for day, rows in split_by(events, Calendar(self.spec.timezone).days(times_of(events))):
            if day in self.spec.days:
                yield 0, Block(day, pa.table({"device": devices_in(rows)}))
                yield 0, Block(day, compact(sign_ins_of(rows)))

    def reducer(self, _: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Linked]]:
        spec, calendar = self.spec, Calendar(self.spec.timezone)
        by_day = groupby((block for block in blocks if len(block.table)), lambda block: block.order)
        made = {day: self._write(day, [block.table for block in found]) for day, found in by_day}
        # After a change of time zone, a file may reach across a day on which it has nothing.
        made |= {day: self._write(day, []) for day in spec.days - made.keys()}
        days = dict(sorted((spec.stored | made).items()))

        sign_ins = SIGN_INS.empty_table()
        for files in bundles(
            (day.sign_ins for day in days.values()), lambda file: file.rows, _ROWS_PER_MERGE
        ):
            sign_ins = thinned(pa.concat_tables([sign_ins, *map(self.store.read_table, files)]))
        ignored = placeholders(sign_ins, spec.settings)
        sign_ins = without_accounts(sign_ins, [each.account for each in ignored])

        people = People(sign_ins, spec.settings.reach, spec.timeout)
        starts, stops = (np.array([calendar.start(day + n) for day in days], np.int64) for n in (0, 1))
        accounts_on_each = np.bincount(encode(people.pairs["device"])[0])
        month = [days[day].devices for day in spec.month]
        linked = Linked(
            days=made,
            links=self.store.write_table("links", sign_ins),
            placeholders=ignored,
            digests=dict(zip(map(day_name, days), people.spans.digests(starts, stops), strict=True)),
            accounts=pc.count_distinct(sign_ins["account"]).as_py(),
            linked_devices=len(accounts_on_each),
            shared_devices=int(np.count_nonzero(accounts_on_each > 1)),
            devices=self._count_devices(month),
            device_days=sum(file.rows for file in month),
        )
        yield None, linked

    def _write(self, day: int, tables: list[pa.Table]) -> Day:
        sign_ins = [each for each in tables if ACCOUNT in each.column_names] or [SIGN_INS.empty_table()]
        lists = (whole(each["device"]) for each in tables if ACCOUNT not in each.column_names)
        devices = pa.table({"device": pc.unique(pa.chunked_array(lists, pa.string())).sort()})
        return Day(
            self.store.write_table(f"sign-ins/day={day_name(day)}", thinned(pa.concat_tables(sign_ins))),
            self.store.write_table(f"devices/day={day_name(day)}", devices),
        )

    def _count_devices(self, files: list[File]) -> int:
        devices = pa.array([], pa.string())
        for some in bundles(files, lambda file: file.rows, _ROWS_PER_MERGE):
            read = (whole(self.store.read_table(file)["device"]) for file in some)
            devices = pc.unique(pa.chunked_array([devices, *read]))
        return len(devices)


if __name__ == "__main__":
    LinkDevices.run()
