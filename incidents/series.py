"""What is watched. A series is a key, and its successes and trials in each bucket of the grid."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct
from scipy.sparse import csr_array

from clickstream.actions import Action
from clickstream.blocks import Mask, encode, group, offsets_of, unlist
from dect.grid import Floats, Grid
from dect.locate import Slice
from incidents.incident import Path
from metrics.activity import KEYS, SCHEMA
from metrics.sums import PERIOD

# measure   successes                                       trials
# path      the sessions that took the path                 that count, over all targets of its context
# traffic   the sessions                                    time; for a slice, all sessions
# reach     the sessions that have the action               the sessions
# repeats   its bouts of more than one event                its bouts; a tag that doubles leaves none single
# flood     its events far beyond what a person has         time
# valued    the conversions that have a value               the conversions
# value     those whose value is in `bin` or above          those that have one
Measure = Literal["path", "traffic", "reach", "repeats", "flood", "valued", "value"]
EVERYONE = (None, None)  # as an attribute and a value

_RARE = 1e-3  # of a day's sessions: a value with fewer can be in no incident, and is not held


class Key(Struct, frozen=True):
    measure: Measure
    path: Path  # for the other measures, the target `event:TYPE` alone
    action: Action | None = None
    attribute: str | None = None
    value: str | None = None
    bin: int = 0

    @property
    def slice(self) -> tuple[str | None, str | None]:
        return self.attribute, self.value

    @property
    def who(self) -> list[Slice]:
        return [{self.attribute: self.value}] if self.attribute else []

    @property
    def page(self) -> str | None:
        """Where the visitor stood."""
        return self.path.context[-1] if self.path.context else None

    @property
    def kind(self) -> int:
        """A share of everything, of the entries, or of a page's visitors: each has its own noise."""
        return bool(self.path.context) + (self.page is not None)


class Panel(NamedTuple):
    """Series of one family, which share a part of the false alarms."""

    keys: list[Key]
    successes: Floats
    trials: Floats
    usable: Mask  # where each can be judged; elsewhere its counts are 0
    weights: Floats  # by which they share the false alarms
    is_share: bool = True
    others: float = 0  # the weights of series that were watched too, and are not here


Row = tuple[str | None, ...]  # the `KEYS` of a sum


class SeriesSums:
    """The stored sums of all days, by bucket. Buckets that cannot be judged are 0."""

    def __init__(
        self,
        activity: Iterable[pa.Table],
        traffic: Iterable[pa.Table],
        grid: Grid,
        judged: Mask,
        read_anew: Mapping[str, int],
    ) -> None:
        """`traffic` is as from `sums_by_each`. `read_anew` has the time of each attribute's reader change."""
        self.grid, self.judged = grid, judged
        tables = chain([SCHEMA.empty_table()], activity, map(_as_activity, traffic))
        names, self._sums = self._stacked(tables)
        rows, firsts = group(*(encode(names[name])[0] for name in KEYS))
        keys = (names[name].take(firsts).cast(pa.string()).to_pylist() for name in KEYS)
        self._rows = defaultdict[str, dict[Row, int]](dict)  # by measure
        for row, key in enumerate(zip(*keys, strict=True)):
            self._rows[key[0]][key[1:]] = row
        # The sums stay as they are stored, a row for each key and day. `_stored` has the rows of each key.
        places = rows, np.arange(len(rows))
        self._stored = csr_array((np.ones(len(rows), np.bool_), places), (len(firsts) + 1, len(rows)))
        self.sessions = self.one("sessions")
        self.known = self._known(read_anew)

    def keys(self, measure: str) -> list[Row]:
        """Each as its name, detail, attribute and value, in an order that the data's cuts do not change."""
        return sorted(self._rows[measure], key=repr)

    def of(self, measure: str, keys: Sequence[Row]) -> Floats:
        """A row of buckets for each key, with zeros for one that was never stored."""
        own = self._stored[[self._rows[measure].get(key, -1) for key in keys]]
        sums = self._sums[own.indices]
        cells = sums.data, sums.indices, sums.indptr[own.indptr]  # a key's days become one row
        matrix: Floats = csr_array(cells, (len(keys), len(self.grid))).toarray()
        return matrix

    def _stacked(self, tables: Iterable[pa.Table]) -> tuple[pa.Table, csr_array]:
        """The tables' keys, and their sums by bucket. Buffers grow in place, so that no sum is held twice."""
        keys, lengths, values, columns = [], [], bytearray(), bytearray()
        for table in tables:
            (own, periods), (_, amounts) = unlist(table["periods"]), unlist(table["amounts"])
            codes = periods.dictionary_encode()
            buckets = np.searchsorted(self.grid.edges, codes.dictionary.to_numpy(), "right") - 1
            is_judged, places = np.append(self.judged, False)[buckets], codes.indices.to_numpy()
            values += np.multiply(amounts.to_numpy(), is_judged.take(places), dtype=np.float32).data
            columns += (buckets * is_judged).astype(np.int32).take(places).data
            keys.append(table.select(KEYS))
            lengths.append(own)
        offsets = offsets_of(np.concatenate(lengths)).astype(np.int32)
        cells = np.frombuffer(values, np.float32), np.frombuffer(columns, np.int32), offsets
        return pa.concat_tables(keys).combine_chunks(), csr_array(cells, (len(offsets) - 1, len(self.grid)))

    def one(self, measure: str, name: str | None = None, slice: Row = EVERYONE) -> Floats:
        row: Floats = self.of(measure, [(name, None, *slice)])[0]
        return row

    def on_days_with(self, amounts: Floats) -> Mask:
        days: Mask = (self.grid.by_day(amounts) > 0)[..., self.grid.day]
        return days

    def _known(self, read_anew: Mapping[str, int]) -> dict[str, Mask]:
        """For each attribute, the buckets in which it can be used: not on the day that it first appears."""
        keys, known, grid = self.keys("traffic"), {}, self.grid
        for name in sorted({key[2] for key in keys if key[2]}):
            has = self.on_days_with(
                self.of("traffic", [key for key in keys if key[2] == name and key[3]]).sum(axis=0)
            )
            since = max(has.argmax(), np.searchsorted(grid.edges[:-1], read_anew.get(name, 0), "right") - 1)
            is_late = self.sessions[:since].any()
            known[name] = has & (grid.day >= grid.day[since] + is_late)
        return known


def _as_activity(sums: pa.Table) -> pa.Table:
    """A day's sessions by the value of each attribute, which are stored for rare values too."""
    rows, _ = group(*(encode(sums[name])[0] for name in ("attribute", "value")))
    totals = np.bincount(rows, sums["sessions"].to_numpy())
    sums = sums.filter(totals[rows] >= _RARE * totals.max())
    nothing, offsets = pa.nulls(len(sums), pa.string()), np.arange(len(sums) + 1)
    lists = (pa.ListArray.from_arrays(offsets, sums[name].combine_chunks()) for name in (PERIOD, "sessions"))
    keys = pa.repeat("traffic", len(sums)), nothing, nothing, sums["attribute"], sums["value"]
    return pa.table([*keys, *lists], SCHEMA.names).cast(SCHEMA)
