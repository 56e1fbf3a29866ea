"""Job: mappers score every user for all campaigns in one pass, and reducers cut the small segments.

For a large one a reducer reads no file of scores. It only finds, from a sample, how `cut_segments` can
divide the ranking.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from clickstream.blocks import Ints
from clickstream.threads import side_by_side
from mr.inputs.cohort import Cohort, Part
from mr.inputs.segments import read_scorer, read_scores, score_column, scores_of
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from mr.steps.cut_piece import CutRules, Cutter, Entry, Piece
from storage.files import File
from targeting.examples.activity import Activity
from targeting.examples.labels import Goal, Labeller
from targeting.examples.spend import measure_spend
from targeting.models.model import Scorer
from targeting.models.segments import Bound, Leaders, ranked

_SCORES_AT_ONCE = 6_000_000  # users times campaigns, in a mapper
_USERS_PER_FILE = 200_000
_PIECES_RANKED = 8  # a reducer reads the scores of at most so many pieces' worth of users
_SAMPLED_PER_PIECE = 128
_SAMPLE, _WRITTEN = range(2)


class ScoreSpec(Struct, frozen=True):
    cohort: Cohort
    groups: list[list[Entry]]  # the campaigns of a group share their files of scores, and a reducer
    rules: CutRules


class Scored(Struct, frozen=True):
    """Of one group. Each campaign has either a piece or bounds."""

    group: int
    scores: list[File]
    users: dict[str, int]  # who were ranked
    pieces: list[Piece]
    bounds: dict[str, list[Bound]]  # that divide the whole ranking into ranges of about a piece


class _Written(Struct, frozen=True):
    file: File
    users: list[int]  # who have a score, for each campaign of the group


class ScoreUsers(Job[ScoreSpec, Part, Scored]):
    def mapper(self, _: None, part: Part) -> Iterator[tuple[int, Block]]:
        most = min(max(_SCORES_AT_ONCE // len(self._entries), 1), _USERS_PER_FILE)
        waiting: list[pa.Table] = []
        for activity in self.spec.cohort.read(self.store, part):
            for scores in self._score(activity, most):
                waiting.append(scores)
                if 2 * sum(map(len, waiting)) >= most:
                    yield from self._write(waiting)
                    waiting.clear()
        yield from self._write(waiting)

    def reducer(self, number: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Scored]]:
        read_scorer.cache_clear()  # where the mappers ran in this process
        group, samples, written = self.spec.groups[number], [], []
        for block in blocks:
            if block.order == _SAMPLE:
                samples.append(block.table)
            else:
                written.append(read_note(block, _Written))
        files = sorted((each.file for each in written), key=lambda file: file.checksum)
        counts = np.sum([each.users for each in written], axis=0).tolist()
        users = {entry.campaign.name: count for entry, count in zip(group, counts, strict=True)}
        sizes = {
            entry.campaign.name: entry.campaign.segment_size(users[entry.campaign.name]) for entry in group
        }
        small, bounds = [], {}
        for entry in group:
            if self._is_small(entry, sizes[entry.campaign.name], files):
                small.append(entry)
            else:
                bounds[entry.campaign.name] = self._bounds(entry, samples)
        yield None, Scored(number, files, users, self._cut(small, sizes, files), bounds)

    @cached_property
    def _entries(self) -> list[Entry]:
        return [entry for group in self.spec.groups for entry in group]

    @cached_property
    def _scorer(self) -> Scorer:
        return read_scorer(self.store, tuple(entry.model for entry in self._entries))

    @cached_property
    def _cutter(self) -> Cutter:
        return Cutter(self.store, self.spec.rules)

    @property
    def _stride(self) -> int:
        """One user in so many is sampled."""
        return max(self.spec.rules.piece_size // _SAMPLED_PER_PIECE, 1)

    def _score(self, activity: Activity, most: int) -> Iterator[pa.Table]:
        """The block's active users, at `most` at a time."""
        campaigns, timeline = [entry.campaign for entry in self._entries], self.spec.cohort.timeline
        goals = [Goal(each.conversion, None, each.exclude) for each in campaigns]
        labeller = Labeller(activity, replace(timeline, targets=()), goals)
        if len(active := np.flatnonzero(labeller.active[:, 0])):
            for users in np.array_split(active, -(-len(active) // most)):
                yield self._scores(activity, labeller, users)

    def _scores(self, activity: Activity, labeller: Labeller, users: Ints) -> pa.Table:
        campaigns, timeline = [entry.campaign for entry in self._entries], self.spec.cohort.timeline
        days = np.full(len(users), timeline.scoring_day)
        histories = activity.histories(users, days, timeline.history)
        chances = self._scorer.probabilities(histories)
        spend = {
            number: measure_spend(activity, timeline, each.conversion, users, days)
            for number, each in enumerate(campaigns)
            if each.rank == "value" and each.conversion
        }
        values, columns = self._scorer.values(histories, chances, spend), {"user": activity.users.take(users)}
        for number, each in enumerate(campaigns):
            excluded = labeller.excluded(each.exclude)[users, 0] if each.exclude else None
            columns[score_column(each.name)] = pa.array(chances[number], mask=excluded)
            if number in spend:
                expected = (
                    pa.array(values[number]) if number in values else pa.nulls(len(users), pa.float64())
                )
                columns[score_column(each.name, "expected_value")] = expected
            converted = labeller.did_lately(each.conversion, timeline.horizon)[users, 0]
            columns[score_column(each.name, "just_converted")] = pa.array(converted)
        return pa.table(columns)

    def _write(self, tables: list[pa.Table]) -> Iterator[tuple[int, Block]]:
        if not tables:
            return
        everything = pa.concat_tables(tables)
        for number, group in enumerate(self.spec.groups):
            table = everything.select(_columns(group))
            file = self.store.write_table("scores", table, shard=number)
            users = [len(table) - table[score_column(entry.campaign.name)].null_count for entry in group]
            yield number, note(_Written(file, users), _WRITTEN)
            # The sample decides how work is divided, and no result.
            draws = np.random.default_rng(int(file.checksum, 16)).random(len(table))
            yield number, Block(_SAMPLE, table.take(np.flatnonzero(draws < 1 / self._stride)))

    def _is_small(self, entry: Entry, size: int, scores: list[File]) -> bool:
        piece, earlier = self.spec.rules.piece_size, [entry.previous, *entry.earlier]
        return (
            size <= piece
            and sum(file.rows for file in scores) <= _PIECES_RANKED * piece
            and all(len(files) <= 1 for files in earlier)
        )

    def _bounds(self, entry: Entry, samples: list[pa.Table]) -> list[Bound]:
        sample = ranked(scores_of(pa.concat_tables(samples), entry.campaign.name, entry.columns))
        step = self.spec.rules.piece_size // self._stride
        bounds: list[Bound] = sample.take(np.arange(step - 1, len(sample), step)).to_pylist()
        return bounds

    def _cut(self, entries: list[Entry], sizes: dict[str, int], files: list[File]) -> list[Piece]:
        leaders = [Leaders(sizes[entry.campaign.name]) for entry in entries]
        for scores in read_scores(self.store, files if entries else [], _columns(entries)):
            for entry, best in zip(entries, leaders, strict=True):
                best.offer(scores_of(scores, entry.campaign.name, entry.columns))
        cut = self._cutter.cut
        return side_by_side(lambda at: cut(entries[at], leaders[at].table), range(len(entries)))


def _columns(entries: list[Entry]) -> list[str]:
    return ["user", *(score_column(entry.campaign.name, name) for entry in entries for name in entry.columns)]


if __name__ == "__main__":
    ScoreUsers.run()
