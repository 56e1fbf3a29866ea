"""Sessions as flat arrays, and their stored form."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, decode, encode, lists, offsets_of, times_of, unlist


@dataclass(frozen=True)
class Sessions:
    """Session i began at `start[i]` and took `steps[offsets[i]:offsets[i + 1]]`. None names its user."""

    names: pa.StringArray
    start: Ints  # ascending
    offsets: Ints
    steps: Ints  # codes into `names`
    event_types: pa.StringArray
    events: Ints  # the events that are no step, in order: codes into `event_types`
    event_steps: Ints  # the step that each belongs to: ascending positions in `steps`

    def __len__(self) -> int:
        return len(self.start)

    def to_table(self) -> pa.Table:
        event_offsets = np.searchsorted(self.event_steps, self.offsets)
        within = self.event_steps - np.repeat(self.offsets[:-1], np.diff(event_offsets))
        return pa.table(
            {
                "start": pa.array(self.start, pa.timestamp("us", "UTC")),
                "steps": lists(self.offsets, decode(self.steps, self.names)),
                "events": lists(event_offsets, decode(self.events, self.event_types)),
                "event_steps": lists(event_offsets, within.astype(np.int32)),
            }
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        lengths, step_names = unlist(table["steps"])
        event_counts, within = unlist(table["event_steps"])
        steps, names = encode(step_names)
        events, event_types = encode(unlist(table["events"])[1])
        offsets = offsets_of(lengths)
        event_steps = within.to_numpy() + np.repeat(offsets[:-1], event_counts)
        return cls(names, times_of(table, "start"), offsets, steps, event_types, events, event_steps)
