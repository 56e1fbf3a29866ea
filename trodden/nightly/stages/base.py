"""What a stage is, and what it works with."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from clickstream.time.calendar import day_name, day_number
from mr.runtime.runners import Runner
from storage.snapshot import Partition, Snapshot
from trodden.project import Project

log = logging.getLogger("trodden")


@dataclass(frozen=True)
class Night:
    project: Project  # its store writes for the commit being prepared
    runner: Runner
    before: Snapshot  # the last commit
    now: int


class Stage(Protocol):
    """A module of `trodden.stages`, listed in `trodden.plan`."""

    # `verify` rebuilds these and compares them. What depends on the run before must be in other datasets.
    DATASETS: tuple[str, ...]

    def stale(self, project: Project, snapshot: Snapshot) -> str | None:
        """What is out of date, in a few words, or None. It starts no job."""

    def build(self, night: Night, snapshot: Snapshot) -> Snapshot:
        """The snapshot with this stage up to date."""


@dataclass(frozen=True)
class Days:
    """A dataset with one partition a day, against the fingerprints that its days should have."""

    stored: Mapping[str, Partition]
    wanted: Mapping[int, str]

    @property
    def stale(self) -> list[int]:
        kept = self.kept
        return sorted(day for day in self.wanted if day_name(day) not in kept)

    @property
    def kept(self) -> dict[str, Partition]:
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
