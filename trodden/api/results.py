"""What the published segments brought, against their forecasts and their hold-outs."""

import pyarrow as pa

from storage.snapshot import Snapshot
from trodden.datasets.campaigns import check_campaign
from trodden.datasets.published import result_table
from trodden.project import CONFIG, Config, Project, read


def results(name: str | None = None, *, config: Config = CONFIG) -> pa.Table:
    """For one campaign or all: a row for each scoring `day` whose horizon has passed, and one for all days.

    That one has a null `day`, and each user once, from the first day on which they were chosen.
    """

    def reader(project: Project, snapshot: Snapshot) -> pa.Table:
        if name is not None:
            check_campaign(snapshot, name)
        return result_table(project, snapshot, name)

    return read(config, "targeting", reader)
