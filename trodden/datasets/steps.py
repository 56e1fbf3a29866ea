"""The steps that a user types, as the store spells them."""

from collections.abc import Sequence

from dect.funnels.progress import Funnel
from dect.moments import EVENT
from storage.snapshot import Snapshot
from trodden.datasets.sessions import SESSIONS
from trodden.datasets.tree import PathReader
from trodden.project import Project


def steps_of(project: Project, steps: Sequence[str] | str) -> list[str]:
    """Typed names, cleaned as logged ones are. Those of the `sessions` format never are."""
    from clickstream.naming.pages import name_step

    typed = [steps] if isinstance(steps, str) else list(steps)
    if all(source.format == "sessions" for source in project.settings.source):
        return typed
    return [name_step(step, project.settings.naming) for step in typed]


def funnel_of(
    project: Project, snapshot: Snapshot, typed: Sequence[str], within: int | None, tolerance: int
) -> Funnel:
    """A step with a star is a pattern, unless a page or an event of any day has exactly that name."""
    steps = steps_of(project, typed)
    if patterns := {step for step in steps if "*" in step}:
        patterns -= set(PathReader(project, snapshot).step_names().to_pylist())
        patterns -= {EVENT + kind for day in SESSIONS.of(snapshot).values() for kind in day.facts.event_types}
    return Funnel(steps, frozenset(patterns), within, tolerance)
