"""What is told, night by night: `python -m benchmarks.news [PART...]`.

Simulated sites are searched in memory after each day, by the code of a run. GA4 goes through `trodden.run`
and `trodden.notify`. No rule was chosen on these seeds.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

import trodden
from benchmarks.in_memory import Nights
from benchmarks.incidents import DATA, in_parallel, is_of_change, is_of_fault, main, project
from benchmarks.planted_faults import planted
from benchmarks.planted_shop import Shop
from benchmarks.planted_site import START, Site
from clickstream.time.lengths import DAY
from dect.incidents.identity import identify
from dect.incidents.observation import Search
from dect.incidents.stories import follow, listed

SITE_SEEDS, SHOP_SEEDS = range(510, 520), range(500, 505)
QUIET = [Shop(400, days=28), Shop(401, days=28), Site(400), Site(401), Site(402)]
_FIRST_NIGHT = 7  # nothing is judged before
_GA4_NIGHTS = 14


class Night(NamedTuple):
    number: int  # of days in the data
    found: list
    listed: list
    turns: list


def faults():
    """Planted faults: when each is told, how often, and whether it stays put."""
    jobs = [(Shop, seed) for seed in SHOP_SEEDS] + [(Site, seed) for seed in SITE_SEEDS]
    outcomes = [outcome for each in in_parallel(_follow_faults, jobs) for outcome in each]
    columns = ("planted", "1st night", "by the 2nd", "ever", "new twice", "unsteady", "search wavered")
    print(f"{'':28}" + "".join(f"{name:>{len(name) + 2}}" for name in columns))
    for group in (*dict.fromkeys(group for group, _ in outcomes), "all"):
        total = sum((tally for each, tally in outcomes if group in (each, "all")), Counter())
        print(f"{group:28}" + "".join(f"{total[name]:{len(name) + 2}}" for name in columns))
    return [
        ("90% told by the second night", total["by the 2nd"] >= 0.9 * total["planted"]),
        ("each is new once", not total["new twice"]),
        ("at most 5% withdrawn, or gone and back", total["unsteady"] <= 0.05 * total["planted"]),
    ]


def quiet():
    """Sites and shops on which nothing changes."""
    messages, nights = np.sum(in_parallel(_count_messages, QUIET), axis=0)
    print(f"{messages} messages in {nights} nights: {28 * messages / nights:.2f} in four weeks")
    return [("at most one message in four weeks", 28 * messages <= nights)]


def ga4():
    """The messages of the Google Merchandise Store's last 14 nights, in daily batches."""
    if not (files := sorted((DATA / "ga4").glob("*.parquet"))):
        sys.exit(f"GA4's sample is not in {DATA / 'ga4'}")
    settings = (
        '[paths]\nbatch = "1d"\n[notify]\nmax_age = "off"\n[[source]]\nformat = "ga4"\nfiles = ["*.parquet"]'
    )
    with project(settings) as config:
        for number, file in enumerate(files, 1 - len(files) + _GA4_NIGHTS):
            (config.parent / file.name).symlink_to(file)
            if number >= 0:
                print(
                    f"\n--- {f'night {number}' if number else 'the first run'}, with {file.name}", flush=True
                )
                trodden.run(only="anomalies", notify=True, config=config)
        new = [row["incident"] for row in trodden.news(config=config).to_pylist() if row["kind"] == "new"]
    return [("no incident of GA4 is new twice", len(new) == len(set(new)))]


def searches(site):
    """The sessions' starts, and the incidents after each day."""
    sessions = site.sessions if isinstance(site, Shop) else site.walk()
    nights = Nights(sessions) if isinstance(site, Shop) else Nights(sessions, goals=())
    return sessions.start, [nights.incidents(days) for days in range(_FIRST_NIGHT, site.days + 1)]


def replay(site):
    starts, searched = searches(site)
    sightings, stories = [], []

    def sessions(start, end):
        return int(np.diff(np.searchsorted(starts, [start, end]))[0])

    for number, incidents in enumerate(searched, _FIRST_NIGHT):
        sightings = identify(incidents, sightings, START)
        found = [replace(each, id=seen.id) for each, seen in zip(incidents, sightings, strict=False)]
        search = Search(found, START, START + number * DAY, "", sessions, rows=lambda *_: {})  # none is late
        stories, turns = follow(stories, search, now=number)
        yield Night(number, found, listed(found, stories), turns)


def _follow_faults(job):
    kind, seed = job
    if kind is Site:
        site = Site(seed).planted()
        nights = list(replay(site))
        return [("changes on paths", _outcome(each, is_of_change, nights)) for each in site.changes]
    shop, groups = planted(seed)
    nights = list(replay(shop))
    return [
        (
            "traffic, events and value" if group == "amount" else "steps, in slices",
            _outcome(each, is_of_fault, nights),
        )
        for each, group in zip(shop.faults, groups, strict=True)
    ]


def _outcome(fault, is_its, nights):
    """Its first night is the first whose data holds any of it, if only an hour."""
    ids = {each.id for night in nights for each in night.found if is_its(each, fault)}
    turns = [(night.number, turn.kind) for night in nights for turn in night.turns if turn.incident.id in ids]
    waits = [number - fault.start // 24 for number, kind in turns if kind == "new"]

    def leaves(incidents_by_night):
        there = [any(each.id in ids for each in incidents) for incidents in incidents_by_night]
        return there != sorted(there)

    return Counter(
        {
            "planted": 1,
            "1st night": any(wait <= 1 for wait in waits),
            "by the 2nd": any(wait <= 2 for wait in waits),
            "ever": bool(waits),
            "new twice": len(waits) > 1,
            "unsteady": leaves(night.listed for night in nights) or any(k == "withdrawn" for _, k in turns),
            "search wavered": leaves(night.found for night in nights),
        }
    )


def _count_messages(site):
    nights = list(replay(site))
    return sum(bool(night.turns) for night in nights), len(nights)


if __name__ == "__main__":
    main((faults, quiet, ga4), sys.argv[1:])
