"""Against DuckDB, which computes the same paths in SQL."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

import trodden
from benchmarks.speed.measure import Cost, compare, in_turn, measure
from benchmarks.speed.workloads import BENCH, WORK, Project, campaigns, workload

PATHS = ("--only", "paths")
CAMPAIGNS = campaigns((1, 5, 20, 100, 500))
_OUTPUT = WORK / "duckdb.parquet"
_HOUR_US = 3_600_000_000


def million() -> None:
    ours, theirs = _paths_against_duckdb(workload(1))
    compare("paths, 1 million events: time against DuckDB", ours.seconds, theirs.seconds, "s", 3)


def paths() -> None:
    logs, whole, nightly = workload(10), Project("whole", CAMPAIGNS), Project("nightly", CAMPAIGNS)
    *earlier, last = sorted(logs.iterdir())
    nightly.lived_in(earlier)
    ours, theirs, run, night = _paths_against_duckdb(
        logs, lambda: whole.build(logs), lambda: nightly.one_more(last)
    )
    compare("paths, 10 million events: time against DuckDB", ours.seconds, theirs.seconds, "s", 0.65)
    compare("the same: memory against DuckDB", ours.megabytes, theirs.megabytes, "MB", 1 / 3)
    compare("a whole run with five campaigns, against DuckDB's paths", run.seconds, theirs.seconds, "s", 1.75)
    compare("the same: memory, against 1.5 GB", run.megabytes, 1500, "MB", 1)
    compare("one more night of everything, against DuckDB's paths", night.seconds, theirs.seconds, "s", 0.75)
    print(f"  the report is {(whole.store / 'report.html').stat().st_size / 1e6:.1f} MB")
    check_night(nightly, whole)


def check_night(nightly: Project, whole: Project) -> None:
    """The store that `one_more` left must answer as one that was built at once."""
    (config := nightly.folder / "after.toml").write_text(
        'store = "after"\n' + (nightly.folder / "trodden.toml").read_text()
    )
    questions: list[Callable[..., pa.Table]] = [
        partial(trodden.paths, "/section0/page-0"),
        partial(trodden.paths, order=1, by="total"),
        trodden.anomalies,
        *(partial(trodden.segment, name) for name in ("page-1", "page-500")),
    ]
    answers = [[ask(config=each) for ask in questions] for each in (config, whole.folder / "trodden.toml")]
    if answers[0] != answers[1]:
        sys.exit("the night's answers differ from the whole run's")
    print(f"  the night's answers equal the whole run's: {sum(map(len, answers[0])):,} rows")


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
