"""Conversion-weighted AUC on public data, and what a hundred campaigns cost: targeting.py [auc|campaigns].

The product is given only the events before each cutoff. Who converts after it is counted by DuckDB,
straight from the logs.
"""

import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
from sklearn.metrics import roc_auc_score

import trodden

SHARED = Path(__file__).resolve().parents[2] / "shared"
WEEK = timedelta(days=7)
RECIPES = ("default", "paper")
# Measured elsewhere on the same benchmarks: the best of three rivals, and the paper's SVM.
RIVALS = {"GA4": (0.910, 0.781), "Tmall, buy": (0.650, 0.617), "Tmall, click": (0.746, 0.746)}


@dataclass
class Shop:
    """DuckDB holds its `logs` (the rows and their `day`) and `events` (user, day, type, name)."""

    db: duckdb.DuckDBPyConnection
    source: str
    cutoffs: list[date]
    benchmarks: dict[str, list[dict[str, str]]]  # each one's conversions

    def users(self, condition, *values):
        return {
            user
            for (user,) in self.db.execute(f"from events select user where {condition}", values).fetchall()
        }

    def converters(self, conversion, start):
        matches = "name = ?" if "item" in conversion else "list_contains(string_split(name, '/'), ?)"
        wanted = conversion.get("item") or conversion["category"]
        condition = f"type = ? and {matches} and day >= ? and day < ?"
        return self.users(condition, conversion["type"], wanted, start, start + WEEK)

    def recent_activity(self, cutoff):
        query = (
            "from events select user, sum(1.25 ** (day - $1)) where day < $1 and day >= $1 - 28 group by user"
        )
        return dict(self.db.execute(query, [cutoff]).fetchall())


def ga4():
    db = duckdb.connect()
    db.read_parquet(str(SHARED / "data/ga4/*.parquet")).create_view("export")
    db.execute("create view logs as from export select *, make_timestamp(event_timestamp)::date as day")
    db.execute(
        "create table events as from logs select user_pseudo_id as user, day, event_name as type, "
        "unnest(if(len(items) > 0, [i.item_category for i in items], [null])) as name"
    )
    categories = ["Apparel", "New", "Accessories", "Campus Collection", "Shop by Brand"]
    conversions = [{"type": "purchase", "category": category} for category in categories]
    return Shop(db, 'format = "ga4"', [date(2021, 1, 11), date(2021, 1, 18)], {"GA4": conversions})


def tmall():
    db = duckdb.connect()
    db.execute(
        "create table logs as from read_csv(?, all_varchar = true) "
        "select *, strptime('2014-' || visit_datetime, '%Y-%m-%d')::date as day",
        [str(SHARED / "data/tmall/actions.csv.gz")],
    )
    db.execute("create table events as from logs select user_id as user, day, type, brand_id as name")

    def top(kind, count):
        query = (
            "from events select name where type = ? group by name order by count(distinct user) desc, name"
        )
        return [{"type": kind, "item": name} for (name,) in db.execute(query, [kind]).fetchall()[:count]]

    source = (
        'format = "parquet"\ntime_format = "%m-%d"\nyear = 2014\n'
        'columns = { user = "user_id", time = "visit_datetime", item = "brand_id" }'
    )
    cutoffs = [date(2014, 6, 21) + week * WEEK for week in range(8)]
    return Shop(db, source, cutoffs, {"Tmall, buy": top("1", 20), "Tmall, click": top("0", 10)})


def campaigns_toml(conversions):
    tables = (", ".join(f"{key} = {json.dumps(text)}" for key, text in each.items()) for each in conversions)
    return "".join(
        f'[[campaign]]\nname = "c{n}"\nconversion = {{ {table} }}\n' for n, table in enumerate(tables)
    )


def rankings(shop, conversions, cutoff, folder):
    """For each recipe and conversion, every active user's score. None where the product made no model."""
    config = folder / "trodden.toml"
    for recipe in RECIPES:
        source = f'[[source]]\nfiles = ["*.parquet"]\n{shop.source}\n'
        # No result depends on the number of partitions, and these shops are small.
        tables = f'[profiles]\npartitions = 2\n[targeting]\nrecipe = "{recipe}"\n'
        config.write_text(tables + source + campaigns_toml(conversions))
        trodden.run("targeting", config=config)
        for row in trodden.campaigns(config=config).to_pylist():
            assert row["day"] == cutoff
            scores = trodden.segment(row["name"], all=True, config=config).to_pydict() if row["users"] else {}
            yield (recipe, int(row["name"][1:])), dict(zip(*scores.values(), strict=True))


