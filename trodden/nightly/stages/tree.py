"""Stage: each day's windows, the running totals of all paths, and the pruned tree."""

from clickstream.time.calendar import day_name
from mr.jobs.slide_windows import Slid, Slide, SlideWindows, WindowDay
from storage.files import fingerprint
from storage.snapshot import Partition, Snapshot
from trodden.nightly.stages.base import Days, Night
from trodden.path_index import ALL, days_of_windows, digests_of, shard_count
from trodden.project import Project

DATASETS = ("windows", "totals", "tree")
_VERSION = 1


def stale(project: Project, snapshot: Snapshot) -> str | None:
    plan = _Plan(project, snapshot)
    tree = snapshot.dataset("tree").get(ALL)
    is_pruned = tree.fingerprint == plan.fingerprint if tree else not plan.work
    return plan.days.describe() or (None if is_pruned else "prune anew")


def build(night: Night, snapshot: Snapshot) -> Snapshot:
    plan = _Plan(night.project, snapshot)
    kept, todo = plan.days.kept, plan.days.stale
    # Totals are mended where any day stays. Otherwise it is quicker to count afresh.
    totals = [snapshot.dataset("totals")[ALL]] if kept else []
    outdated = [day for name, day in snapshot.dataset("windows").items() if kept and name not in kept]
    tasks = [
        Slide(
            shard,
            days=[day for day in (plan.work[each].of_shard(shard) for each in todo) if day.digests],
            totals=[file for partition in totals for file in partition.shard(shard)],
            outdated=[file for partition in outdated for file in partition.shard(shard)],
        )
        for shard in range(shard_count(snapshot))
    ]
    shards = night.runner.run(SlideWindows, night.project.store, night.project.settings.paths, tasks)
    shards.sort(key=lambda shard: shard.tree.shard)

    for day in todo:
        files = tuple(shard.windows[day] for shard in shards if day in shard.windows)
        kept[day_name(day)] = Partition(plan.days.wanted[day], files)
    return _with_tree(snapshot.with_dataset("windows", kept), plan.fingerprint, shards)


def _with_tree(snapshot: Snapshot, fingerprint: str, shards: list[Slid]) -> Snapshot:
    if not shards:
        return snapshot.with_dataset("totals", {}).with_dataset("tree", {})
    facts = {
        "kept": [sum(counts) for counts in zip(*(shard.kept for shard in shards), strict=True)],
        "most_visits": max(shard.most_visits for shard in shards),
    }
    totals = Partition(fingerprint, tuple(shard.totals for shard in shards))
    tree = Partition(fingerprint, tuple(shard.tree for shard in shards), facts)
    return snapshot.with_dataset("totals", {ALL: totals}).with_dataset("tree", {ALL: tree})


class _Plan:
    def __init__(self, project: Project, snapshot: Snapshot) -> None:
        paths, batches = project.settings.paths, project.batches
        self.work: dict[int, WindowDay] = {}
        for each in days_of_windows(snapshot, batches, paths.window):
            reach = range(each.batches.start - paths.window + 1, each.batches.stop)
            if digests := digests_of(snapshot, batches, reach):
                own, windows = (
                    (each.batches.start, each.batches.stop),
                    (each.windows.start, each.windows.stop),
                )
                self.work[each.day] = WindowDay(each.day, own, windows, digests)

        shape = (paths.window, paths.order, shard_count(snapshot), _VERSION)
        wanted = {
            day: fingerprint(work.batches, work.windows, [file.checksum for file in work.digests], shape)
            for day, work in self.work.items()
        }
        self.days = Days(snapshot.dataset("windows"), wanted)
        self.fingerprint = fingerprint(sorted(wanted.items()), paths.min_visits, paths.min_windows)
