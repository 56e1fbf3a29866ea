"""A night on which a twentieth of all visitors first sign in, against the same night without accounts."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.speed.measure import compare, in_turn
from benchmarks.speed.peer import CAMPAIGNS
from benchmarks.speed.workloads import Project, workload
from clickstream.blocks import encode, hash_names, mask_of

SETTING = 'columns = { account = "account" }\n'
NEWCOMERS = 0.05  # of all days' visitors
MEMBERS = 0.2  # who have been signed in all along, on every third event


def people() -> None:
    plain = workload(10)
    sides = [("accounts", SETTING, with_accounts(plain)), ("no-accounts", "", plain)]
    for name, setting, logs in sides:
        project = Project(name, setting + CAMPAIGNS)
        project.start(sorted(logs.iterdir())[:-1])
        project.trodden("run")
    for work, campaigns, options, must in (
        ("a night with five campaigns", CAMPAIGNS, (), 2),
        ("a night with none", "", (), 2),
        ("its profiles alone", "", ("--only", "profiles"), None),
    ):
        nights = []
        for name, setting, logs in sides:
            (project := Project(name, setting + campaigns)).configure()
            project.trodden("run")  # other campaigns are other goals, for which all days are counted anew
            nights.append(partial(project.one_more, max(logs.iterdir()), *options))
        ours, without = in_turn(*nights)
        compare(f"{work}: 5% first sign in, against no accounts", ours.seconds, without.seconds, "s", must)
        compare("the same: memory", ours.megabytes, without.megabytes, "MB")


def with_accounts(logs: Path) -> Path:
    """The same logs with an `account` column, made once."""
    folder = logs.with_name(f"{logs.name}-accounts")
    if not folder.exists():
        (unfinished := folder.with_name("unfinished-accounts")).mkdir(exist_ok=True)
        days = sorted(logs.iterdir())
        for log in days:
            events = pyarrow.csv.read_csv(log)
            signed_in = _is_member(events["user"]) & (np.arange(len(events)) % 3 == 0)
            if log == days[-1]:
                signed_in |= _first_sign_ins(events, days)
            events = events.append_column("account", pc.if_else(signed_in, events["user"], None))
            pyarrow.csv.write_csv(
                events, unfinished / log.name, pyarrow.csv.WriteOptions(quoting_style="none")
            )
        unfinished.rename(folder)
    return folder


def _is_member(users: pa.ChunkedArray) -> np.ndarray:
    codes, names = encode(users)
    return (hash_names(names) / 2.0**64 < MEMBERS)[codes]


def _first_sign_ins(events: pa.Table, days: list[Path]) -> np.ndarray:
    """All events of some of the day's visitors, who are busier than most and so have more of a past."""
    everyone = pc.count_distinct(pa.chunked_array(pyarrow.csv.read_csv(log)["user"].unique() for log in days))
    strangers = events["user"].filter(~_is_member(events["user"])).unique()
    chosen = np.random.default_rng(0).choice(
        len(strangers), round(NEWCOMERS * everyone.as_py()), replace=False
    )
    return mask_of(pc.is_in(events["user"], strangers.take(chosen)))