def measure(shop, folder):
    """For each benchmark: its conversions, and the AUC of the plain sort and of each recipe."""
    conversions = [each for some in shop.benchmarks.values() for each in some]
    results = {name: [] for name in shop.benchmarks}
    for since, cutoff in zip([date.min, *shop.cutoffs], shop.cutoffs, strict=False):
        rows = shop.db.sql(
            "from logs select * exclude day where day >= ? and day < ?", params=[since, cutoff]
        )
        rows.write_parquet(str(folder / f"{cutoff}.parquet"))
        ranked, activity = dict(rankings(shop, conversions, cutoff, folder)), shop.recent_activity(cutoff)
        before = {day: shop.recent_activity(day).keys() for day in (cutoff - n * WEEK for n in (1, 2, 3))}
        for name, some in shop.benchmarks.items():
            aucs, weights = [], []
            for conversion in some:
                positives = shop.converters(conversion, cutoff) & activity.keys()
                if positives and any(shop.converters(conversion, day) & seen for day, seen in before.items()):
                    labels = [user in positives for user in activity]
                    scores = [
                        activity,
                        *(ranked[recipe, conversions.index(conversion)] for recipe in RECIPES),
                    ]
                    aucs.append(
                        [roc_auc_score(labels, [each.get(u, 0) for u in activity]) for each in scores]
                    )
                    weights.append(len(positives))
            results[name].append([sum(weights), *np.average(aucs, axis=0, weights=weights)])
    return {
        name: (int(np.sum(rows, axis=0)[0]), *np.mean(rows, axis=0)[1:]) for name, rows in results.items()
    }


def accuracy():
    print(
        "| Benchmark | Conversions | Sort | Paper's recipe (elsewhere) | Best rival | Default | Less error |"
    )
    print("|---|---|---|---|---|---|---|")
    gains = []
    for shop in ga4, tmall:
        with TemporaryDirectory() as folder:
            for name, (conversions, sort, default, paper) in measure(shop(), Path(folder)).items():
                rival, svm = RIVALS[name]
                gains.append(1 - (1 - default) / (1 - rival))
                print(
                    f"| {name} | {conversions:,} | {sort:.3f} | {paper:.3f} ({svm:.3f}) | {rival:.3f} "
                    f"| {default:.3f} | {gains[-1]:.0%} |",
                    flush=True,
                )
    print(f"\nThe default has {np.mean(gains):.1%} less error than the best rival, on average.\n")
    return min(gains) >= 0 and np.mean(gains) >= 0.12


def hundred_campaigns():
    """Visits to the workload's hundred most popular pages, against visits to one, from stored profiles."""
    with TemporaryDirectory() as name:
        folder, took = Path(name), {}
        subprocess.run([sys.executable, SHARED / "bench/workload.py", folder / "logs", "180000"], check=True)
        config, source = folder / "trodden.toml", '[[source]]\nfiles = ["logs/*.csv"]\n'
        config.write_text(source)
        trodden.run("profiles", config=config)
        command = "import trodden; print(trodden.run('targeting').jobs)"
        for count in 1, 100:
            pages = [{"type": "page", "item": f"/section{n % 23}/page-{n}"} for n in range(count)]
            config.write_text(source + campaigns_toml(pages))
            start = os.times()
            jobs = int(subprocess.check_output([sys.executable, "-c", command], cwd=folder))
            *_, user, system, wall = np.subtract(os.times(), start)
            took[count] = np.array([wall, user + system, jobs])
            print(f"{count:>3} campaigns: {wall:.1f} s, {user + system:.1f} CPU s, {jobs} jobs")
    wall, cpu, jobs = took[100] / took[1]
    print(f"A hundred campaigns take {wall:.1f} times as long as one, and {cpu:.1f} times the CPU.")
    return wall <= 5 and jobs == 1


if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit(f"The public data is not in {SHARED}.")
    logging.getLogger("trodden").setLevel(logging.ERROR)
    parts = {"auc": accuracy, "campaigns": hundred_campaigns}
    held = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(0 if all(held) else "A target was missed.")
