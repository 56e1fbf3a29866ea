"""The `[anomalies]` and `[[known]]` tables of the settings."""

from datetime import date

import msgspec


class AnomalySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    false_alarms: float = 0.5
    """The sensitivity: how many false incidents to accept in four weeks, over all paths together."""

    history: int = 56
    """How many of the newest days are searched."""

    def __post_init__(self) -> None:
        if not 0 < self.false_alarms <= 1000:
            raise ValueError(f"false_alarms must be above 0 and at most 1000, not {self.false_alarms}")
        if not 7 <= self.history <= 1000:
            raise ValueError(f"history must be from 7 to 1000 days, not {self.history}")


class Known(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Mutes the incident with an id, or those on a path, in a period, or both."""

    id: str | None = None
    context: tuple[str, ...] | None = None
    start: bool = False
    target: str | None = None
    exit: bool = False
    since: date | None = msgspec.field(default=None, name="from")
    until: date | None = msgspec.field(default=None, name="to")
    note: str = ""
