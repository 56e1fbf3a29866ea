"""Checking the store against its checksums and against a rebuild."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from clickstream.errors import TroddenError
from mr.jobs.hash_rows import MODULUS, Hash, Hashed, HashRows
from mr.runtime.bundles import bundles
from storage import commits
from storage.files import fingerprint
from storage.snapshot import Partition, Snapshot
from trodden.nightly import night, plan
from trodden.nightly.stages.base import Night
from trodden.project import CONFIG, Config, Project

_BYTES_PER_TASK = 32 << 20
# Facts about how a partition was cut, which a rebuild may choose otherwise.
_LAYOUT = {"shards"}


def verify(*, progress: night.Progress | None = None, config: Config = CONFIG) -> list[str]:
    """What is damaged, or differs from a rebuild from the stored events with today's settings.

    The rebuild is written beside the store's files, never committed, and removed at the end.
    """
    watcher = night.Watcher(progress, "checksums")
    with night.open_night(Project.load(config), watcher) as tonight:
        stored = tonight.before
        if not stored.version:
            raise TroddenError(f"{tonight.project.store.url} has nothing to verify yet: run `trodden run`")
        checked = _hash(tonight, (Hash("", file, rows=False) for file in stored.files()))
        if damage := sorted({result.damage for result in checked if result.damage}):
            return damage

        stages = [name for name in plan.stages_for(stored.built) if name not in plan.INTAKE]
        datasets = [name for stage in stages for name in plan.stage(stage).DATASETS]
        try:
            rebuilt, _ = night.build(tonight, replace(stored, datasets={}, built={}), stages, watcher)
            watcher.stage = "comparing"
            return _differences(tonight, stored, rebuilt, datasets)
        finally:
            commits.discard(tonight.project.store)


def _differences(tonight: Night, stored: Snapshot, rebuilt: Snapshot, datasets: list[str]) -> list[str]:
    differences = []
    pairs: dict[str, tuple[Partition, Partition]] = {}
    for dataset in datasets:
        ours, theirs = stored.dataset(dataset), rebuilt.dataset(dataset)
        differences += [f"{dataset} {key} is not in the store" for key in theirs if key not in ours]
        # Older weekly and monthly profiles are kept from earlier nights, and a rebuild makes only the newest.
        surplus = [key for key in ours if key not in theirs and "length" not in ours[key].facts]
        differences += [f"{dataset} {key} is not in a rebuild" for key in surplus]
        pairs |= {f"{dataset} {key}": (ours[key], theirs[key]) for key in ours if key in theirs}

    sums = Counter[str]()
    tasks = (
        Hash(f"{side}{label}", file)
        for label, (ours_, theirs_) in pairs.items()
        if _checksums(ours_) != _checksums(theirs_)
        for side, partition in (("+", ours_), ("-", theirs_))
        for file in partition.files
    )
    for result in _hash(tonight, tasks):
        sums[result.label[1:]] += result.hash if result.label[0] == "+" else -result.hash
    unequal = (
        label for label, pair in pairs.items() if sums[label] % MODULUS or _facts(pair[0]) != _facts(pair[1])
    )
    return differences + [f"{label} differs from a rebuild" for label in unequal]


def _hash(tonight: Night, tasks: Iterable[Hash]) -> list[Hashed]:
    bundled = bundles(tasks, lambda task: task.file.size, _BYTES_PER_TASK)
    return tonight.runner.run(HashRows, tonight.project.store, None, bundled)


def _checksums(partition: Partition) -> list[str]:
    return sorted(file.checksum for file in partition.files)


def _facts(partition: Partition) -> str:
    return fingerprint({key: value for key, value in partition.facts.items() if key not in _LAYOUT})
