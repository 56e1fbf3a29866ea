"""Job: mappers score every user for all campaigns in one pass, and reducers cut the segments."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
from msgspec import Struct

from clickstream.spreadsheets import defused
from mr.inputs.cohort import Cohort
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from storage.files import File
from storage.ledger import Forgotten
from storage.profiles import Covering
from storage.store import Store
from targeting.examples.activity import Activity
from targeting.examples.labels import Goal, Labeller
from targeting.models.model import Model, Scorer
from targeting.models.segments import SCORES, Leaders, missing_from
from targeting.settings import Campaign

_CAMPAIGNS_PER_GROUP = 25
_SCORES_PER_FILE = 2_000_000


class Entry(Struct, frozen=True):
    campaign: Campaign
    model: File
    previous: File | None  # its segment after the run before


class ScoreSpec(Struct, frozen=True):
    cohort: Cohort
    entries: list[Entry]
    forgotten: Forgotten

    @property
    def groups(self) -> list[list[Entry]]:
        return [
            self.entries[n : n + _CAMPAIGNS_PER_GROUP]
            for n in range(0, len(self.entries), _CAMPAIGNS_PER_GROUP)
        ]


class Segment(Struct, frozen=True):
    users: int  # who were ranked
    expected: float  # the sum of its scores
    file: File
    lists: dict[str, File]  # as CSV: "members", "entered" and "left"


class Scored(Struct, frozen=True):
    segments: dict[str, Segment]
    scores: list[File]  # the same from every group


class _Written(Struct, frozen=True):
    file: File
    users: dict[str, int]  # who have a score, by campaign


class ScoreUsers(Job[ScoreSpec, Covering, Scored]):
    def mapper(self, _: None, part: Covering) -> Iterator[tuple[int, Block]]:
        scorer = Scorer([read_model(self.store, entry.model) for entry in self.spec.entries])
        waiting: list[pa.Table] = []
        for activity in self.spec.cohort.read(self.store, part):
            waiting.append(self._score(activity, scorer))
            if sum(map(len, waiting)) * len(self.spec.entries) >= _SCORES_PER_FILE:
                yield from self._write(waiting, part.parts[0])
                waiting = []
        yield from self._write(waiting, part.parts[0])

    def reducer(self, number: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Scored]]:
        written, group = [read_note(block, _Written) for block in blocks], self.spec.groups[number]
        users = {e.campaign.name: sum(each.users[e.campaign.name] for each in written) for e in group}
        leaders = {e.campaign.name: Leaders(e.campaign.segment_size(users[e.campaign.name])) for e in group}
        for each in written:
            scores = self.store.read_table(each.file, ["user", *map(score_column, leaders)])
            for name, best in leaders.items():
                best.offer(scores_of(scores, name))
        segments = {
            name: self._segment(leaders[name].table, users[name], entry.previous)
            for name, entry in zip(leaders, group, strict=True)
        }
        yield None, Scored(segments, [each.file for each in written])

    def _score(self, activity: Activity, scorer: Scorer) -> pa.Table:
        timeline, campaigns = self.spec.cohort.timeline, [entry.campaign for entry in self.spec.entries]
        labeller = Labeller(activity, timeline, [Goal(exclude=campaign.exclude) for campaign in campaigns])
        users = np.flatnonzero(labeller.active[:, 0])
        histories = activity.histories(users, np.full(len(users), timeline.scoring_day), timeline.history)
        columns = {
            score_column(campaign.name): pa.array(scores, mask=labeller.excluded(campaign.exclude)[users, 0])
            for campaign, scores in zip(campaigns, scorer.probabilities(histories), strict=True)
        }
        return pa.table({"user": activity.users.take(users), **columns})

    def _write(self, tables: list[pa.Table], part: int) -> Iterator[tuple[int, Block]]:
        if not tables:
            return
        table = pa.concat_tables(tables)
        names = (entry.campaign.name for entry in self.spec.entries)
        users = {name: len(table) - table[score_column(name)].null_count for name in names}
        written = note(_Written(self.store.write_table("scores", table, shard=part), users))
        yield from ((group, written) for group in range(len(self.spec.groups)))

    def _segment(self, members: pa.Table, users: int, previous: File | None) -> Segment:
        before = self.store.read_table(previous) if previous else SCORES.empty_table()
        left, forgotten = missing_from(before, members).select(["user"]), self.spec.forgotten
        if forgotten.hashes:
            left = left.filter(
                pa.array([user not in forgotten for user in left["user"].to_pylist()], pa.bool_())
            )
        lists = {"members": members, "entered": missing_from(members, before), "left": left}
        return Segment(
            users=users,
            expected=float(members["score"].to_numpy().sum()),
            file=self.store.write_table("segments", members),
            lists={kind: self._write_csv(table) for kind, table in lists.items()},
        )

    def _write_csv(self, table: pa.Table) -> File:
        sink = pa.BufferOutputStream()
        sink.write(",".join(table.column_names).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(table.set_column(0, "user", defused(table["user"])), sink, options)
        return self.store.write("segments", ".csv", sink.getvalue().to_pybytes(), rows=len(table))


def read_model(store: Store, file: File) -> Model:
    return msgspec.json.decode(next(store.read_lines(file)), type=Model)


def score_column(name: str) -> str:
    """Parquet reads a dot as nesting, and a campaign may be called "user"."""
    return "score:" + name.replace(".", ":")


def scores_of(table: pa.Table, name: str) -> pa.Table:
    """One campaign's part of a file of scores. An excluded user's is null."""
    return pa.Table.from_arrays([table["user"], table[score_column(name)]], schema=SCORES)


if __name__ == "__main__":
    ScoreUsers.run()
