"""What the modules make of the latest profiles."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from heapq import merge
from itertools import islice

import msgspec
import pyarrow as pa

from modules.host import Host
from profiles.codec import to_json
from profiles.hashing import parts_of
from storage.snapshot import Snapshot
from trodden.nightly.stages import features as stage
from trodden.project import CONFIG, Config, Project, read

SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "features": pa.map_(pa.string(), pa.map_(pa.string(), pa.float64())),
        # As JSON, since a module may set anything.
        "meta": pa.string(),
        "day_meta": pa.string(),
    }
)
_USERS_AT_ONCE = 2000


def features(user: str | None = None, *, config: Config = CONFIG) -> pa.Table:
    """A row for each user of the latest monthly profiles, with their `features` by type and name."""

    def reader(project: Project, snapshot: Snapshot) -> pa.Table:
        return pa.concat_tables(tables(feature_lines(project, snapshot, user)))

    return read(config, "profiles", reader)


def feature_lines(project: Project, snapshot: Snapshot, user: str | None) -> Iterator[bytes]:
    """JSON lines by user: those that the last run kept if they are current, else made now."""
    store, kept = project.store, snapshot.dataset(stage.FEATURES).get(stage.LATEST)
    if user is None and kept and not stage.stale(project, snapshot):
        yield from merge(*map(store.read_lines, kept.files))
        return
    spec, profiles = stage.hosting(project, snapshot)
    if user is None:
        lines = merge(*(profiles.part(part).lines(store) for part in profiles.parts))
    else:
        part = int(parts_of(pa.array([user]), project.settings.profiles.partitions)[0])
        lines = merge(profiles.part(part).lines(store, user))
    # What a module prints must not land among the results.
    with redirect_stdout(sys.stderr):
        made = Host(spec.chain).feature_lines(lines, spec.target_day)
    while True:
        with redirect_stdout(sys.stderr):
            some = list(islice(made, _USERS_AT_ONCE))
        if not some:
            return
        yield from some


def tables(lines: Iterable[bytes]) -> Iterator[pa.Table]:
    """At least one."""
    remaining = iter(lines)
    while True:
        rows = [msgspec.json.decode(line) for line in islice(remaining, _USERS_AT_ONCE)]
        for row in rows:
            row |= {key: to_json(row[key]) for key in ("meta", "day_meta") if key in row}
        yield pa.Table.from_pylist(rows, SCHEMA)
        if len(rows) < _USERS_AT_ONCE:
            return
