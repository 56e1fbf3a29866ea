"""Launching jobs."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from mrjob.step import StepFailedException
from mrjob.util import to_lines

from clickstream.errors import TroddenError, UsageError
from mr.runtime.cluster.task import DEADLINE_VARIABLE, check_writable, take_failures
from mr.runtime.cores import usable_cores
from mr.runtime.job import Job, Result, Spec, SpecFile, Task
from mr.runtime.scratch import scratch_folder
from mr.runtime.settings import RunnerSettings
from mr.runtime.signals import unwinding_on_termination
from mr.runtime.time_limit import TimeLimit, time_limited
from mr.runtime.workers import Workers
from storage import filesystems
from storage.garbage import folders_written
from storage.store import Store

if TYPE_CHECKING:
    from mr.runtime.cluster.emr import Cluster

log = logging.getLogger("trodden")
logging.getLogger("mrjob").addHandler(logging.NullHandler())

Progress = Callable[[int, int], None]

_CLUSTER_WORKERS = 16
# A mapper takes seconds to start, so each runs several tasks. A second wave evens out their sizes.
_MAPPERS_PER_WORKER = 2


@dataclass
class Runner:
    settings: RunnerSettings
    base_folder: str
    on_progress: Progress
    save_to: Path | None = None  # a folder that keeps each job's spec and tasks
    jobs: int = 0  # started so far
    folders: set[str] = field(default_factory=set)  # the store's folders that its jobs wrote to
    night: ExitStack = field(default_factory=ExitStack)  # holds the workers or the EMR cluster
    time_limit: TimeLimit = field(default_factory=TimeLimit)

    @cached_property
    def workers(self) -> int:
        return self.settings.workers or (_CLUSTER_WORKERS if self.settings.is_cluster else usable_cores())

    def run(
        self,
        job_class: type[Job[Spec, Task, Result]],
        store: Store,
        spec: Spec,
        tasks: Sequence[Task],
        reducers: int = 1,
        on_step: Callable[[int], None] = lambda step: None,
    ) -> list[Result]:
        """Run a job and return its results, in no set order. With no task, no job starts.

        `on_step` is called with each step's number as it begins, on the runners that report progress.
        """
        if not tasks:
            return []
        self.settings.check_reach("the store", store.url)
        self.jobs += 1
        with scratch_folder(store.url) as scratch:
            name = job_class.__module__.rpartition(".")[2]
            folder = (self.save_to or Path(scratch)) / f"{self.jobs:02}-{name}"
            folder.mkdir(parents=True, exist_ok=True)
            spec_file = SpecFile(store, msgspec.Raw(msgspec.json.encode(spec)))
            with filesystems.naming(folder):
                (folder / "spec.json").write_bytes(msgspec.json.encode(spec_file))
                (folder / "tasks.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(tasks))
            job = job_class(
                [
                    *("-r", self.settings.name, "--local-tmp-dir", scratch),
                    *("--spec", str(folder / "spec.json"), "--reducers", str(reducers)),
                    str(folder / "tasks.jsonl"),
                ]
            )
            with self._mrjob_runner(job, name, len(tasks)) as runner, self._task_errors(store):
                runner.on_progress, runner.on_step = self._report_progress, on_step
                runner.run()
                protocol, lines = job.output_protocol(), list(to_lines(runner.cat_output()))
                for json in (
                    *lines,
                    *((folder / name).read_bytes() for name in ("spec.json", "tasks.jsonl")),
                ):
                    self.folders |= folders_written(store, json)
                return [protocol.read(line.rstrip(b"\r\n"))[1] for line in lines]

    def release_workers(self) -> None:
        """Free their memory for heavy work in this process. The next job starts new ones."""
        self._processes.close()

    def _report_progress(self, done: int, total: int) -> None:
        self.time_limit.check()
        self.on_progress(done, total)

    def _mrjob_runner(self, job: Job[Spec, Task, Result], name: str, tasks: int) -> Any:
        options = job._runner_kwargs()
        if not self.settings.is_cluster:
            options |= {"conf_paths": [], "bootstrap_mrjob": False, "num_cores": self.workers}
            if self.settings.name == "local":
                options["task_python_bin"] = [sys.executable, "-m", "mr.runtime.cluster.task"]
            runner = job._runner_class()(**options)
            runner.workers = self._processes
            return runner

        options["conf_paths"] = self._conf_paths
        if self.time_limit.deadline:
            options["cmdenv"] = {DEADLINE_VARIABLE: str(ceil(self.time_limit.deadline))}
        options["jobconf"] |= {
            "mapreduce.job.name": f"trodden.{name}",
            "mapreduce.input.lineinputformat.linespermap": ceil(tasks / (self.workers * _MAPPERS_PER_WORKER)),
        }
        if self.settings.name == "hadoop":
            from mr.runtime.cluster.hadoop import HadoopRunner

            return HadoopRunner(**options)
        from mr.runtime.cluster.emr import JobRunner

        return JobRunner(self._emr_cluster, **options)

    @cached_property
    def _processes(self) -> Workers:
        return self.night.enter_context(closing(Workers(self.workers)))

    @cached_property
    def _conf_paths(self) -> list[str] | None:
        if self.settings.conf is None:
            return None  # mrjob looks in its usual places
        path = filesystems.resolve(self.base_folder, self.settings.conf)
        if not Path(path).is_file():
            raise UsageError(f"runner.conf: there is no file {path}")
        return [path]

    @cached_property
    def _emr_cluster(self) -> "Cluster":
        from mr.runtime.cluster.emr_cluster import emr_cluster

        return self.night.enter_context(emr_cluster(self._conf_paths))

    @contextmanager
    def _task_errors(self, store: Store) -> Iterator[None]:
        """Raise the failed task's own error, in place of mrjob's "the step failed"."""
        if self.settings.name == "inline":
            yield
            return
        try:
            yield
        except (StepFailedException, TroddenError) as error:
            for failure in take_failures(store.url, store.writer):
                raise failure from None
            if isinstance(error, TroddenError):
                raise
            check_writable(store.url, store.writer)  # a full disk leaves a task no room to say so
            raise TroddenError(str(error)) from None
        for failure in take_failures(store.url, store.writer):
            log.warning("an attempt failed, and its retry succeeded: %s", str(failure).rpartition("\n")[2])


@contextmanager
def open_runner(
    settings: RunnerSettings, base_folder: str, on_progress: Progress, save_to: Path | None = None
) -> Iterator[Runner]:
    """The runner of one night. It starts nothing until its first job, and leaves nothing running."""
    with unwinding_on_termination(), ExitStack() as night, time_limited(settings.longest_run) as limit:
        yield Runner(settings, base_folder, on_progress, save_to, night=night, time_limit=limit)
