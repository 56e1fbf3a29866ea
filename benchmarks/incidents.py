"""Planted changes found, false alarms, and GA4: `python -m benchmarks.incidents [PART...]`.

Every figure comes from logs on disk, through `trodden.run` and `trodden.anomalies`. The parts are
planted, replay, sizes, quiet and ga4. The detector was tuned on seeds below 100.
"""

import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

import trodden
from benchmarks.planted_site import START, Site
from clickstream.time.calendar import instant
from clickstream.time.lengths import DAY, SECOND
from dect.grid import HOUR, ratio
from trodden.datasets.tree import PathFilter, PathReader
from trodden.project import read

SEEDS = range(100, 110)
GA4 = Path(__file__).resolve().parents[2] / "shared" / "data" / "ga4"
_SETTINGS = '[runner]\nworkers = 1\n[[source]]\nfiles = ["*.csv"]\n'


def planted():
    """Ten sites with nine changes each, searched once, and by a 3-sigma rule."""
    ours, rule = (sum(tallies, Counter()) for tallies in zip(*_map(_search_once, SEEDS), strict=True))
    weeks = 4 * len(SEEDS)
    print(f"{ours['planted']} changes on {len(SEEDS)} sites of 300,000 sessions in 28 days")
    print(
        f"{'':10}{'found':>8}{'alerts each':>13}{'exact path':>12}{'right kind':>12}{'false in 2 weeks':>18}"
    )
    for name, tally in (("Trodden", ours), ("3 sigma", rule)):
        found = tally["found"]
        named = f"{tally['exact'] / found:12.0%}{tally['kind'] / found:12.0%}" if tally is ours else " " * 24
        false = 2 * tally["false"] / weeks
        print(f"{name:10}{found / tally['planted']:8.0%}{tally['alerts'] / found:13.2f}{named}{false:18,.2f}")
    return [
        ("at most 1 false incident in two weeks", 2 * ours["false"] <= weeks),
        ("90% found", ours["found"] >= 0.9 * ours["planted"]),
        ("at most 1.25 incidents each", ours["alerts"] <= 1.25 * ours["found"]),
        ("85% on the exact path", ours["exact"] >= 0.85 * ours["found"]),
        ("90% of the right kind", ours["kind"] >= 0.9 * ours["found"]),
    ]


def replay():
    """Two of those sites, with a run after each day's log."""
    seeds = SEEDS[:2]
    false, ids, nights = (list(chain(*each)) for each in zip(*_map(_replay, seeds), strict=True))
    weeks = 3 * len(seeds)  # nothing is judged in the first
    print(f"false incidents seen on any night: {len(false)} in {weeks} weeks")
    print(f"changes that kept one id: {ids.count(1)} of {len(ids)}")
    for kind in ("spike", "ravine", "plateau"):
        waits = Counter(min(night, 4) for each, night in nights if each == kind)
        print(f"{kind}s found on the 1st, 2nd, 3rd or a later night: {[waits[n] for n in (1, 2, 3, 4)]}")
    return [
        ("at most 1 false incident in two weeks of nights", 2 * len(false) <= weeks),
        ("an incident keeps its id", set(ids) == {1}),
    ]


def sizes():
    """The same changes, made smaller."""
    print("spike   found   ravine  found   plateau         found")
    for power in (0.8, 0.6, 0.4):
        tallies = _map(_search_smaller, [(seed, power) for seed in SEEDS[:2]])
        found = {
            kind: f"{sum(t[kind] for t in tallies)}/{sum(t[kind, 'of'] for t in tallies)}" for kind in _KINDS
        }
        print(
            f"x{2**power:<7.2f}{found['spike']:8}x{0.5**power:<7.2f}{found['ravine']:8}"
            f"x{1.5**power:.2f} or x{0.5**power:.2f}  {found['plateau']}"
        )
    return []


def quiet():
    """Other sites, on which nothing changes."""
    sites = {
        "daily batches": ({}, "1d"),
        "8 pages": ({"pages": 8, "links": 4}, "1h"),
        "1,000 pages": ({"pages": 1000, "links": 12}, "1h"),
        "20,000 sessions": ({"sessions": 20_000}, "1h"),
        "twice the noise, lasting days": ({"noise": 0.16, "memory": 0.6}, "1h"),
    }
    checks = []
    for name, (shape, batch) in sites.items():
        false = _map(_count_incidents, [(Site(seed, **shape), batch) for seed in SEEDS[:2]])
        print(f"{name:30} {sum(false)} false in {4 * len(false)} weeks")
        checks.append((f"at most 1 false incident in two weeks: {name}", sum(false) <= 2 * len(false)))
    return checks


def ga4():
    """The Google Merchandise Store, in daily batches."""
    if not GA4.is_dir():
        sys.exit(f"GA4's sample is not in {GA4}")
    with _project(
        f'[paths]\nbatch = "1d"\n[[source]]\nformat = "ga4"\nfiles = ["{GA4}/*.parquet"]\n'
    ) as config:
        incidents = _run(config)
    for incident in incidents:
        print(" ", incident["sentence"])
    starts = [incident["start"].date() for incident in incidents]
    around = sum(abs((start - date(2020, 12, 28)).days) <= 2 for start in starts)
    print(f"{len(incidents)} incidents; {around} within two days of 28 December")
    return [
        ("28 December is one to three incidents", 1 <= around <= 3),
        ("none starts on 20 January", date(2021, 1, 20) not in starts),
        ("at most 40 on GA4", len(incidents) <= 40),
    ]


