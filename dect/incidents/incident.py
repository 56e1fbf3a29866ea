"""An incident, as it is stored. A field that an earlier release lacked has a default."""

from typing import Literal

from msgspec import Struct

from dect.locate import Slice
from dect.moments import EVENT

Kind = Literal["spike", "ravine", "plateau"]
Scope = Literal["path", "context", "site"]
Subject = Literal["path", "traffic", "event", "value"]

TRAFFIC = f"{EVENT}*"
MOST_RELATED = 200  # bounds an incident's stored size


class Path(Struct, frozen=True):
    context: tuple[str | None, ...]
    target: str | None


class Chart(Struct, frozen=True):
    """An incident's surroundings by column: shares for a path, and amounts for the other subjects.

    They are None where there were no visits, or data is missing.
    """

    times: list[int]
    observed: list[float | None]
    expected: list[float | None]
    low: list[float | None]
    high: list[float | None]
    missing: list[bool]
    count: list[int]
    context_count: list[int]
    # A count whose binomial variance is v, or an amount v, has the variance dispersion * v + wobble * v ** 2.
    dispersion: float
    wobble: float
    in_sessions: bool = False  # a path's counts take each session once, since reloads would drown the change
    others_count: list[int] = []  # like `count`, for all outside the incident's `who`
    others_context_count: list[int] = []


class Estimate(Struct, frozen=True):
    """With a 95% interval."""

    best: float
    low: float
    high: float

    @property
    def is_measurable(self) -> bool:
        return self.high < 0 or self.low > 0


class Cost(Struct, frozen=True):
    """What an incident changed for the first goal. Negative is a loss."""

    unit: str  # the goal's conversions in a sentence, such as "orders"
    conversions: Estimate
    value: Estimate


class Incident(Struct, frozen=True, kw_only=True):
    id: str = ""
    subject: Subject = "path"
    kind: Kind
    scope: Scope  # what changed: one path, a context's targets together, or many pages
    path: Path  # for the other subjects, the target `event:TYPE` alone
    goal: str | None = None  # its name, if only the events of that type which reach a goal are meant
    start: int
    end: int
    ongoing: bool
    observed: float  # a share of a path's context; otherwise an amount a day
    expected: float
    excess: int  # more than expected, or fewer if negative: visits, sessions or events
    score: float  # standard errors
    who: list[Slice] = []  # none if it hit all alike
    few_users: bool = False
    mix: bool = False  # `who` came in other numbers, and behaved as ever
    repeated: bool = False  # as many sessions had the event, but each had it more or less often
    cost: Cost | None = None
    related: list[Path]  # strongest first
    chart: Chart

    @property
    def is_loss(self) -> bool:
        """Whether it cost conversions or value beyond doubt."""
        return self.cost is not None and min(self.cost.conversions.high, self.cost.value.high) < 0


def gravity(incident: Incident) -> tuple[bool, float, float, int, int]:
    """The key that sorts measurable losses first, the largest on top, and the rest by their excess."""
    cost = incident.cost if incident.is_loss else None
    value, conversions = (cost.value.best, cost.conversions.best) if cost else (0, 0)
    return cost is None, value, conversions, -abs(incident.excess), incident.start
