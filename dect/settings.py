"""The [paths] settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from clickstream.time.lengths import DAY, duration


class PathSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    types: Annotated[tuple[str, ...], Meta(min_length=1)] = ("page",)
    repeats: Literal["keep", "collapse"] = "keep"
    batch: str = "1h"
    window: Annotated[int, Meta(ge=1, le=10_000)] = 6
    order: Annotated[int, Meta(ge=0, le=16)] = 3
    min_visits: Annotated[int, Meta(ge=0)] = 20
    min_windows: Annotated[int, Meta(ge=0)] = 1
    exits: bool = True
    shards: Annotated[int, Meta(ge=1, le=100_000)] | None = None  # unset: chosen from the traffic

    def __post_init__(self) -> None:
        if DAY % self.batch_length and self.batch_length != 7 * DAY:
            raise ValueError(f'batch is {self.batch!r}, but must divide a day, or be "1d" or "7d"')

    @property
    def batch_length(self) -> int:
        return duration(self.batch, "batch")
