"""The snapshot: one whole state of the store. Readers follow it alone, so any other file is garbage."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from clickstream.errors import TroddenError
from storage.files import File, checksum
from storage.ledger import Ledger

FORMAT = 1
EXPORTS = "exports"  # the dataset whose files are copied to their partition's key after each commit


class Partition(Struct, frozen=True, omit_defaults=True):
    """The unit that is rebuilt when the fingerprint of its inputs and settings changes."""

    fingerprint: str
    files: tuple[File, ...] = ()
    facts: dict[str, Any] = {}  # small JSON values that readers need without opening a file

    def shard(self, shard: int) -> list[File]:
        return [file for file in self.files if file.shard == shard]


class Built(Struct, frozen=True):
    """What a part (paths, profiles...) was last brought up to date with."""

    settings: dict[str, Any]
    events: str


class Snapshot(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    version: int = 0  # the number of its commit; 0 is the empty store
    committed: str = ""
    writer: str = ""  # the run that committed it
    erases: bool = False  # no earlier commit may be kept
    ledger: Ledger = field(default_factory=Ledger)
    datasets: dict[str, dict[str, Partition]] = {}
    built: dict[str, Built] = {}
    exported: tuple[str, ...] = ()  # every stable name that has been written, and so may have to be removed

    def dataset(self, name: str) -> dict[str, Partition]:
        return self.datasets.get(name, {})

    def with_dataset(self, name: str, partitions: Mapping[str, Partition]) -> "Snapshot":
        """This state with a whole dataset replaced."""
        datasets = {**self.datasets, name: dict(sorted(partitions.items()))}
        return replace(self, datasets={key: dataset for key, dataset in datasets.items() if dataset})

    def without(self, datasets: Collection[str]) -> "Snapshot":
        return replace(
            self, datasets={name: each for name, each in self.datasets.items() if name not in datasets}
        )

    def with_exports(self, prefix: str, partitions: Mapping[str, Partition]) -> "Snapshot":
        """This state with the exports whose names begin with `prefix` replaced. Each has one file."""
        others = {name: each for name, each in self.dataset(EXPORTS).items() if not name.startswith(prefix)}
        exported = tuple(sorted({*self.exported, *partitions}))
        return replace(self.with_dataset(EXPORTS, {**others, **partitions}), exported=exported)

    def files(self) -> Iterator[File]:
        for piece in self.ledger.pieces():
            yield from piece.events
            yield from piece.rejects
        for partitions in self.datasets.values():
            for partition in partitions.values():
                yield from partition.files


class _Header(Struct):
    format: int


class _Envelope(Struct):
    format: int
    checksum: str
    manifest: msgspec.Raw


def encode_snapshot(snapshot: Snapshot) -> bytes:
    body = msgspec.json.encode(snapshot, order="deterministic")
    return msgspec.json.encode(_Envelope(FORMAT, checksum(body), msgspec.Raw(body))) + b"\n"


def decode_snapshot(data: bytes, url: str) -> Snapshot:
    try:
        if (found := msgspec.json.decode(data, type=_Header).format) > FORMAT:
            raise TroddenError(
                f"{url} is in store format {found}, and this Trodden reads up to {FORMAT}: upgrade Trodden"
            )
        envelope = msgspec.json.decode(data, type=_Envelope)
        if checksum(bytes(envelope.manifest)) != envelope.checksum:
            raise TroddenError(f"{url} is damaged: it does not match its checksum")
        return msgspec.json.decode(envelope.manifest, type=Snapshot)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TroddenError(f"{url} is damaged: {error}") from None