_KINDS = ("spike", "ravine", "plateau")


@contextmanager
def _project(settings=_SETTINGS):
    with TemporaryDirectory() as folder:
        (config := Path(folder) / "trodden.toml").write_text(settings)
        yield config


def _deliver(site, folder):
    """Write one day's log at each turn. Sessions that cross midnight are cut there, as in real logs."""
    sessions = site.walk()
    lengths = np.diff(sessions.offsets)
    user = np.arange(len(sessions)).repeat(lengths)
    time = sessions.start[user] + (np.arange(len(user)) - sessions.offsets[user]) * 30 * SECOND
    log = pa.table({"user": user, "time": time, "item": sessions.names.take(sessions.steps)})
    for day in range(site.days):
        pyarrow.csv.write_csv(log.filter((time - START) // DAY == day), folder / f"{day:02}.csv")
        yield day


def _run(config):
    trodden.run(only="anomalies", config=config)
    return trodden.anomalies(config=config).to_pylist()


def _belongs(alert, change):
    """An alert belongs to a change if they overlap in time and leave the same page."""
    start, end = (START + hour * HOUR for hour in (change.start, change.stop))
    overlaps = instant(alert["start"]) < end and start < instant(alert["end"])
    return overlaps and tuple(alert["context"][-1:]) == change.names[0][-1:]


def _false(alerts, changes):
    return [alert for alert in alerts if not any(_belongs(alert, change) for change in changes)]


def _tally(alerts, changes):
    tally = Counter(planted=len(changes), false=len(_false(alerts, changes)))
    for change in changes:
        own = [alert for alert in alerts if _belongs(alert, change)]
        tally.update({"found": bool(own), change.kind: bool(own), (change.kind, "of"): 1, "alerts": len(own)})
        if own:  # the gravest is the one that a reader acts on
            tally["exact"] += (tuple(own[0]["context"]), own[0]["target"]) == change.names
            tally["kind"] += own[0].get("kind") == change.kind
    return tally


def _search_once(seed):
    site = Site(seed).planted()
    with _project() as config:
        list(_deliver(site, config.parent))
        return _tally(_run(config), site.changes), _tally(read(config, "paths", _three_sigma), site.changes)


def _search_smaller(job):
    seed, power = job
    site = Site(seed).planted()
    site = replace(site, changes=tuple(replace(each, factor=each.factor**power) for each in site.changes))
    with _project() as config:
        list(_deliver(site, config.parent))
        return _tally(_run(config), site.changes)


def _count_incidents(job):
    site, batch = job
    with _project(f'[paths]\nbatch = "{batch}"\n{_SETTINGS}') as config:
        list(_deliver(site, config.parent))
        return len(_run(config))


def _replay(seed):
    site = Site(seed).planted()
    false, ids, nights = set(), defaultdict(set), {}
    with _project() as config:
        for day in _deliver(site, config.parent):
            incidents = _run(config) if day >= 6 else []
            false.update(incident["id"] for incident in _false(incidents, site.changes))
            for change in site.changes:
                if own := [incident for incident in incidents if _belongs(incident, change)]:
                    ids[change].add(own[0]["id"])
                    nights.setdefault(change, (change.kind, day + 1 - change.start // 24))
    return list(false), [len(each) for each in ids.values()], list(nights.values())


def _three_sigma(project, snapshot):
    """One alert for each run of windows that are 3 deviations off, on paths with 12 visits a day."""
    reader = PathReader(project, snapshot)
    kept, windows = reader.kept(PathFilter()), reader.times("window")
    paths = kept.paths.take(kept.visits >= 12 * 28)
    shares = ratio(*reader.counts("window", paths, windows, len(windows)), np.nan)
    odd = abs(shares - np.nanmean(shares, axis=1)[:, None]) > 3 * np.nanstd(shares, axis=1)[:, None]
    rows, edges = np.nonzero(np.diff(odd, axis=1, prepend=False, append=False))
    start = project.batches.starts(windows.start + edges[::2])
    end = project.batches.starts(windows.start + edges[1::2] + project.settings.paths.window - 1)
    times = {
        name: pa.array(each, pa.timestamp("us", "UTC")) for name, each in (("start", start), ("end", end))
    }
    return pa.table({**paths.take(rows[::2]).to_columns(), **times}).to_pylist()


def _map(function, jobs):
    with ProcessPoolExecutor() as pool:
        return list(pool.map(function, jobs))


def main(names):
    parts = {part.__name__: part for part in (planted, replay, sizes, quiet, ga4)}
    if unknown := set(names) - set(parts):
        sys.exit(f"there is no part {', '.join(unknown)}; choose from {', '.join(parts)}")
    missed = []
    for name in names or parts:
        print(f"\n{name}: {parts[name].__doc__}", flush=True)
        missed += [goal for goal, met in parts[name]() if not met]
    if missed:
        sys.exit(f"\nmissed: {'; '.join(missed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
