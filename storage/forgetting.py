"""Which events are those of forgotten users."""

import numpy as np
import pyarrow as pa

from clickstream.blocks import Mask, encode, times_of
from clickstream.event import ACCOUNT
from clickstream.identity.names import account_names, device_names
from storage.forgotten import Forgotten


def forgotten_rows(events: pa.Table, forgotten: Forgotten) -> tuple[Mask, frozenset[str]]:
    """The rows that may not be stored, and the hashes of the forgotten users who have any of them."""
    devices, ids = encode(events["user"])
    logged = list(map(forgotten.hash, ids.to_pylist()))
    # A device is forgotten by its name as a person, or by its id where nothing was linked.
    names = device_names(ids)
    named = logged if names is ids else list(map(forgotten.hash, names.to_pylist()))
    matched = forgotten.hashes.intersection([*logged, *named]) - forgotten.persons
    gone = np.array([*(a in matched or b in matched for a, b in zip(logged, named, strict=True)), False])[
        devices
    ]

    is_anonymous = np.ones(len(events), np.bool_)
    if ACCOUNT in events.column_names:
        accounts, ids = encode(events[ACCOUNT])
        named = list(map(forgotten.hash, account_names(ids).to_pylist()))
        matched |= forgotten.hashes.intersection(named)
        gone |= np.array([*(each in matched for each in named), False])[accounts]
        if forgotten.stretches:
            stand_for_none = (forgotten.hash(each) in forgotten.placeholders for each in ids.to_pylist())
            is_anonymous = np.array([*stand_for_none, True])[accounts]

    times = times_of(events)
    for code, device in enumerate(logged if forgotten.stretches else ()):
        for start, stop in forgotten.stretches.get(device, ()):
            gone |= is_anonymous & (devices == code) & (start <= times) & (times < stop)
    return gone, matched
