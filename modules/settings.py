"""The `[features]` table."""

from typing import Annotated

from msgspec import Meta, Struct


class FeatureSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What the built-in modules need to know."""

    # A CSV file with the columns `item` and `category`, and optionally `type`.
    categories: str | None = None
    # How many subdirectories deep pages are clustered.
    cluster_depth: Annotated[int, Meta(ge=0, le=16)] = 3
    # Whether a run keeps the features of the latest profiles. By default, only with modules of your own.
    keep: bool | None = None
