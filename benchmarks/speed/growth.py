"""How cost follows the data, the history, the order and the workers."""

from functools import partial

import trodden
from benchmarks.speed.measure import compare, in_turn
from benchmarks.speed.peer import CAMPAIGNS, PATHS
from benchmarks.speed.workloads import Project, campaigns, repeated, workload


def hundred() -> None:
    small, large, project = workload(10), workload(100), Project("whole", CAMPAIGNS)
    ten, hundred = in_turn(lambda: project.build(small), lambda: project.build(large), rounds=1)
    per_million = hundred.seconds / 100, ten.seconds / 10
    compare("a whole run: time per million events, at 100 against 10 million", *per_million, "s", 1.3)
    compare("the same: its largest process", hundred.largest, ten.largest, "MB", 1.5)
    compare("the same: all processes, against 2 GB", hundred.megabytes, 2000, "MB", 1)


def night() -> None:
    logs = workload(10)
    *earlier, last = sorted(logs.iterdir())
    for part in "paths", "profiles":
        fresh, nightly = Project("fresh"), Project("nightly")
        nightly.start(earlier)
        nightly.trodden("run", "--only", part)
        sides = (partial(nightly.one_more, last, "--only", part), partial(fresh.build, logs, "--only", part))
        one, all_days = in_turn(*sides)
        compare(f"{part}: day 28 against all 28 days", one.seconds, all_days.seconds, "s", 0.25)


def history() -> None:
    logs, projects = (
        repeated(workload(10), 271),
        {days: Project(f"days-{days}", CAMPAIGNS) for days in (270, 27)},
    )
    for days, project in projects.items():
        project.lived_in(logs[:days])
    for work, options in ("a night of everything", ()), ("one more day of paths", PATHS):
        long, short = in_turn(
            *(partial(each.one_more, logs[days], *options) for days, each in projects.items())
        )
        compare(f"{work}, on 270 days against on 27", long.seconds, short.seconds, "s", 1.5)


def many() -> None:
    """As many campaigns as the user modelling paper had."""
    logs, count = workload(1), 1776
    projects = Project("many", campaigns(range(count))), Project("five", CAMPAIGNS)
    every, five = projects[0].build(logs), in_turn(partial(projects[1].build, logs))[0]
    compare(
        f"a whole run on 1 million events: {count:,} campaigns against five",
        every.seconds,
        five.seconds,
        "s",
        20,
    )
    compare("the same: memory, against 2 GB", every.megabytes, 2000, "MB", 1)
    print(f"  one more campaign costs {(every.seconds - five.seconds) / (count - 5) * 1000:.0f} ms")
    for project in projects:
        found = trodden.campaigns(config=project.folder / "trodden.toml").to_pylist()
        aucs = ", ".join(f"{each['auc']:.3f}" for each in found if f'"{each["name"]}"' in CAMPAIGNS)
        print(f"  {sum(each['auc'] is not None for each in found):,} have a model; the five's AUC: {aucs}")


def workers() -> None:
    project = Project("paths")
    two, one = in_turn(*(partial(project.build, workload(10), *PATHS, "--workers", n) for n in (2, 1)))
    compare("paths: two workers against one", two.seconds, one.seconds, "s")


def orders() -> None:
    print("order  seconds  paths kept, on 1 million events")
    for order in range(1, 9):
        project = Project("paths", f"[paths]\norder = {order}")
        cost = project.build(workload(1), *PATHS)
        paths = trodden.status(config=project.folder / "trodden.toml").paths
        assert paths
        print(f"{order:>5} {cost.seconds:>8.1f} {sum(paths.kept_by_order):>11,}", flush=True)
