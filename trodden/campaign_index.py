"""Where a night keeps what it found out about campaigns."""

import msgspec

from storage.snapshot import EXPORTS, Snapshot
from targeting.summary import Summary

# Datasets. A model and a segment have the campaign's name as their key; all scores are in one partition.
MODELS, SEGMENTS, SCORES = "models", "segments", "scores"
ALL = "all"
EXPORTED = "segments/"


def export_name(campaign: str, kind: str) -> str:
    """The stable name of a campaign's list of "members", or of who "entered" or "left"."""
    return f"{EXPORTED}{campaign}.csv" if kind == "members" else f"{EXPORTED}{kind}/{campaign}.csv"


def summaries(snapshot: Snapshot) -> list[Summary]:
    """In the order of the settings."""
    models = sorted(snapshot.dataset(MODELS).values(), key=lambda model: int(model.facts["position"]))
    return [msgspec.convert(model.facts["summary"], Summary) for model in models]


def list_length(snapshot: Snapshot, campaign: str, kind: str) -> int | None:
    exported = snapshot.dataset(EXPORTS).get(export_name(campaign, kind))
    return exported.files[0].rows if exported else None
