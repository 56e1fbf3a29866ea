"""Stage: the report, which each commit copies to report.html in the store."""

import msgspec

from storage.files import File, fingerprint
from storage.manifest import EXPORTS, Manifest, Partition
from trodden import __version__
from trodden.health import status_of
from trodden.project import Project
from trodden.stages.base import Night

# It shows incident ids, which depend on the run before, so a rebuild need not equal it.
DATASETS: tuple[str, ...] = ()
NAME = "report.html"
_VERSION = 1


def stale(project: Project, manifest: Manifest) -> str | None:
    return None if current(project, manifest) else f"write {NAME}"


def build(night: Night, manifest: Manifest) -> Manifest:
    from trodden.report.compose import compose

    file = night.project.store.write(
        "report", ".html", compose(night.project, manifest, night.runner, night.now)
    )
    return manifest.with_exports(NAME, {NAME: Partition(_fingerprint(night.project, manifest), (file,))})


def current(project: Project, manifest: Manifest) -> File | None:
    """The stored report, if it shows this state."""
    stored = manifest.dataset(EXPORTS).get(NAME)
    return stored.files[0] if stored and stored.fingerprint == _fingerprint(project, manifest) else None


def _fingerprint(project: Project, manifest: Manifest) -> str:
    shown = {
        name: [partition.fingerprint for partition in dataset.values()]
        for name, dataset in manifest.datasets.items()
        if name != EXPORTS
    }
    status = status_of(project, manifest)
    behind = [part for part in status.behind if part != "report"]
    status = msgspec.structs.replace(status, store="", committed=None, behind=behind)
    settings = project.settings
    return fingerprint(shown, status, settings.known, settings.campaign, __version__, _VERSION)
