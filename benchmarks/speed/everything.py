"""A night with five attributes, accounts, a goal and hold-outs, against the same night without them."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.speed import attributes, people
from benchmarks.speed.measure import compare, in_turn
from benchmarks.speed.peer import CAMPAIGNS
from benchmarks.speed.workloads import DAYS, Project, campaigns, workload
from clickstream.blocks import encode, hash_names

GOAL = '[[goal]]\nname = "orders"\nconversion = { type = "page", item = "/section20/page-20" }\n'
SETTINGS = attributes.SETTING + people.SETTING + GOAL + campaigns((1, 5, 20, 100, 500), 'holdout = "10%"\n')
# These shares of the users have an account on the first day and on the last. In between, it grows evenly.
MEMBERS = 0.2, 0.3


def everything() -> None:
    sides = {
        Project("everything", SETTINGS): with_members(attributes.with_attributes(workload(10))),
        Project("nightly", CAMPAIGNS): workload(10),
    }
    nights = []
    for project, logs in sides.items():
        *earlier, last = sorted(logs.iterdir())
        project.lived_in(earlier)
        nights.append(partial(project.one_more, last))
    ours, without = in_turn(*nights)
    work = "a night with attributes, accounts, a goal and hold-outs"
    compare(f"{work}, against without", ours.seconds, without.seconds, "s", 1.75)
    compare("the same: memory", ours.megabytes, without.megabytes, "MB")


def with_members(logs: Path) -> Path:
    """The same logs with an `account` column, which members have on every third event. They are made once."""
    folder = logs.with_name(f"{logs.name}-members")
    if not folder.exists():
        (unfinished := folder.with_name("unfinished-members")).mkdir(exist_ok=True)
        for log, share in zip(sorted(logs.iterdir()), np.linspace(*MEMBERS, DAYS), strict=True):
            events = pyarrow.csv.read_csv(log)
            codes, names = encode(events["user"])
            signed_in = (hash_names(names) / 2.0**64 < share)[codes] & (np.arange(len(events)) % 3 == 0)
            events = events.append_column("account", pc.if_else(signed_in, events["user"], None))
            plain = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(events, unfinished / log.name, plain)
        unfinished.rename(folder)
    return folder
