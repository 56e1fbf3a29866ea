"""Launching jobs."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from mrjob.util import to_lines

from mr.job import Job, Result, Spec, SpecFile, Task
from mr.settings import RunnerSettings
from storage.store import Store

Progress = Callable[[int, int], None]

logging.getLogger("mrjob").addHandler(logging.NullHandler())


@dataclass
class Runner:
    settings: RunnerSettings
    on_progress: Progress
    save_to: Path | None = None  # a folder that keeps each job's spec and tasks
    jobs: int = 0  # how many it has started

    @property
    def workers(self) -> int:
        return self.settings.workers or os.cpu_count() or 1

    def run(
        self,
        job_class: type[Job[Spec, Task, Result]],
        store: Store,
        spec: Spec,
        tasks: Sequence[Task],
        reducers: int = 1,
    ) -> list[Result]:
        """Run a job and return its results, in no set order. With no task, no job starts."""
        if not tasks:
            return []
        self.jobs += 1
        with TemporaryDirectory(prefix="trodden-") as scratch:
            name = f"{self.jobs:02}-{job_class.__module__.rpartition('.')[2]}"
            folder = (self.save_to or Path(scratch)) / name
            folder.mkdir(parents=True, exist_ok=True)
            spec_file = SpecFile(store, msgspec.Raw(msgspec.json.encode(spec)))
            (folder / "spec.json").write_bytes(msgspec.json.encode(spec_file))
            (folder / "tasks.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(tasks))
            job = job_class(
                [
                    *("-r", self.settings.name, "--no-conf", "--no-bootstrap-mrjob"),
                    *("--num-cores", str(self.workers), "--local-tmp-dir", scratch),
                    *("--spec", str(folder / "spec.json"), "--reducers", str(reducers)),
                    str(folder / "tasks.jsonl"),
                ]
            )
            with job.make_runner() as runner:
                runner.on_progress = self.on_progress
                runner.run()
                protocol = job.output_protocol()
                return [protocol.read(line.rstrip(b"\r\n"))[1] for line in to_lines(runner.cat_output())]


@contextmanager
def open_runner(
    settings: RunnerSettings, base_folder: str, on_progress: Progress, save_to: Path | None = None
) -> Iterator[Runner]:
    """The runner of one night. It starts nothing until its first job."""
    yield Runner(settings, on_progress, save_to)
