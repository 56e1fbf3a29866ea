"""Section: each campaign's model, from its row of `trodden campaigns`."""

from dataclasses import dataclass, field

from trodden.datasets.campaigns import campaign_table
from trodden.report.draft import Draft, Json, rounded
from trodden.report.wording import count, counted, percent

_MOST_CAMPAIGNS = 100
_MOST_DRIVERS = 8


@dataclass(frozen=True)
class Campaign:
    name: str
    state: str
    message: str | None
    sentence: str | None = None
    lift: float = 0
    figures: list[tuple[str, str]] = field(default_factory=list)
    drivers: list[Json] = field(default_factory=list)
    lift_chart: int | None = None
    calibration_chart: int | None = None


def campaigns(draft: Draft) -> list[Campaign]:
    if "targeting" not in draft.snapshot.built:
        return []
    rows = campaign_table(draft.snapshot).to_pylist()
    if (more := len(rows) - _MOST_CAMPAIGNS) > 0:
        draft.left_out.append((f"{counted(more, 'more campaign')}.", "trodden campaigns"))
    if rows:
        draft.left_out.append(
            ("The users in each segment: the report names no user.", "trodden segment NAME")
        )
    return [_campaign(draft, row) for row in rows[:_MOST_CAMPAIGNS]]


def _campaign(draft: Draft, row: Json) -> Campaign:
    return Campaign(
        name=row["name"],
        state=row["state"],
        message=row["message"],
        sentence=_sentence(row) if row["lift"] and row["users"] else None,
        lift=row["lift"] or 0,
        figures=_figures(row),
        drivers=row["drivers"][:_MOST_DRIVERS],
        lift_chart=_lift_chart(draft, row["lift_curve"]) if row["lift_curve"] else None,
        calibration_chart=_calibration_chart(draft, row["calibration"]) if row["calibration"] else None,
    )


def _sentence(row: Json) -> str:
    did = "were seeds" if row["learned_from"] == "seeds" else "converted"
    return (
        f"In a held-out test, the top {percent(row['segment_size'] / row['users'])} of users {did} "
        f"{row['lift']:.1f} times as often as the average. "
        f"A sort by recent activity gives {row['sort_lift']:.1f}."
    )


def _figures(row: Json) -> list[tuple[str, str]]:
    figures = []
    if row["segment_size"] is not None:
        figures.append((count(row["segment_size"]), f"in the segment, of {count(row['users'])} users"))
    if row["expected_conversions"] is not None:
        figures.append((count(row["expected_conversions"]), "of them expected to convert"))
    if row["auc"] is not None:
        interval = f"{row['auc_low']:.2f} to {row['auc_high']:.2f}"
        figures.append(
            (f"{row['auc']:.2f}", f"AUC ({interval}); recent activity alone {row['sort_auc']:.2f}")
        )
    if row["reachable"] is not None:
        figures.append((percent(row["reachable"]), "of converters were seen before, so can be reached"))
    return figures


def _lift_chart(draft: Draft, curve: list[Json]) -> int:
    curve = [{"share": 0, "model": 0, "sort": 0}, *(point for point in curve if point["share"] > 0)]
    shares = [point["share"] for point in curve]
    return draft.add_chart(
        axis={
            "labels": [f"Top {percent(share)} of users" for share in shares],
            "positions": shares,
            "ticks": [(quarter / 4, percent(quarter / 4)) for quarter in range(5)],
        },
        lines=[
            {"name": "model", "values": rounded(point["model"] for point in curve)},
            {"name": "recent activity", "values": rounded(point["sort"] for point in curve)},
            {"name": "chance", "values": rounded(shares), "look": "reference"},
        ],
    )


def _calibration_chart(draft: Draft, tenths: list[Json]) -> int:
    series = {
        name: rounded(tenth[name] for tenth in tenths) for name in ("actual", "predicted", "low", "high")
    }
    places = range(len(tenths))
    return draft.add_chart(
        axis={"labels": [f"Tenth {at + 1}" for at in places], "ticks": [(at, str(at + 1)) for at in places]},
        lines=[
            {"name": "actual", "values": series["actual"]},
            {"name": "predicted", "values": series["predicted"], "look": "series-1"},
        ],
        band={"name": "95% interval", "low": series["low"], "high": series["high"]},
    )
