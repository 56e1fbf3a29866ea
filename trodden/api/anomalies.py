"""Incidents on paths, and the stretches of missing data that are none."""

import logging
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
from msgspec import to_builtins
from msgspec.structs import asdict, astuple

from clickstream.time.calendar import instant
from dect.incidents.incident import Incident
from dect.incidents.wording import sentence
from storage.snapshot import Snapshot
from trodden.api.arguments import When, times_between
from trodden.datasets.incidents import gaps, is_muted, search_facts, stored_incidents
from trodden.project import CONFIG, Config, Project, read

log = logging.getLogger("trodden")

_TIME = pa.timestamp("us", "UTC")
_COST = [f"{name}{bound}" for name in ("conversions", "value") for bound in ("", "_low", "_high")]
_PATH = {"context": pa.list_(pa.string()), "target": pa.string()}
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "kind": pa.string(),
        "scope": pa.string(),
        **_PATH,
        "start": _TIME,
        "end": _TIME,
        "ongoing": pa.bool_(),
        "observed": pa.float64(),
        "expected": pa.float64(),
        "excess": pa.int64(),
        "score": pa.float64(),
        "muted": pa.bool_(),
        "sentence": pa.string(),
        "related": pa.list_(pa.struct(_PATH)),
        "subject": pa.string(),
        "goal": pa.string(),
        "who": pa.list_(pa.map_(pa.string(), pa.string())),
        "few_users": pa.bool_(),
        "mix": pa.bool_(),
        **dict.fromkeys(_COST, pa.float64()),
    }
)


def anomalies(since: When | None = None, *, muted: bool = False, config: Config = CONFIG) -> pa.Table:
    """The incidents, gravest first: measurable losses by their size, then the others by their `excess`.

    With `since`, a day or a time, only those that had not ended by then. Those that `[[known]]` mutes
    are left out unless `muted`. Where history or traffic is too little to judge, a warning says so.
    """
    return read(config, "anomalies", partial(incident_table, since=since, muted=muted))


def missing_data(*, config: Config = CONFIG) -> pa.Table:
    """The `start` and `end` of each stretch in which nearly all of the usual sessions are absent."""
    return read(config, "paths", gap_table)


def incident_table(project: Project, snapshot: Snapshot, since: When | None, muted: bool) -> pa.Table:
    first = times_between(project, since, None).start
    if note := search_facts(snapshot).note:
        log.warning(note)
    rows = []
    for incident in stored_incidents(project.store, snapshot):
        known = is_muted(project, incident)
        if incident.end > first and (muted or not known):
            told = {
                "muted": known,
                "sentence": sentence(incident, project.batches, project.settings.currency),
            }
            rows.append(_fields(incident) | told)
    return pa.Table.from_pylist(rows, SCHEMA)


def _fields(incident: Incident) -> dict[str, object]:
    fields = asdict(incident) | asdict(incident.path) | {"related": to_builtins(incident.related)}
    if cost := incident.cost:
        fields.update(zip(_COST, (*astuple(cost.conversions), *astuple(cost.value)), strict=True))
    return fields


def gap_table(project: Project, snapshot: Snapshot) -> pa.Table:
    stretches = gaps(project, snapshot, instant(datetime.now(UTC)))
    rows = [{"start": start, "end": end} for start, end in stretches]
    return pa.Table.from_pylist(rows, pa.schema({"start": _TIME, "end": _TIME}))
