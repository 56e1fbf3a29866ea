"""The sessions, as flat rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa

from clickstream.blocks import alphabetical, sort_order, times_of
from clickstream.event import concat_events
from clickstream.slices import Where
from storage.snapshot import Snapshot
from trodden.api.arguments import When, times_between
from trodden.api.rows import TIME, Flattener, UserFilter
from trodden.datasets.sessions import SessionReader, check_current, known_attributes
from trodden.project import CONFIG, Config, Project, read, stream

_COLUMNS = {"user": pa.string(), "start": TIME, "end": TIME, "steps": pa.list_(pa.string())}


def sessions(
    user: str | None = None,
    *,
    where: Where = None,
    since: When | None = None,
    until: When | None = None,
    config: Config = CONFIG,
) -> pa.Table:
    """The sessions by their `start`, with `user`, `end`, `steps` and a column for each attribute.

    `since` and `until` are days or times, both included, at which sessions begin.
    """
    query = SessionQuery(user, where, since, until)
    return read(config, "paths", lambda *state: pa.concat_tables(query.tables(*state)))


@dataclass(frozen=True)
class SessionQuery:
    user: str | None
    where: Where
    since: When | None
    until: When | None

    def stream(self, config: Config) -> Iterator[pa.Table]:
        return stream(config, "paths", self.tables)

    def tables(self, project: Project, snapshot: Snapshot) -> Iterator[pa.Table]:
        """The result in pieces, of which the first is empty."""
        check_current(snapshot)
        reader, period = (
            SessionReader(project, snapshot, self.where),
            times_between(project, self.since, self.until),
        )
        flattener = Flattener(_COLUMNS, known_attributes(project, snapshot))
        user = UserFilter(project.store, snapshot, self.user)
        yield flattener.schema.empty_table()
        for _, day in groupby(reader.tables(period, flattener.stored), lambda each: each[0]):
            table = concat_events(user.sessions(shard) for _, shard in day).combine_chunks()
            order = sort_order(times_of(table, "start"), alphabetical(table["user"]))
            yield flattener.flat(table.take(order))
        reader.warn()
