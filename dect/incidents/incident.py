"""An incident, as it is stored."""

from typing import Literal

from msgspec import Struct

Kind = Literal["spike", "ravine", "plateau"]
Scope = Literal["path", "context", "site"]


class Path(Struct, frozen=True):
    context: tuple[str | None, ...]
    target: str | None


class Chart(Struct, frozen=True):
    """The named path around an incident, by column. Shares are None where there were no visits."""

    times: list[int]
    observed: list[float | None]
    expected: list[float | None]
    low: list[float | None]
    high: list[float | None]
    missing: list[bool]
    count: list[int]
    context_count: list[int]
    dispersion: (
        float  # a count whose binomial variance is v has the variance dispersion * v + wobble * v ** 2
    )
    wobble: float


class Incident(Struct, frozen=True, kw_only=True):
    id: str = ""
    kind: Kind
    scope: Scope  # what changed: one path, a context's targets together, or many pages
    path: Path
    start: int
    end: int
    ongoing: bool
    observed: float
    expected: float
    excess: int  # visits gained, or lost if negative
    score: float  # standard errors
    related: list[Path]  # strongest first
    chart: Chart
