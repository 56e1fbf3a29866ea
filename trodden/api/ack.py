"""Muting an incident."""

from difflib import get_close_matches

from clickstream.errors import UsageError
from storage.snapshot import Snapshot
from storage.store import Store
from trodden.datasets.acks import ACKS, Ack
from trodden.datasets.incidents import INCIDENT_IDS, stored_incidents
from trodden.nightly.amending import amend
from trodden.project import CONFIG, Config, Project

_LONGEST_NOTE = 1_000


def ack(id: str, note: str | None = None, *, undo: bool = False, config: Config = CONFIG) -> None:
    """Mute an incident in `anomalies`, the report and the news, or `undo` that."""
    if undo and note is not None:
        raise UsageError("a note goes with its ack, so --undo takes none")
    if note and len(note) > _LONGEST_NOTE:
        raise UsageError(f"the note has {len(note):,} characters, and may have {_LONGEST_NOTE:,}")
    id = id.strip()

    def change(store: Store, snapshot: Snapshot) -> Snapshot:
        acks = ACKS.of(snapshot)
        known = {
            each.id
            for each in (*stored_incidents(store, snapshot), *INCIDENT_IDS.read_records(store, snapshot))
        }
        if id not in known | acks.keys():
            nearest = "".join(f"did you mean {each}? " for each in get_close_matches(id, known, 1, 0.8))
            raise UsageError(f"there is no incident {id!r}: {nearest}`trodden anomalies --muted` lists them")
        if undo:
            return ACKS.only(snapshot, acks.keys() - {id})
        return snapshot if id in acks and note is None else ACKS.noting(snapshot, id, Ack(note or None))

    amend(Project.load(config).store, change)
