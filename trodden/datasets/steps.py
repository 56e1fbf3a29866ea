"""The steps that a user types, as the store spells them."""

from collections.abc import Sequence

from trodden.project import Project


def steps_of(project: Project, steps: Sequence[str] | str) -> list[str]:
    """Typed names, cleaned as logged ones are. Those of the `sessions` format never are."""
    from clickstream.naming.pages import name_step

    typed = [steps] if isinstance(steps, str) else list(steps)
    if all(source.format == "sessions" for source in project.settings.source):
        return typed
    return [name_step(step, project.settings.naming) for step in typed]
