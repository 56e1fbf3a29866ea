"""Point-in-time identity: who each person appeared to be on an earlier day, before later sign-ins.

Buyers nearly always sign in. Linked with hindsight, a buyer's past would hold all their devices and anyone
else's only one, and a model would learn to tell who is going to sign in from that alone.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import ABSENT, Ints, Mask, encode, group, mask_of, places_among, times_of
from clickstream.identity.names import ACCOUNT_PREFIX, account_names, device_names
from clickstream.identity.people import People
from clickstream.time.lengths import NEVER


class Versions:
    """A version is a person as they seemed at one of the `instants`, where a later sign-in changes that.

    It also holds for the instants before, back to the person's previous version. They are numbered by
    person and then by instant.
    """

    def __init__(self, people: People, instants: Ints) -> None:
        self._people, self._instants = people, instants
        spans = people.spans
        # For each span, the last of the instants before its sign-in.
        last_before = np.searchsorted(instants, spans.signed_in, "right") - 1
        reaches_back = (last_before >= 0) & (spans.starts < instants[last_before])
        firsts = np.flatnonzero(spans.is_first & (last_before >= 0))
        gaining, losing = np.flatnonzero(reaches_back), np.flatnonzero(reaches_back & ~spans.is_first)
        persons = [
            device_names(spans.device_ids.take(spans.devices[firsts])),
            account_names(spans.account_ids.take(spans.accounts[np.append(gaining, losing - 1)])),
        ]
        names, positions = pa.concat_arrays(persons), last_before[np.concatenate([firsts, gaining, losing])]
        ends = np.append(spans.signed_in[firsts], instants[positions[len(firsts) :]])
        _, rows = group(encode(names)[0], positions)
        self.persons: pa.StringArray = names.take(rows)
        self.positions: Ints = positions[rows]  # among the instants
        self.successors = people.successors(self.persons)
        self._is_device = np.append(~mask_of(pc.starts_with(self.persons, ACCOUNT_PREFIX)), False)
        # Each person's version at each instant. The last column is for persons with no version.
        numbers, self._names = encode(self.persons)
        self._by_position = np.full((len(instants), len(self._names) + 1), ABSENT, np.int32)
        self._by_position[self.positions, numbers] = np.arange(len(numbers))
        self._devices, self._ends = self._last_times(names, ends)

    def may_hold(self, events: pa.Table) -> Mask:
        """A cheap prefilter that keeps every event of a version.

        Most events are on other devices, or too late.
        """
        codes, names = encode(events["user"])
        ends = np.append(self._ends[places_among(names, self._devices)], -NEVER)
        held: Mask = times_of(events) < ends[codes]
        return held

    def events(self, events: pa.Table) -> Iterator[tuple[Ints, Ints]]:
        """For each instant, some rows of these events and the version that each is part of.

        An account's version ends at its instant. A device's goes on until the device signs in.
        """
        *persons, revealed = self._people.with_hindsight(events)
        times, (final, at_first) = times_of(events), map(self._numbered, persons)
        for position, instant in enumerate(self._instants):
            versions = self._by_position[position][np.where(revealed >= instant, at_first, final)]
            rows = np.flatnonzero((versions >= 0) & (self._is_device[versions] | (times < instant)))
            yield rows, versions[rows]

    def _last_times(self, persons: pa.StringArray, ends: Ints) -> tuple[pa.StringArray, Ints]:
        """Each `user` that these persons' events can have, and the last of its persons' `ends`."""
        logged, owners = self._people.logged(persons)
        codes, devices = encode(logged)
        lasts = np.full(len(devices) + 1, -NEVER)  # the extra entry is for all other devices
        np.maximum.at(lasts, codes, ends[owners])
        return devices, lasts

    def _numbered(self, persons: pa.DictionaryArray) -> Ints:
        codes, names = encode(persons)
        return places_among(names, self._names)[codes]
