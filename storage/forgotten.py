"""Who has been forgotten, in a form that names nobody."""

from hashlib import blake2b

import msgspec
from msgspec import Struct

from clickstream.identity.erasure import Erasure
from storage.files import File
from storage.store import Store


class Forgotten(Struct, frozen=True, omit_defaults=True):
    """The users who stay out, as keyed hashes."""

    key: str = ""
    hashes: frozenset[str] = frozenset()
    matched: frozenset[str] = frozenset()  # those of them that had events when they were forgotten
    # Those of them that name a person and no device: accounts, and devices that others also use.
    persons: frozenset[str] = frozenset()
    # For such a device, the stretches of time in which it was a forgotten account's.
    stretches: dict[str, list[tuple[int, int]]] = {}
    placeholders: frozenset[str] = frozenset()  # accounts that stand for none

    def hash(self, user: str) -> str:
        return blake2b(user.encode(), key=self.key.encode(), digest_size=16).hexdigest()

    def __contains__(self, user: str) -> bool:
        return bool(self.hashes) and self.hash(user) in self.hashes

    def including(self, erasure: Erasure) -> "Forgotten":
        devices = (self.hashes - self.persons).union(map(self.hash, erasure.devices))
        persons = self.persons.union(map(self.hash, erasure.persons)) - devices
        stretches = dict(self.stretches)
        for device, new in erasure.stretches.items():
            stretches[self.hash(device)] = sorted({*stretches.get(self.hash(device), ()), *new})
        placeholders = self.placeholders.union(
            map(self.hash, erasure.placeholders if erasure.stretches else ())
        )
        return Forgotten(self.key, devices | persons, self.matched, persons, stretches, placeholders)


def read_forgotten(store: Store, file: File | None) -> Forgotten:
    """There may be millions, so a job's spec names their file."""
    return msgspec.json.decode(store.read(file), type=Forgotten) if file else Forgotten()
