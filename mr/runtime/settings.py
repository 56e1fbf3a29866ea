"""The [runner] settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from clickstream.errors import UsageError

RunnerName = Literal["inline", "local", "hadoop", "emr"]

_SCHEMES_IN_REACH = {"hadoop": ("hdfs://", "s3://"), "emr": ("s3://",)}


class RunnerSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    name: RunnerName = "inline"
    # Tasks at once. Unset: one for each core, or 16 on a cluster.
    workers: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    conf: Annotated[str, Meta(min_length=1)] | None = None  # an mrjob.conf, for hadoop and emr

    @property
    def is_cluster(self) -> bool:
        return self.name in _SCHEMES_IN_REACH

    def check_reach(self, what: str, url: str) -> None:
        """Refuse a place that this runner's tasks cannot get at."""
        if self.is_cluster and not url.startswith(schemes := _SCHEMES_IN_REACH[self.name]):
            raise UsageError(
                f"tasks on {self.name} cannot reach {url}: put {what} on {' or '.join(schemes)}, "
                "or use the inline runner"
            )
