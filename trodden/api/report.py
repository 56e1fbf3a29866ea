"""One HTML file that opens offline."""

import os
from datetime import UTC, datetime
from pathlib import Path

from clickstream.calendar import instant
from clickstream.errors import TroddenError
from mr.runners import open_runner
from mr.settings import RunnerSettings
from storage.manifest import Manifest
from trodden.project import CONFIG, Config, Project, read
from trodden.stages.report import current

OUTPUT = "trodden-report.html"


def write_report(output: str | os.PathLike[str] = OUTPUT, *, config: Config = CONFIG) -> Path:
    """Write the report on the store as it is now, and return its path. It reads no logs."""
    Path(output).write_bytes(read(config, None, _report))
    return Path(output)


def _report(project: Project, manifest: Manifest) -> bytes:
    if not manifest.version:
        raise TroddenError(f"{project.store.url} is empty: run `trodden run`")
    if "paths" in manifest.built:
        project = project.as_built(manifest, "paths")
    if file := current(project, manifest):
        return project.store.read(file)
    from trodden.report.compose import compose

    # A reader starts no cluster, whichever runner the nights use.
    with open_runner(RunnerSettings(), project.folder, lambda done, total: None) as runner:
        return compose(project, manifest, runner, instant(datetime.now(UTC)))
