"""The stages of a night, what each needs, and which of them have work to do."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from importlib import import_module
from itertools import groupby
from typing import Literal, cast

from msgspec.structs import replace

from storage.snapshot import Snapshot
from trodden.nightly.stages.base import Builder, Stage
from trodden.project import Project
from trodden.state.built import built_with

Part = Literal["paths", "metrics", "profiles", "anomalies", "targeting", "report"]

# Each is a module of `stages`, imported only by a run that needs it.
NEEDS: dict[str, tuple[str, ...]] = {
    "events": (),
    "expiry": ("events",),
    "orders": ("expiry",),
    "duplicates": ("orders",),
    "visitors": ("expiry",),
    "people": ("orders",),
    "sessions": ("people",),
    "digests": ("sessions",),
    "tree": ("digests",),
    "metrics": ("tree", "visitors"),
    "profiles": ("tree",),  # it needs the left-out sessions, whose job also makes the tree
    "anomalies": ("metrics",),
    "features": ("profiles",),
    "targeting": ("profiles", "visitors"),
    "report": ("duplicates", "metrics", "profiles", "anomalies", "targeting"),
}
CHAIN = ("sessions", "digests", "tree")  # the steps of one job, which `stages/chain.py` runs
INTAKE = ("events", "expiry")  # the stages that change the events; all others only derive from them
# What a reader can ask for, and the stage that finishes it.
LAST_STAGE = {
    "paths": "tree",
    "metrics": "metrics",
    "profiles": "profiles",
    "anomalies": "anomalies",
    "features": "features",
    "targeting": "targeting",
    "report": "report",
}


@dataclass(frozen=True)
class PlannedStage:
    stage: str
    reason: str


def stage(name: str) -> Stage:
    return cast(Stage, import_module(f"trodden.nightly.stages.{name}"))


def builders(stages: list[str]) -> list[tuple[Builder, list[str]]]:
    """In order, each with the stages that it makes. All are imported now, before any worker is forked."""
    groups = groupby(stages, lambda name: "chain" if name in CHAIN else name)
    return [(cast(Builder, stage(name)), list(together)) for name, together in groups]


def stages_for(parts: Iterable[str]) -> list[str]:
    """The stages that these parts need, each after those that it needs."""
    # Rows are always accounted for, days are checked, and funnels ask who is who.
    wanted = {"duplicates", "visitors", "people", *(LAST_STAGE[part] for part in parts)}
    for name in reversed(list(TopologicalSorter(NEEDS).static_order())):
        if name in wanted:
            wanted.update(NEEDS[name])
    return [name for name in NEEDS if name in wanted]


def deriving_stages(snapshot: Snapshot) -> list[str]:
    """The stages behind all that has been built, but for those that change the events."""
    return [name for name in stages_for(snapshot.built) if name not in INTAKE]


def plan(project: Project, snapshot: Snapshot, stages: list[str]) -> list[PlannedStage]:
    """What a run would do, as far as can be told without reading a log."""
    steps: dict[str, PlannedStage] = {}
    waiting: dict[str, str] = {}  # a stage, and the stale stage that it comes after
    settings = project.settings
    is_used = {
        "expiry": bool(settings.retention),
        "orders": any(each.columns.order or each.format in ("ga4", "snowplow") for each in settings.source),
        "people": settings.has_accounts,
    }
    for name in stages:
        after = next(
            (need if need in steps else waiting[need] for need in NEEDS[name] if need in steps | waiting),
            None,
        )
        if after:
            waiting[name] = after
        if after and is_used.get(name, True):
            steps[name] = PlannedStage(name, f"mend what the new {after} touch")
        elif not after and (reason := stage(name).stale(project, snapshot)):
            steps[name] = PlannedStage(name, reason)
    return list(steps.values())


def marked_built(project: Project, snapshot: Snapshot, stages: Iterable[str]) -> Snapshot:
    done, built = set(stages), built_with(project, snapshot)
    return replace(
        snapshot, built=snapshot.built | {part: built for part, last in LAST_STAGE.items() if last in done}
    )
