"""The [runner] settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

RunnerName = Literal["inline", "local", "hadoop", "emr"]


class RunnerSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    name: RunnerName = "inline"
    workers: Annotated[int, Meta(ge=1, le=100_000)] | None = None  # tasks at once; unset: one for each core
