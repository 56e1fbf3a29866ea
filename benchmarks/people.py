"""How much of the AUC that splitting Tmall's users over three devices costs is won back by their sign-ins.

A user's visit, which is all that they did on one day, falls to one of their devices at random. One visit in
five is signed in. The same devices are then ranked three times: by their owner's score in the whole logs,
by their own score, and by their person's.
"""

import logging
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import trodden
from benchmarks.targeting.accuracy import Contest, outcomes
from benchmarks.targeting.shops import HISTORY, SHARED, campaigns_toml, tmall

DEVICES = 3
SIGNED_IN = 0.2
ID_COLUMNS = {
    "Whole": 'user = "user_id"',
    "Split": 'user = "device"',
    "Linked": 'user = "device", account = "account"',
}
RESAMPLES = 2000


def split_tmall():
    shop, rng = tmall(), np.random.default_rng(0)
    visits = shop.db.sql("from logs select distinct user_id, day order by all").to_arrow_table()
    visits = visits.append_column("number", [rng.integers(DEVICES, size=len(visits))])
    shop.db.register("visits", visits.append_column("signed_in", [rng.random(len(visits)) < SIGNED_IN]))
    shop.db.execute(
        "create or replace table logs as from logs join visits using (user_id, day) "
        "select logs.*, user_id || '-' || number as device, if(signed_in, user_id, null) as account"
    )
    return shop


def scores(shop, folder, way, devices, owners):
    """For each conversion, these devices' scores. They are all 0 where there is no model."""
    config = folder / f"{way}.toml"
    settings = shop.settings(campaigns_toml(shop.conversions)).replace(ID_COLUMNS["Whole"], ID_COLUMNS[way])
    config.write_text(f'store = "{way}"\n{settings}')
    trodden.run("targeting", config=config)
    for row in trodden.campaigns(config=config).to_pylist():
        found = defaultdict(float)
        if row["users"]:
            for each in trodden.segment(row["name"], all=True, devices=True, config=config).to_pylist():
                found[each["device"]] = max(found[each["device"]], each["score"])
        yield np.array([found[each] for each in (owners if way == "Whole" else devices)])


def contests(shop, folder):
    found = {name: Contest() for name in shop.benchmarks}
    for cutoff in shop.deliveries(folder):
        query = "from logs select distinct device, user_id where day >= ? and day < ? order by all"
        devices, owners = np.array(shop.db.execute(query, [cutoff - HISTORY, cutoff]).fetchall()).T
        ranked = {way: list(scores(shop, folder, way, devices, owners)) for way in ID_COLUMNS}
        for number, labels in outcomes(shop, cutoff, owners).items():
            name = next(name for name, some in shop.benchmarks.items() if shop.conversions[number] in some)
            found[name].add(cutoff, owners, labels, {way: each[number] for way, each in ranked.items()})
    return found


def won_back(aucs):
    return (aucs["Linked"] - aucs["Split"]) / (aucs["Whole"] - aucs["Split"])


def main():
    with TemporaryDirectory() as folder:
        found = contests(split_tmall(), Path(folder))
    rng = np.random.default_rng(0)
    print(f"| AUC | {' | '.join(ID_COLUMNS)} | Won back (95%) |\n|---|---|---|---|---|")
    for name, contest in found.items():
        aucs, users = contest.aucs(), np.unique(contest.users, return_inverse=True)[1]
        resampled = [won_back(contest.aucs(rng.poisson(1, users.max() + 1)[users])) for _ in range(RESAMPLES)]
        low, high = np.quantile(resampled, [0.025, 0.975])
        cells = " | ".join(f"{auc:.3f}" for auc in aucs.values())
        print(f"| {name} | {cells} | {won_back(aucs):.0%} ({low:.0%} to {high:.0%}) |")
    return all(won_back(contest.aucs()) > 0.5 for contest in found.values())


if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit(f"The public data is not in {SHARED}.")
    logging.getLogger("trodden").setLevel(logging.ERROR)
    sys.exit(0 if main() else "Linking won back no more than half.")
