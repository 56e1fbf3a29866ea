"""Reading the stored incidents, and what the snapshot tells of gaps in the data."""

import msgspec
from msgspec.structs import replace

from dect.gaps import missing_stretches
from dect.grid import Grid
from dect.incidents.history import FINEST
from dect.incidents.identity import Sighting
from dect.incidents.incident import Incident
from storage.snapshot import Snapshot
from storage.store import Store
from trodden.path_index import ALL, sessions_by_batch
from trodden.project import Project

INCIDENTS = "incidents"
IDS = "incident_ids"  # apart, because they depend on the run before


def stored_incidents(store: Store, snapshot: Snapshot) -> list[Incident]:
    """Gravest first, with their ids."""
    incidents = [msgspec.json.decode(line, type=Incident) for line in _lines(store, snapshot, INCIDENTS)]
    sightings = stored_sightings(store, snapshot)
    return [replace(incident, id=seen.id) for incident, seen in zip(incidents, sightings, strict=False)]


def stored_sightings(store: Store, snapshot: Snapshot) -> list[Sighting]:
    return [msgspec.json.decode(line, type=Sighting) for line in _lines(store, snapshot, IDS)]


def search_note(snapshot: Snapshot) -> str | None:
    """Why the incidents are none, or not all, if the search has a reason."""
    partition = snapshot.dataset(INCIDENTS).get(ALL)
    return partition.facts.get("note") if partition else None


def watched_paths(snapshot: Snapshot) -> int:
    """How many paths were judged."""
    return sum(partition.facts.get("watched", 0) for partition in snapshot.dataset(INCIDENTS).values())


def gaps(project: Project, snapshot: Snapshot, now: int) -> list[tuple[int, int]]:
    """When each stretch of missing data begins and ends. The rest of today is not missing yet."""
    if not (sessions := sessions_by_batch(snapshot)):
        return []
    grid = Grid.of(project.batches, sessions, finest=FINEST)
    stretches = (
        (int(grid.edges[each.start]), int(grid.edges[each.stop])) for each in missing_stretches(grid)
    )
    return [(start, min(end, now)) for start, end in stretches if start + grid.step <= now]


def _lines(store: Store, snapshot: Snapshot, dataset: str) -> list[bytes]:
    files = (file for partition in snapshot.dataset(dataset).values() for file in partition.files)
    return [line for file in files if file.rows for line in store.read_lines(file)]
