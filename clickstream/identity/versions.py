"""Persons as they seemed on earlier days, before the sign-ins that have since been made.

Buyers nearly always sign in. Linked with hindsight, a buyer's past would hold all their devices and anyone
else's only one, and a model would learn to tell who is going to sign in from that alone.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import ABSENT, Ints, encode, times_of, whole
from clickstream.identity.names import ACCOUNT_PREFIX, account_names, device_names
from clickstream.identity.people import People


class Versions:
    """A version is a person as they seemed at one of the `instants`, where a later sign-in changes that.

    It also holds for the instants before, back to the person's previous version. They are numbered by
    person and then by instant.
    """

    def __init__(self, people: People, instants: Ints) -> None:
        self._people, self._instants = people, instants
        spans = people.spans
        # The last instant that knew nothing of each span.
        unaware = np.searchsorted(instants, spans.signed_in, "right") - 1
        reaches_back = (unaware >= 0) & (spans.starts < instants[unaware])
        firsts = np.flatnonzero(spans.is_first & (unaware >= 0))
        gaining, losing = np.flatnonzero(reaches_back), np.flatnonzero(reaches_back & ~spans.is_first)
        persons = [
            device_names(spans.device_ids.take(spans.devices[firsts])),
            account_names(spans.account_ids.take(spans.accounts[np.append(gaining, losing - 1)])),
        ]
        table = pa.table(
            {
                "person": pa.concat_arrays(persons),
                "instant": unaware[np.concatenate([firsts, gaining, losing])],
            }
        )
        table = table.group_by(table.column_names, use_threads=False).aggregate([])
        table = table.sort_by([("person", "ascending"), ("instant", "ascending")])
        self.persons: pa.StringArray = whole(table["person"])
        self.positions: Ints = table["instant"].to_numpy()  # among the instants
        self.heirs = people.heirs(self.persons)

    @cached_property
    def devices(self) -> pa.StringArray:
        """No other device's event is part of any version."""
        return self._people.logged_as(pc.unique(self.persons))

    def events(self, events: pa.Table) -> Iterator[tuple[Ints, Ints]]:
        """For each instant, some rows of these events and the version that each is part of.

        An account's version ends at its instant. A device's goes on until the device signs in.
        """
        (final, final_names), times = encode(self._people.of(events)), times_of(events)
        at_first, revealed = self._people.before_sign_in(events)
        first, first_names = encode(at_first)
        is_device = ~pc.starts_with(self.persons, ACCOUNT_PREFIX).to_numpy(zero_copy_only=False)
        for position in np.unique(self.positions).tolist():
            own, instant = np.flatnonzero(self.positions == position), self._instants[position]
            numbers = [
                np.append(own, ABSENT)[
                    pc.index_in(names, self.persons.take(own)).fill_null(ABSENT).to_numpy()
                ]
                for names in (first_names, final_names)
            ]
            versions = np.where(revealed >= instant, numbers[0][first], numbers[1][final])
            rows = np.flatnonzero((versions >= 0) & (is_device[versions] | (times < instant)))
            yield rows, versions[rows]
