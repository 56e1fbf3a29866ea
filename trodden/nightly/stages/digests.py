"""Stage: each day's batch digests."""

from collections import defaultdict

from clickstream.time.calendar import day_name, day_number
from mr.jobs.count_ngrams import CountNgrams, DigestSpec, SessionFile
from mr.runtime.bundles import bundles
from storage.files import fingerprint
from storage.snapshot import Partition, Snapshot
from trodden.nightly.stages.base import Days, Night
from trodden.path_index import shard_count
from trodden.project import Project

DATASETS = ("digests",)
_VERSION = 1
_NGRAMS_PER_SHARD = 250_000  # on the busiest day
_MOST_SHARDS = 1024  # each is a file a day
_SESSIONS_PER_TASK = 50_000


def stale(project: Project, snapshot: Snapshot) -> str | None:
    return _plan(project, snapshot)[1].describe()


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    spec, days = _plan(night.project, snapshot)
    todo, sessions = days.stale, snapshot.dataset("sessions")
    files = [SessionFile(day, file) for day in todo for file in sessions[day_name(day)].files]
    tasks = bundles(files, lambda each: each.file.rows, _SESSIONS_PER_TASK)
    reducers = min(len(todo) * spec.shards, night.runner.workers)

    results = defaultdict(list)
    for result in night.runner.run(CountNgrams, night.project.store, spec, tasks, reducers):
        results[result.day].append(result)
    made = {
        day_name(day): Partition(
            days.wanted[day],
            tuple(sorted((each.file for each in shards if each.file), key=lambda file: file.shard)),
            {
                "shards": spec.shards,
                "sessions": {str(batch): count for each in shards for batch, count in each.sessions.items()},
            },
        )
        for day, shards in results.items()
    }
    return snapshot.with_dataset("digests", days.kept | made)


def _plan(project: Project, snapshot: Snapshot) -> tuple[DigestSpec, Days]:
    paths = project.settings.paths
    shards = paths.shards or _choose_shards(snapshot, paths.order)
    spec = DigestSpec(project.settings.timezone, paths.batch_length, paths.order, paths.exits, shards)
    wanted = {
        day_number(name): fingerprint([file.checksum for file in partition.files], spec, _VERSION)
        for name, partition in snapshot.dataset("sessions").items()
        if partition.files
    }
    return spec, Days(snapshot.dataset("digests"), wanted)


def _choose_shards(snapshot: Snapshot, order: int) -> int:
    """A power of two. Changing it recounts every day, so it stands until it is four times too small."""
    busiest = max((day.facts["placed"] for day in snapshot.dataset("sessions").values()), default=0)
    fitting = min(1 << int(busiest * (order + 1) // _NGRAMS_PER_SHARD).bit_length(), _MOST_SHARDS)
    current = shard_count(snapshot)
    return current if fitting < 4 * current else fitting
