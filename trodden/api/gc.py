"""Removing what the store no longer needs."""

from msgspec.structs import replace

from storage import commits, filesystems
from storage.commits import Removed
from trodden.project import CONFIG, Config, Project


def gc(*, config: Config = CONFIG) -> Removed:
    """Remove every file that the newest commit does not name, and what killed runs left behind."""
    store = Project.load(config).store
    with filesystems.exclusive(store.locate("lock")):
        manifest = commits.latest(store)
        if commits.has_uncommitted(store, manifest):
            # Taking the next number first means that no run can still commit those files.
            manifest = replace(manifest, version=manifest.version + 1, writer="")
            commits.commit(store, manifest)
        commits.publish_exports(store, manifest)
        return commits.collect_garbage(store, manifest, keep_previous=False)
