"""The forgotten users. They are all in a manifest, so the spare has a copy and a night rewrites nothing."""

from collections.abc import Iterator

from storage.files import File
from storage.forgotten import Forgotten
from storage.snapshot import Snapshot
from storage.store import Store
from trodden.datasets.base import Dataset, Purge


class ForgottenUsers(Dataset[Forgotten]):
    kind = "source"

    @property
    def content_type(self) -> type[Forgotten]:
        return Forgotten

    def files(self, snapshot: Snapshot) -> Iterator[File]:
        return iter(())

    def purge(self, snapshot: Snapshot, purge: Purge) -> Snapshot:
        """The purge of the events enters them, since it finds which of them had any."""
        return snapshot

    def for_tasks(self, store: Store, snapshot: Snapshot) -> File | None:
        """What `read_forgotten` takes. Until its commit a manifest has no file, so this writes one."""
        if (manifest := snapshot.manifests.get(self.name)) is None:
            return None
        return manifest.file or store.write(self.name, ".json", manifest.read())


FORGOTTEN = ForgottenUsers(name="forgotten", schema=None)
