"""What a stage is, and what it works with."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol

from clickstream.time.calendar import day_name, day_number
from mr.runtime.runners import Runner
from storage.snapshot import Snapshot
from trodden.datasets.base import Facts, Partition
from trodden.project import Project

log = logging.getLogger("trodden")

_NAMES_SHOWN = 3


# Hears a stage's name, then how many of the tasks now running are done, and how many there are.
Progress = Callable[[str, int, int], None]


@dataclass
class Watcher:
    """Tells the runner's progress under the name of the stage at work."""

    progress: Progress | None = None
    stage: str = ""

    def __call__(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(self.stage, done, total)

    def begin(self, stage: str) -> None:
        self.stage = stage


@dataclass(frozen=True)
class Night:
    project: Project  # its store writes for the commit being prepared
    runner: Runner
    before: Snapshot  # the last commit
    now: int
    watcher: Watcher


class Stage(Protocol):
    """A module of this package, listed in `trodden.nightly.plan`. It makes the datasets that name it."""

    def stale(self, project: Project, snapshot: Snapshot) -> str | None:
        """What is out of date, in a few words, or None. It starts no job."""


class Builder(Protocol):
    """A stage, or the one module that builds several stages in one job."""

    def build(self, night: Night, snapshot: Snapshot) -> Snapshot:
        """The snapshot with its stages up to date."""


@dataclass(frozen=True)
class Days(Generic[Facts]):
    """A dataset with one partition a day, against the fingerprints that its days should have."""

    stored: Mapping[str, Partition[Facts]]
    wanted: Mapping[int, str]

    @property
    def stale(self) -> list[int]:
        kept = self.kept
        return sorted(day for day in self.wanted if day_name(day) not in kept)

    @property
    def kept(self) -> dict[str, Partition[Facts]]:
        return {
            name: partition
            for name, partition in self.stored.items()
            if self.wanted.get(day_number(name)) == partition.fingerprint
        }

    def describe(self) -> str | None:
        gone = {day_number(name) for name in self.stored} - set(self.wanted)
        reasons = [
            f"{verb} {some_days(days)}" for verb, days in (("make", self.stale), ("drop", gone)) if days
        ]
        return "; ".join(reasons) or None


def some_days(days: Collection[int]) -> str:
    if len(days) <= 2:
        return " and ".join(map(day_name, sorted(days)))
    return f"{len(days)} days from {day_name(min(days))} to {day_name(max(days))}"


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
