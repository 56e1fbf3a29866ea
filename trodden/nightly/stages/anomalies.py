"""Stage: the incidents in the newest history, and their ids."""

import msgspec

from dect.incidents.history import searched, shortage
from dect.incidents.identity import identify
from dect.incidents.incident import Incident
from dect.incidents.watched import FEWEST_A_DAY
from mr.jobs.find_incidents import FindIncidents, IncidentSpec, Searched, Shard
from storage.files import fingerprint
from storage.snapshot import Partition, Snapshot
from trodden.incident_index import IDS, INCIDENTS, stored_sightings
from trodden.nightly.stages.base import Night
from trodden.path_index import ALL, digests_of, sessions_by_batch, tree_files
from trodden.project import Project

DATASETS = (INCIDENTS,)
_VERSION = 1


def stale(project: Project, snapshot: Snapshot) -> str | None:
    stored = snapshot.dataset(INCIDENTS).get(ALL)
    is_current = (stored.fingerprint if stored else None) == _fingerprint(project, snapshot)
    return None if is_current else "search for incidents"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    project, store = night.project, night.project.store
    if (wanted := _fingerprint(project, snapshot)) is None:
        return snapshot.with_dataset(INCIDENTS, {})
    settings, sessions = project.settings, sessions_by_batch(snapshot)
    grid = searched(project.batches, sessions, settings.anomalies)
    if note := shortage(grid):
        return snapshot.with_dataset(INCIDENTS, {ALL: Partition(wanted, facts={"note": note})})

    recent = {batch: count for batch, count in sessions.items() if batch in grid.span}
    spec = IncidentSpec(settings.timezone, settings.paths.batch_length, recent, settings.anomalies)
    digests = digests_of(snapshot, project.batches, grid.span)
    tasks = [
        Shard(tree, [file for file in digests if file.shard == tree.shard]) for tree in tree_files(snapshot)
    ]
    (result,) = night.runner.run(FindIncidents, store, spec, tasks, 1)

    lines = store.read_lines(result.incidents) if result.incidents.rows else ()
    incidents = [msgspec.json.decode(line, type=Incident) for line in lines]
    sightings = identify(incidents, stored_sightings(store, snapshot), since=int(grid.edges[0]))
    ids = store.write_lines(IDS, map(msgspec.json.encode, sightings))
    facts = {"watched": result.watched, "note": _note(result)}
    snapshot = snapshot.with_dataset(INCIDENTS, {ALL: Partition(wanted, (result.incidents,), facts)})
    return snapshot.with_dataset(IDS, {ALL: Partition(wanted, (ids,))})


def _fingerprint(project: Project, snapshot: Snapshot) -> str | None:
    if not (digests := snapshot.dataset("digests")):
        return None
    tree = snapshot.dataset("tree").get(ALL)
    inputs = [day.fingerprint for day in digests.values()], tree and tree.fingerprint
    return fingerprint(inputs, project.settings.anomalies, _VERSION)


def _note(result: Searched) -> str | None:
    if not result.watched:
        return f"Too little traffic to look for incidents: no kept path has {FEWEST_A_DAY} sessions in a day."
    if result.cut_short:
        return "So much has changed that only the strongest changes were followed up: lower false_alarms."
    return None
