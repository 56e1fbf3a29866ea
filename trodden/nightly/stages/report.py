"""Stage: the report, which each commit copies to report.html in the store."""

import msgspec

from storage.files import File, fingerprint
from storage.snapshot import Snapshot
from trodden import __version__
from trodden.datasets.base import Partition, Partitioned
from trodden.datasets.registry import all_datasets
from trodden.datasets.report import REPORT, REPORT_NAME
from trodden.nightly.stages.base import Night
from trodden.project import Project
from trodden.state.health import status_of


def stale(project: Project, snapshot: Snapshot) -> str | None:
    return None if current(project, snapshot) else f"write {REPORT_NAME}"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    from trodden.report.compose import compose

    file = night.project.store.write(
        "report", ".html", compose(night.project, snapshot, night.runner, night.now)
    )
    return REPORT.put(snapshot, {REPORT_NAME: Partition(_fingerprint(night.project, snapshot), (file,))})


def current(project: Project, snapshot: Snapshot) -> File | None:
    """The stored report, if it shows this state."""
    stored = REPORT.of(snapshot).get(REPORT_NAME)
    return stored.files[0] if stored and stored.fingerprint == _fingerprint(project, snapshot) else None


def _fingerprint(project: Project, snapshot: Snapshot) -> str:
    shown = {
        name: [partition.fingerprint for partition in dataset.of(snapshot).values()]
        for name, dataset in all_datasets().items()
        if isinstance(dataset, Partitioned) and not dataset.is_exported
    }
    status = status_of(project, snapshot)
    behind = [part for part in status.behind if part != "report"]
    status = msgspec.structs.replace(status, store="", committed=None, behind=behind)
    settings = project.settings
    return fingerprint(shown, status, settings.known, settings.campaign, __version__, REPORT.version)
