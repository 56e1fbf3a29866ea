"""One HTML file that opens offline."""

import os
from datetime import UTC, datetime
from pathlib import Path

from clickstream.errors import TroddenError
from clickstream.time.calendar import instant
from mr.runtime.runners import open_runner
from mr.runtime.settings import RunnerSettings
from storage import filesystems
from storage.snapshot import Snapshot
from trodden.nightly.stages.report import current, rows_since
from trodden.project import CONFIG, Config, Project, read

OUTPUT = "trodden-report.html"


def write_report(output: str | os.PathLike[str] = OUTPUT, *, config: Config = CONFIG) -> Path:
    """Write the report on the store as it is now, and return its path. It reads no logs."""
    page = read(config, None, _report)
    with filesystems.naming(output):
        Path(output).write_bytes(page)
    return Path(output)


def _report(project: Project, snapshot: Snapshot) -> bytes:
    if not snapshot.version:
        raise TroddenError(f"{project.store.url} is empty: run `trodden run`")
    if "paths" in snapshot.built:
        project = project.as_built(snapshot, "paths")
    if file := current(project, snapshot):
        return project.store.read(file)
    from trodden.report.compose import compose
    from trodden.report.draft import Draft

    # A reader starts no cluster, whichever runner the nights use.
    with open_runner(RunnerSettings(), project.folder, lambda done, total: None) as runner:
        draft = Draft(project, snapshot, runner, instant(datetime.now(UTC)))
        return compose(draft, rows_since(project, snapshot, snapshot).added)
