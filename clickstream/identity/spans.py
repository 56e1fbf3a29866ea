"""The time spans in which a device's anonymous events belong to an account."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pyarrow as pa

from clickstream.blocks import (
    ABSENT,
    Ints,
    Mask,
    changes,
    encode,
    group,
    hash_names,
    mix,
    places_among,
    times_of,
    unify,
)
from clickstream.time.lengths import NEVER


@dataclass(frozen=True)
class Spans:
    """Sorted by device and time. A device's spans are contiguous, and its last one has no end."""

    device_ids: pa.StringArray
    account_ids: pa.StringArray
    devices: Ints
    accounts: Ints
    starts: Ints
    stops: Ints
    signed_in: Ints  # the span's first sign-in. `starts` is earlier, by the lookback or the timeout

    @classmethod
    def of(cls, sign_ins: pa.Table, lookback: int, timeout: int) -> "Spans":
        """A device's first sign-in reaches back by `lookback`, and a later one by `timeout` at most.

        `sign_ins` is sorted by device, time and account, so the least account of an instant comes first.
        """
        (devices, device_ids), (accounts, account_ids) = map(
            encode, (sign_ins["device"], sign_ins["account"])
        )
        times = times_of(sign_ins)
        is_first_of_instant = changes(devices, times)
        devices, accounts, times = (
            devices[is_first_of_instant],
            accounts[is_first_of_instant],
            times[is_first_of_instant],
        )
        opens = changes(devices, accounts)
        is_first = changes(devices[opens])
        starts = np.where(
            is_first,
            times[opens] - max(lookback, timeout),
            np.maximum(times[opens] - timeout, np.roll(times, 1)[opens] + 1),
        )
        stops = np.where(np.roll(is_first, -1), NEVER, np.roll(starts, -1))
        return cls(device_ids, account_ids, devices[opens], accounts[opens], starts, stops, times[opens])

    def __len__(self) -> int:
        return len(self.devices)

    @cached_property
    def is_first(self) -> Mask:
        """Which are the first of their device."""
        return changes(self.devices)

    def where(self, chosen: Mask) -> "Spans":
        arrays = (getattr(self, field.name)[chosen] for field in fields(self)[2:])
        return Spans(self.device_ids, self.account_ids, *arrays)

    def codes(self, device_ids: pa.StringArray) -> Ints:
        """The code here of each of these distinct devices, or ABSENT if it never signed in."""
        return places_among(device_ids, self.device_ids)

    def find(self, devices: Ints, times: Ints) -> Ints:
        """The span that holds each of these instants on these devices, or ABSENT."""
        found = self._firsts[devices]
        if len(self):
            # Nearly all instants are in or before their device's first span, and need no search.
            later = np.flatnonzero((found >= 0) & (times >= self.stops[found]))
            found[times < self.starts[found]] = ABSENT
            if len(later):
                keys = self._key(devices[later], times[later])
                found[later] = np.searchsorted(self._keys, keys, "right") - 1
        return found

    @cached_property
    def _firsts(self) -> Ints:
        """Each device's first span. An extra last entry makes the code ABSENT map to ABSENT."""
        firsts = np.full(len(self.device_ids) + 1, ABSENT)
        firsts[self.devices[self.is_first]] = np.flatnonzero(self.is_first)
        return firsts

    @cached_property
    def _instants(self) -> Ints:
        return np.sort(self.starts)

    @cached_property
    def _keys(self) -> Ints:
        return self._key(self.devices, self.starts)

    def _key(self, devices: Ints, times: Ints) -> Ints:
        """A device and a time do not fit in one integer, but a device and a time's rank do."""
        return devices.astype(np.int64) * (len(self) + 1) + np.searchsorted(self._instants, times, "right")

    def digests(self, starts: Ints, stops: Ints) -> list[int]:
        """For each of these ascending days, a hash of who had which device at every instant of it.

        The hashes of different devices add up, modulo 2**64.
        """
        pairs = mix(
            hash_names(self.device_ids)[self.devices] ^ mix(hash_names(self.account_ids))[self.accounts]
        )
        # A span counts for each day that begins in it. The sums wrap, so it is added once and taken off once.
        steps = np.zeros(len(starts) + 1, np.uint64)
        np.add.at(steps, first := np.searchsorted(starts, self.starts), pairs)
        np.subtract.at(steps, np.searchsorted(starts, self.stops), pairs)
        sums = np.cumsum(steps)[:-1]
        # A span that begins during a day adds a hash of its start time to that day.
        within = self.starts < np.append(-NEVER, stops)[first]
        np.add.at(sums, first[within] - 1, mix(pairs + self.starts.astype(np.uint64))[within])
        return list(sums.tolist())


def differing(one: Spans, other: Spans, since: int) -> list[Spans]:
    """The spans of each that the other lacks, as far as they lie from this instant on."""
    sides = [side.where(side.stops > since) for side in (one, other)]
    device_codes, _ = unify([side.device_ids for side in sides])
    account_codes, _ = unify([side.account_ids for side in sides])
    rows = [
        (devices[side.devices], accounts[side.accounts], np.maximum(side.starts, since), side.stops)
        for side, devices, accounts in zip(sides, device_codes, account_codes, strict=True)
    ]
    numbers, _ = group(*map(np.concatenate, zip(*rows, strict=True)))
    is_alone = np.split(np.bincount(numbers)[numbers] == 1, [len(sides[0])])
    return [side.where(chosen) for side, chosen in zip(sides, is_alone, strict=True)]
