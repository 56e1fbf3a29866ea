"""Each campaign's model and segment, and every user's scores."""

from types import NoneType

import msgspec
import pyarrow as pa
from msgspec import Struct

from clickstream.time.calendar import date_of
from storage.snapshot import Snapshot
from targeting.summary import Summary
from trodden.datasets.base import ALL, Derived


class ModelFacts(Struct, frozen=True):
    position: int  # in the settings
    summary: Summary


class ScoreFacts(Struct, frozen=True):
    day: int  # that was scored for
    history: int
    recipe: str


# A model and a segment have the campaign's name as their key. A model's file is one line of JSON.
MODELS = Derived(name="models", stage="targeting", schema=dict, facts=ModelFacts)
SEGMENTS = Derived(
    name="segments",
    stage="targeting",
    schema=pa.schema({"user": pa.string(), "score": pa.float64()}),
    facts=NoneType,
)
# One partition, whose files also have a column of scores for each campaign.
SCORES = Derived(name="scores", stage="targeting", schema=pa.schema({"user": pa.string()}), facts=ScoreFacts)
# The CSV files, by `export_name`. Who entered and left depends on the run before.
SEGMENT_LISTS = Derived(
    name="segment-lists",
    stage="targeting",
    schema=None,
    facts=NoneType,
    is_exported=True,
    is_reproducible=False,
)


def export_name(campaign: str, kind: str) -> str:
    """The stable name of a campaign's list of "members", or of who "entered" or "left"."""
    return f"segments/{campaign}.csv" if kind == "members" else f"segments/{kind}/{campaign}.csv"


def summaries(snapshot: Snapshot) -> list[Summary]:
    """In the order of the settings."""
    models = sorted((model.facts for model in MODELS.of(snapshot).values()), key=lambda facts: facts.position)
    return [facts.summary for facts in models]


def list_length(snapshot: Snapshot, campaign: str, kind: str) -> int | None:
    exported = SEGMENT_LISTS.of(snapshot).get(export_name(campaign, kind))
    return exported.files[0].rows if exported else None


def _figures(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.float64())


_CAMPAIGN_ROW = pa.schema(
    {
        **dict.fromkeys(("name", "state", "message", "learned_from", "recipe"), pa.string()),
        "day": pa.date32(),
        "converters": pa.int64(),
        **_figures("auc", "auc_low", "auc_high", "sort_auc", "lift", "sort_lift", "reachable"),
        **dict.fromkeys(("users", "segment_size", "entered", "left", "model_size"), pa.int64()),
        "expected_conversions": pa.float64(),
        "drivers": pa.list_(pa.struct({"feature": pa.string(), "weight": pa.float64()})),
        "lift_curve": pa.list_(pa.struct(_figures("share", "model", "sort"))),
        "calibration": pa.list_(pa.struct(_figures("predicted", "actual", "low", "high"))),
    }
)


def campaign_table(snapshot: Snapshot) -> pa.Table:
    rows = []
    for summary in summaries(snapshot):
        night = SCORES.of(snapshot)[ALL].facts
        rows.append(
            msgspec.to_builtins(summary)
            | {kind: list_length(snapshot, summary.name, kind) for kind in ("entered", "left")}
            | {"message": "; ".join(summary.messages) or None}
            | {"recipe": night.recipe, "day": date_of(night.day)}
        )
    return pa.Table.from_pylist(rows, _CAMPAIGN_ROW)
