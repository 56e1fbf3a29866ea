"""The share of the next week's revenue that the top tenth of the users brings, by three rankings."""

from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

import trodden
from benchmarks.targeting.shops import HISTORY, SHARED, WEEK, Shop
from trodden.demo.simulate import START, simulate

CAMPAIGN = '[[campaign]]\nname = "c"\nconversion = { type = "purchase" }\nrank = "value"\n'


def cdnow():
    db = duckdb.connect()
    db.execute(
        "create table logs as from read_csv(?, types = {'user': 'varchar'}) select *, time as day",
        [str(SHARED / "data/cdnow/purchases.csv.gz")],
    )
    return Shop(db, 'format = "parquet"', [date(1997, 12, 1), *(date(1998, m, 1) for m in (2, 4, 6))], {})


def outdoor_shop():
    """The demo's, whose visitors browse for a week or two before they buy."""
    db = duckdb.connect()
    db.from_arrow(simulate(100_000, days=63)).create_view("simulated")
    db.execute("set TimeZone = 'UTC'; create table logs as from simulated select *, time::date as day")
    return Shop(db, 'format = "parquet"', [START.date() + timedelta(days) for days in (42, 49, 56)], {})


def shares(shop, folder):
    config = folder / "trodden.toml"
    config.write_text(shop.settings(CAMPAIGN))
    query = "from logs select user, sum(value) where type = 'purchase' and day >= ? and day < ? group by user"
    for cutoff in shop.deliveries(folder):
        trodden.run("targeting", config=config)
        ranked = trodden.segment("c", all=True, config=config).sort_by("user").to_pydict()
        spent, coming = (
            np.array([amounts.get(user, 0) for user in ranked["user"]])
            for start, stop in ((cutoff - HISTORY, cutoff), (cutoff, cutoff + WEEK))
            for amounts in [dict(shop.db.execute(query, [start, stop]).fetchall())]
        )
        yield [
            coming[np.argsort(np.negative(scores), kind="stable")[: -(-len(coming) // 10)]].sum()
            / coming.sum()
            for scores in (spent, ranked["score"], ranked["expected_value"])
        ]


def value():
    print("| Shop | Sort by recent spend | By chance of converting | By expected value |\n|---|---|---|---|")
    gains = []
    for name, shop in ("CDNOW", cdnow), ("Simulated", outdoor_shop):
        with TemporaryDirectory() as folder:
            spend, chance, expected = np.mean(list(shares(shop(), Path(folder))), axis=0)
        print(f"| {name} | {spend:.3f} | {chance:.3f} | {expected:.3f} |", flush=True)
        gains.append(expected / spend)
    print()
    return gains[0] >= 1 and gains[1] >= 1.1
