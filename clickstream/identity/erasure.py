"""What must go when devices and accounts are forgotten."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import mask_of, whole
from clickstream.identity.names import ACCOUNT_PREFIX, account_names, device_names
from clickstream.identity.people import People


@dataclass(frozen=True)
class Erasure:
    devices: set[str]  # by their names as persons: their every event goes
    # The accounts, and the shared devices that first became one of them. These names leave every list.
    persons: set[str] = field(default_factory=set)
    # Shared devices, with the stretches of time in which their anonymous events were these accounts'.
    stretches: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    placeholders: list[str] = field(default_factory=list)  # an event that names one is anonymous

    @classmethod
    def of(cls, names: Collection[str], people: People, held: Collection[tuple[int, int]]) -> "Erasure":
        """Of these persons. Stretches are cut to the times that are `held`, as others may be another's."""
        accounts = pa.array([name for name in names if name.startswith(ACCOUNT_PREFIX)], pa.string())
        pairs, spans = people.pairs, people.spans
        is_theirs = pc.is_in(pairs["user"], accounts)
        shared = whole(pairs["device"].filter(pc.invert(is_theirs)))
        own = whole(pairs["device"].filter(pc.and_not(is_theirs, pc.is_in(pairs["device"], shared))))

        chosen = mask_of(pc.is_in(account_names(spans.account_ids), accounts))[spans.accounts]
        chosen &= mask_of(pc.is_in(spans.device_ids, shared))[spans.devices]
        stretches: dict[str, list[tuple[int, int]]] = {}
        for device, start, stop in zip(
            spans.device_ids.take(spans.devices[chosen]).to_pylist(),
            spans.starts[chosen].tolist(),
            spans.stops[chosen].tolist(),
            strict=True,
        ):
            for since, until in held:
                if since < stop and start < until:
                    stretches.setdefault(device, []).append((max(start, since), min(stop, until)))

        became_them = device_names(spans.device_ids.take(spans.devices[chosen & spans.is_first]))
        devices = {*device_names(own).to_pylist(), *(n for n in names if not n.startswith(ACCOUNT_PREFIX))}
        return cls(
            devices,
            {*accounts.to_pylist(), *became_them.to_pylist()},
            stretches,
            people.placeholders.to_pylist(),
        )
