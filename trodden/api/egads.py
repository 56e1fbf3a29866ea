"""Series in the form that EGADS reads."""

import logging

import numpy as np

from clickstream.errors import TroddenError
from dect.egads import egads_lines
from dect.grid import ratio
from storage.snapshot import Snapshot
from trodden.api.arguments import times_between
from trodden.api.decompose import chosen_paths
from trodden.api.paths import PathQuery
from trodden.datasets.tree import Grain as Grain
from trodden.datasets.tree import PathReader
from trodden.project import Config, Project, read

log = logging.getLogger("trodden")

_MOST_POINTS = 10_000_000


def egads(query: PathQuery, by: Grain, config: Config) -> str:
    def export(project: Project, snapshot: Snapshot) -> str:
        reader = PathReader(project, snapshot)
        times = reader.times(by, times_between(project, query.since, query.until))
        chosen = chosen_paths(reader, query, len(times), _MOST_POINTS)
        if not times:
            raise TroddenError(f"no {by} begins in that period")
        shares = ratio(*reader.counts(by, chosen, times, len(times)), np.nan)
        if holes := np.isnan(shares).sum():
            log.warning(f"{holes:,} of {shares.size:,} points had no visits, and were interpolated for EGADS")
        return "\n".join(egads_lines(chosen, project.batches.starts(np.array(times)), shares))

    return read(config, "paths", export)
