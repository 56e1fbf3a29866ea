"""How cost follows the data, the history, the order and the workers."""

from functools import partial

import trodden
from benchmarks.speed.measure import ROUNDS, compare, in_turn
from benchmarks.speed.peer import CAMPAIGNS, PATHS
from benchmarks.speed.workloads import Project, repeated, workload


def hundred() -> None:
    small, large, project = workload(10), workload(100), Project("paths")
    ten, hundred = in_turn(lambda: project.build(small, *PATHS), lambda: project.build(large, *PATHS))
    compare(
        "paths: time per million events, at 100 against 10 million",
        hundred.seconds / 100,
        ten.seconds / 10,
        "s",
        1.3,
    )
    compare("paths: peak memory at 100 million, against 2 GB", hundred.megabytes, 2000, "MB", 1)
    compare("the same, against that at 10 million", hundred.megabytes, ten.megabytes, "MB")


def night() -> None:
    logs = workload(10)
    *earlier, last = sorted(logs.iterdir())
    for part, must in (("paths", 0.25), ("profiles", 0.25), (None, None)):
        arguments = ("--only", part) if part else ()
        fresh, nightly = Project("fresh", CAMPAIGNS), Project("nightly", CAMPAIGNS)
        nightly.start(earlier)
        nightly.trodden("run", *arguments)
        sides = (partial(nightly.one_more, last, *arguments), partial(fresh.build, logs, *arguments))
        one, all_days = in_turn(*sides, rounds=ROUNDS if part else 1)
        compare(
            f"{part or 'a whole run'}: day 28 against all 28 days", one.seconds, all_days.seconds, "s", must
        )


def history() -> None:
    logs, sides = repeated(workload(10), 271), []
    for days in (270, 27):
        project = Project(f"days-{days}")
        project.start(logs[:days])
        project.trodden("run", *PATHS)
        sides.append(partial(project.one_more, logs[days], *PATHS))
    long, short = in_turn(*sides)
    compare("paths: one more day, on 270 days against on 27", long.seconds, short.seconds, "s", 1.5)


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
