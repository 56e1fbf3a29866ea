"""Each campaign's model, and how good it is."""

import msgspec
import pyarrow as pa

from clickstream.time.calendar import date_of
from storage.snapshot import Snapshot
from trodden.campaign_index import ALL, SCORES, list_length, summaries
from trodden.project import CONFIG, Config, Project, read


def _figures(*names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names, pa.float64())


SCHEMA = pa.schema(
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


def campaigns(*, config: Config = CONFIG) -> pa.Table:
    """A row for each campaign as of the last run: its state, quality on held-out users, and drivers."""
    return read(config, "targeting", campaign_table)


def campaign_table(project: Project, snapshot: Snapshot) -> pa.Table:
    rows = []
    for summary in summaries(snapshot):
        night = snapshot.dataset(SCORES)[ALL].facts
        rows.append(
            msgspec.to_builtins(summary)
            | {kind: list_length(snapshot, summary.name, kind) for kind in ("entered", "left")}
            | {"message": "; ".join(summary.messages) or None}
            | {"recipe": night["recipe"], "day": date_of(night["day"])}
        )
    return pa.Table.from_pylist(rows, SCHEMA)
