"""How long a question takes: at once, on a long history, and on more cores."""

import gzip
import json
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path

import pyarrow.csv

from benchmarks.speed.attributes import SETTING, STEPS, with_attributes
from benchmarks.speed.measure import Cost, compare, in_turn, measure
from benchmarks.speed.peer import PATHS
from benchmarks.speed.workloads import DAYS, WORK, Project, repeated, workload
from clickstream.time.calendar import moment_of

PAGE = ("paths", "--context", "/section0/page-0")
JSONL = ("--format", "jsonl")

_LONG_HISTORY = 910
_ROUNDS = 9  # they are short


def queries() -> None:
    logs, project = workload(10), Project("queries")
    project.build(logs, *PATHS)
    project.trodden("run", "--only", "profiles")
    user = max(logs.iterdir()).read_text().splitlines()[-1].partition(",")[0]
    asked = {
        "paths --context X": PAGE,
        "paths --context X --format jsonl": (*PAGE, *JSONL),
        "profiles --user U": ("profiles", "--user", user),
    }
    sides = (partial(project.trodden, *words) for words in asked.values())
    start, *costs = in_turn(
        partial(measure, sys.executable, "-c", "import pyarrow.dataset"), *sides, rounds=_ROUNDS
    )
    for name, cost in zip(asked, costs, strict=True):
        compare(f"{name}, against importing pyarrow.dataset", cost.seconds, start.seconds, "s", 3)

    project.trodden("gc")
    gzipped = sum(len(gzip.compress(log.read_bytes(), 6)) for log in logs.iterdir()) / 1e6
    sizes = {
        each.name: sum(file.stat().st_size for file in each.rglob("*.*")) / 1e6
        for each in project.store.glob("data/*")
    }
    compare("the store with paths and profiles, against the gzipped logs", sum(sizes.values()), gzipped, "MB")
    print("  " + ", ".join(f"{name} {size:.0f} MB" for name, size in sorted(sizes.items())))


def years() -> None:
    logs = repeated(workload(1), _LONG_HISTORY)
    projects = [Project(f"asked-{days}") for days in (_LONG_HISTORY, DAYS)]
    for project, own in zip(projects, (logs, logs[-DAYS:]), strict=True):
        project.start(own)
        project.trodden("run", *PATHS)
    newest = moment_of(pyarrow.csv.read_csv(logs[-1])["time"][0].as_py() * 1000)
    week = ("--from", f"{newest - timedelta(days=6):%Y-%m-%d}")
    for work, words, must in (
        ("one page's paths as a table", PAGE, None),
        ("the last week of one page's paths", (*PAGE, *week, *JSONL), 1.5),
    ):
        sides = (partial(each.trodden, *words, "-o", each.folder / "answer") for each in projects)
        long, short = in_turn(*sides, rounds=_ROUNDS)
        compare(f"{work}, on {_LONG_HISTORY} days against on {DAYS}", long.seconds, short.seconds, "s", must)

    # More paths reach `min_visits` in the longer history.
    many, few = (_rows(each.folder / "answer") for each in projects)
    kept = {row["target"] for row in few}
    if not few or [row for row in many if row["target"] in kept] != few:
        sys.exit("the last week's paths differ between the two stores")
    print(f"  the {len(few):,} rows of the paths that both keep are equal, of {len(many):,}")


def splits() -> None:
    project = Project("splits", SETTING)
    project.build(with_attributes(workload(10)), *PATHS)
    for name, words in {
        "funnel": ("funnel", *STEPS),
        "funnel --per user": ("funnel", *STEPS, "--per", "user"),
        "clicks": ("clicks", STEPS[0], "--event", "page"),
        "paths --context X": PAGE,
    }.items():
        two, one = in_turn(*(partial(_split, project, words, workers) for workers in (2, 1)))
        compare(f"{name} --split device: two workers against one", two.seconds, one.seconds, "s")
        if not (rows := _rows(_answer(1))) or rows != _rows(_answer(2)):
            sys.exit(f"the answers of {name} differ")
    print("  the answers are equal")


def _split(project: Project, words: tuple[str, ...], workers: int) -> Cost:
    return project.trodden(*words, "--split", "device", "--workers", workers, *JSONL, "-o", _answer(workers))


def _answer(workers: int) -> Path:
    return WORK / f"answer-{workers}.jsonl"


def _rows(path: Path) -> list[dict[str, object]]:
    return list(map(json.loads, path.read_bytes().splitlines()))
