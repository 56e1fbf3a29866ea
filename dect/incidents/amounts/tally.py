"""One day's sessions as counts by column, for everyone and for each common value of each attribute.

Its size has a bound, whatever the traffic and however many pages, types and values there are.
"""

from functools import lru_cache
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from clickstream.actions import Action
from clickstream.blocks import Ints, lists, unlist, whole
from dect.locate import Slice

EVERYONE = "{}"
Measure = Literal["traffic", "sessions", "type", "overflow", "goal", "worth", "step"]


class Key(NamedTuple):
    """What a row counts. It has `sessions` and a `total` for each column.

    measure     name, detail         sessions                  total
    traffic                          all
    sessions                         all, in a slice for which the next three are counted
    type, goal  the action           those that have it        its events, up to MOST_REPEATS in a session
    worth       the action, a bin    those in that bin
    overflow    the type                                       its events beyond MOST_REPEATS
    step        a page, the next     those that took the step  that count, summed over all next steps
    """

    measure: Measure
    name: str | None = None
    detail: str | None = None
    who: str = EVERYONE  # the slice, in JSON

    @classmethod
    def of(cls, action: Action, who: str = EVERYONE) -> "Key":
        return cls("type" if action.is_whole_type else "goal", str(action), who=who)

    @property
    def slice(self) -> Slice:
        return _slice(self.who)


@lru_cache(10_000)
def _slice(text: str) -> Slice:
    return msgspec.json.decode(text, type=Slice)


SCHEMA = pa.schema(
    {"key": pa.string(), "first": pa.int64(), **dict.fromkeys(("sessions", "total"), pa.list_(pa.int64()))}
)


class Tally(NamedTuple):
    keys: pa.StringArray  # each a `Key` in JSON. Days have much the same, so few need decoding
    first: int  # the number of its first column
    counts: Ints  # by `sessions` or `total`, key and column

    def to_table(self) -> pa.Table:
        _, rows, width = self.counts.shape
        series = (lists(np.arange(rows + 1) * width, each.ravel()) for each in self.counts)
        return pa.table([self.keys, np.full(rows, self.first), *series], schema=SCHEMA)

    @classmethod
    def from_table(cls, table: pa.Table) -> "Tally":
        counts = np.stack([unlist(table[name])[1].to_numpy() for name in ("sessions", "total")])
        return cls(whole(table["key"]), table["first"][0].as_py(), counts.reshape(2, len(table), -1))


def read_keys(texts: pa.StringArray) -> list[Key]:
    return list(map(msgspec.json.Decoder(Key).decode, texts.to_pylist()))
