"""Reading who is who from the stored sign-ins."""

from msgspec import Struct

from clickstream.identity.people import People
from storage.files import File
from storage.store import Store


class Links(Struct, frozen=True):
    """All that `People` are made from, as plain data that a task can be sent."""

    file: File
    lookback: int
    timeout: int
    placeholders: list[str]

    def read(self, store: Store) -> People:
        return People(store.read_table(self.file), self.lookback, self.timeout, self.placeholders)
