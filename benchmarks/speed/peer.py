"""Against DuckDB, which computes the same paths in SQL."""

import sys
from collections.abc import Callable
from pathlib import Path

import duckdb

from benchmarks.speed.measure import Cost, compare, in_turn, measure
from benchmarks.speed.workloads import BENCH, WORK, Project, workload

PATHS = ("--only", "paths")
CAMPAIGNS = "".join(
    f'[[campaign]]\nname = "page-{n}"\nconversion = {{ type = "page", item = "/section{n % 23}/page-{n}" }}\n'
    for n in (1, 5, 20, 100, 500)
)
_OUTPUT = WORK / "duckdb.parquet"
_HOUR_US = 3_600_000_000


def million() -> None:
    ours, theirs = _paths_against_duckdb(workload(1))
    compare("paths, 1 million events: time against DuckDB", ours.seconds, theirs.seconds, "s", 3)


def paths() -> None:
    logs, project = workload(10), Project("whole", CAMPAIGNS)
    ours, theirs, whole = _paths_against_duckdb(logs, lambda: project.build(logs))
    compare("paths, 10 million events: time against DuckDB", ours.seconds, theirs.seconds, "s", 1)
    compare("the same: memory against DuckDB", ours.megabytes, theirs.megabytes, "MB", 1 / 3)
    compare("a whole run with five campaigns, against DuckDB's paths", whole.seconds, theirs.seconds, "s", 4)
    compare("the same: memory", whole.megabytes, theirs.megabytes, "MB")
    print(f"  its report is {(project.store / 'report.html').stat().st_size / 1e6:.1f} MB")


def pages() -> None:
    ours, theirs = _paths_against_duckdb(workload(10, pages=200_000))
    compare("paths, 200,000 pages: time against DuckDB", ours.seconds, theirs.seconds, "s", 1.25)
    compare("the same: memory against DuckDB", ours.megabytes, theirs.megabytes, "MB")


def _paths_against_duckdb(logs: Path, *others: Callable[[], Cost]) -> list[Cost]:
    project = Project("paths")
    costs = in_turn(lambda: project.build(logs, *PATHS), lambda: _duckdb(logs), *others)
    _check_equal(project)
    return costs


def _duckdb(logs: Path) -> Cost:
    """The peer's own script. Its output numbers the pages, so their names are written beside it."""
    script = (
        "import runpy, sys; db = runpy.run_path(sys.argv[1])['build'](*sys.argv[2:4]); "
        "db.table('pages').write_parquet(sys.argv[4])"
    )
    return measure(
        sys.executable, "-c", script, BENCH / "duckdb_paths.py", logs, _OUTPUT, WORK / "pages.parquet"
    )


def _check_equal(project: Project) -> None:
    exported = WORK / "trodden.parquet"
    project.trodden("paths", "--format", "parquet", "-o", exported)
    db = duckdb.connect()
    for name, path in (("exported", exported), ("theirs", _OUTPUT), ("pages", WORK / "pages.parquet")):
        db.read_parquet(str(path)).create_view(name)
    symbols = ", ".join(f"if(len(context) < {n}, -1, coalesce(p{n}.s, 0))" for n in (3, 2, 1))
    joins = " ".join(f"left join pages p{n} on p{n}.item = context[-{n}]" for n in (3, 2, 1))
    db.execute(f"""
        create temp table ours as
        select epoch_us("window") // {_HOUR_US}, {symbols}, coalesce(p.s, 0),
            count, context_count, probability
        from exported {joins} left join pages p on p.item = target""")
    ours, theirs, only_ours = db.execute("""
        select (select count(*) from ours), (select count(*) from theirs),
            (select count(*) from (from ours except all select w, c3, c2, c1, s, n, m, p from theirs))
    """).fetchall()[0]
    if ours != theirs or only_ours:
        sys.exit(f"the outputs differ: {ours:,} rows against {theirs:,}, and {only_ours:,} only in Trodden's")
    print(f"  the outputs are equal: {ours:,} rows")
