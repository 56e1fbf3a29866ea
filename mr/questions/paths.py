"""Question: the batch digests of some contexts, in some of the sessions or in several groups of them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from clickstream.blocks import rows_by
from clickstream.sessions.session import Sessions
from clickstream.slices import Split, groups_of
from clickstream.time.calendar import Batches
from dect.ngrams import count_paths
from dect.paths import Paths
from mr.questions.base import unpacked
from mr.questions.sessions import SessionQuestion, attribute_columns
from mr.questions.values import About


class DigestSlices(SessionQuestion, frozen=True, kw_only=True, dict=True):
    """The answer has a digest for each file and group, by day. Its `day` and `group` are in every row."""

    contexts: bytes  # a packed table, with a `path` for each
    about: About  # the sessions that can have any of them
    batches: Batches
    exits: bool
    split: Split | None

    @property
    def columns(self) -> list[str]:
        return attribute_columns([self.split.name] if self.split else [])

    @cached_property
    def _contexts(self) -> Paths:
        return Paths.from_arrow(unpacked(self.contexts)["path"])

    def count(self, day: int, sessions: pa.Table) -> Iterator[pa.Table]:
        sessions, order = sessions.filter(self.about.among(sessions)), self._contexts.width - 1
        for group, rows in rows_by(groups_of(sessions, self.split)):
            own = Sessions.from_table(sessions.take(rows))
            digest = count_paths(own, self.batches.of(own.start), order, self.exits)
            digest = replace(digest, values={"count": digest.values["count"]})
            if len(related := np.flatnonzero(digest.paths.shares_context(self._contexts))):
                table = digest.take(related).to_table()
                table = table.append_column("day", pa.repeat(day, len(table)))
                yield table.append_column("group", pa.repeat(group, len(table)))
