"""Stage: the incidents in the newest history, and their ids."""

import msgspec

from dect.incidents.history import searched, shortage
from dect.incidents.identity import identify
from dect.incidents.watched import FEWEST_A_DAY
from mr.jobs.find_incidents import FindIncidents, IncidentSpec, Searched, Shard
from storage.files import fingerprint
from storage.snapshot import Snapshot
from trodden.datasets.base import ALL, Partition
from trodden.datasets.digests import DIGESTS, digests_of, sessions_by_batch
from trodden.datasets.incidents import INCIDENT_IDS, INCIDENTS, SearchFacts
from trodden.datasets.tree import TREE, tree_files
from trodden.nightly.stages.base import Night
from trodden.project import Project


def stale(project: Project, snapshot: Snapshot) -> str | None:
    stored = INCIDENTS.of(snapshot).get(ALL)
    is_current = (stored.fingerprint if stored else None) == _fingerprint(project, snapshot)
    return None if is_current else "search for incidents"


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    project, store = night.project, night.project.store
    if (wanted := _fingerprint(project, snapshot)) is None:
        return INCIDENTS.put(snapshot, {})
    settings, sessions = project.settings, sessions_by_batch(snapshot)
    grid = searched(project.batches, sessions, settings.anomalies)
    if note := shortage(grid):
        return INCIDENTS.put(snapshot, {ALL: Partition(wanted, facts=SearchFacts(note=note))})

    recent = {batch: count for batch, count in sessions.items() if batch in grid.span}
    spec = IncidentSpec(settings.timezone, settings.paths.batch_length, recent, settings.anomalies)
    digests = digests_of(snapshot, project.batches, grid.span)
    tasks = [
        Shard(tree, [file for file in digests if file.shard == tree.shard]) for tree in tree_files(snapshot)
    ]
    (result,) = night.runner.run(FindIncidents, store, spec, tasks, 1)

    snapshot = INCIDENTS.put(
        snapshot, {ALL: Partition(wanted, (result.incidents,), SearchFacts(result.watched, _note(result)))}
    )
    incidents = INCIDENTS.read_records(store, snapshot)
    sightings = identify(incidents, INCIDENT_IDS.read_records(store, snapshot), since=int(grid.edges[0]))
    ids = store.write_lines(INCIDENT_IDS.name, map(msgspec.json.encode, sightings))
    return INCIDENT_IDS.put(snapshot, {ALL: Partition(wanted, (ids,))})


def _fingerprint(project: Project, snapshot: Snapshot) -> str | None:
    if not (digests := DIGESTS.of(snapshot)):
        return None
    tree = TREE.of(snapshot).get(ALL)
    inputs = [day.fingerprint for day in digests.values()], tree and tree.fingerprint
    return fingerprint(inputs, project.settings.anomalies, INCIDENTS.version)


def _note(result: Searched) -> str | None:
    if not result.watched:
        return f"Too little traffic to look for incidents: no kept path has {FEWEST_A_DAY} sessions in a day."
    if result.cut_short:
        return "So much has changed that only the strongest changes were followed up: lower false_alarms."
    return None
