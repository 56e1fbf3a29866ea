"""Question: the batch digests of some contexts, in some of the sessions or in several groups of them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, sort_order, times_of
from clickstream.sessions.session import Sessions
from clickstream.slices import SPLIT_VALUES, Split, groups_of
from clickstream.time.calendar import Batches
from dect.ngrams import count_paths
from dect.paths import Paths
from mr.questions.base import unpacked
from mr.questions.sessions import SessionQuestion, attribute_columns
from mr.questions.values import About

_MOST_GROUPS = SPLIT_VALUES + 1


class DigestSlices(SessionQuestion, frozen=True, kw_only=True, dict=True):
    """The answer has a digest for each file, by day, with that `day` in every row.

    Its batches are numbered by `with_group`, so that all groups are counted and added up at once.
    """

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
        if not len(rows := np.flatnonzero(self.about.among(sessions))):
            return
        batches = with_group(self.batches.of(times_of(sessions, "start")), groups_of(sessions, self.split))
        rows = rows[sort_order(batches[rows])]
        own = Sessions.from_table(sessions.take(rows))
        digest = count_paths(own, batches[rows], self._contexts.width - 1, self.exits)
        digest = replace(digest, values={"count": digest.values["count"]})
        if len(related := np.flatnonzero(digest.paths.shares_context(self._contexts))):
            table = digest.take(related).to_table()
            yield table.append_column("day", pa.repeat(day, len(table)))


def with_group(batches: Ints, groups: Ints) -> Ints:
    numbers: Ints = batches * _MOST_GROUPS + groups
    return numbers


def batch_and_group(numbers: Ints) -> tuple[Ints, Ints]:
    return np.divmod(numbers, _MOST_GROUPS)
