"""A campaign's users, best first."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from clickstream.errors import TroddenError, UsageError
from modules.host import Host
from mr.jobs.score_users import read_model, score_column, scores_of
from profiles.codec import line_start, user_key
from storage.snapshot import Snapshot
from targeting.examples.activity import in_blocks
from targeting.models.model import Scorer
from targeting.models.segments import ranked
from trodden.datasets.base import ALL
from trodden.datasets.campaigns import MODELS, SCORES, SEGMENTS
from trodden.datasets.profiles import covering
from trodden.nightly.module_chain import read_chain
from trodden.project import CONFIG, Config, Project, read

_REASONS = 3


def segment(
    name: str, *, all: bool = False, reasons: bool = False, limit: int | None = None, config: Config = CONFIG
) -> pa.Table:
    """The `user` and `score` of a campaign's segment, or of `all` active users whom it does not exclude.

    A score is the probability of converting within the horizon. `reasons` adds what raises it most.
    """
    if limit is not None and limit < 1:
        raise UsageError(f"a limit is at least 1, not {limit}")

    def reader(project: Project, snapshot: Snapshot) -> pa.Table:
        _check_has_segment(snapshot, name)
        if all:
            files = SCORES.of(snapshot)[ALL].files
            parts = (
                scores_of(project.store.read_table(f, ["user", score_column(name)]), name) for f in files
            )
            users = ranked(pa.concat_tables(parts).drop_null())[:limit]
        else:
            users = project.store.read_table(SEGMENTS.of(snapshot)[name].files[0])[:limit]
        if not reasons:
            return users
        names = users["user"].to_pylist()
        with redirect_stdout(sys.stderr):
            found = dict(_reasons(project, snapshot, name, names))
        return users.append_column(
            "reasons", pa.array([found.get(n, []) for n in names], pa.list_(pa.string()))
        )

    return read(config, "targeting", reader)


def _check_has_segment(snapshot: Snapshot, name: str) -> None:
    models = MODELS.of(snapshot)
    if not models:
        raise UsageError(
            "the last run had no campaign: add a [[campaign]] to the settings, and `trodden run`"
        )
    if name not in models:
        nearest = ", ".join(map(repr, get_close_matches(name, models, 5, cutoff=0)))
        raise UsageError(f"the last run had no campaign {name!r}; the nearest are {nearest}")
    if name not in SEGMENTS.of(snapshot):
        raise TroddenError(f"campaign {name} has no model: {'; '.join(models[name].facts.summary.messages)}")


def _reasons(
    project: Project, snapshot: Snapshot, name: str, users: list[str]
) -> Iterator[tuple[str, list[str]]]:
    """They are worked out when asked for: stored for every user and campaign, they would dwarf the scores."""
    night, store = SCORES.of(snapshot)[ALL].facts, project.store
    day, history = night.day, night.history
    scorer = Scorer([read_model(store, MODELS.of(snapshot)[name].files[0])])
    wanted = {user_key(line_start(user)) for user in users}
    profiles = covering(snapshot, range(day - history, day))
    lines = (
        line for n in profiles.parts for line in profiles.part(n).lines(store) if user_key(line) in wanted
    )
    for activity in in_blocks(lines, Host(read_chain(project))):
        histories = activity.histories(np.arange(len(activity)), np.full(len(activity), day), history)
        yield from zip(activity.users.to_pylist(), scorer.reasons(histories, _REASONS), strict=True)
