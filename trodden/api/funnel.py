"""The sessions that take some steps in order."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints
from clickstream.errors import UsageError
from dect.funnel import compare_funnels, count_funnel, funnel_table
from storage.snapshot import Snapshot
from trodden.api.arguments import When, steps_of, times_between
from trodden.datasets.sessions import SessionReader
from trodden.project import CONFIG, Config, Project, read


def funnel(
    steps: Sequence[str],
    *,
    since: When | None = None,
    until: When | None = None,
    compare: tuple[When | None, When | None] | None = None,
    config: Config = CONFIG,
) -> pa.Table:
    """A row for each step, a page or `event:<type>`: the sessions that took it after all those before.

    Any other steps may come between. A session counts in the period in which it began; both ends are
    included. `compare` is a second period, and adds its figures and the step that `differs_most`.
    """
    if not steps:
        raise UsageError("a funnel needs at least one step")

    def answer(project: Project, snapshot: Snapshot) -> pa.Table:
        names, reader = steps_of(project, steps), SessionReader(project, snapshot)
        periods = [
            times_between(project, *ends) for ends in [(since, until), *([compare] if compare else [])]
        ]
        counts = [_count(reader, names, period) for period in periods]
        reader.warn_of_unseen(names)
        return compare_funnels(names, *counts) if compare else funnel_table(names, *counts)

    return read(config, "paths", answer)


def _count(reader: SessionReader, steps: list[str], period: range) -> Ints:
    counts = np.zeros(len(steps), np.int64)
    for sessions in reader.during(period):
        counts += count_funnel(sessions, steps)
    return counts
