"""Job: mappers score every user for all campaigns in one pass, and reducers cut the segments."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from msgspec import Struct

from clickstream.blocks import mask_of, whole
from clickstream.identity.people import People
from clickstream.spreadsheets import defused
from mr.inputs.cohort import Cohort
from mr.inputs.segments import Salvage, read_model, score_column, scores_of, without_forgotten
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from storage.files import File
from storage.forgotten import Forgotten, read_forgotten
from storage.people import Links
from storage.profiles import Covering
from targeting.examples.activity import Activity
from targeting.examples.labels import Goal, Labeller
from targeting.examples.spend import measure_spend
from targeting.models.model import Scorer
from targeting.models.segments import Leaders, arm_of, missing_from, with_accounts, with_arms, with_devices
from targeting.results.arms import DRAWS, first_draws, inherited_draws
from targeting.settings import Campaign

_SCORES_PER_FILE = 2_000_000


class Entry(Struct, frozen=True):
    campaign: Campaign
    model: File
    previous: File | None  # its segment after the run before
    published: list[File]  # whom it has chosen, the earliest first: as far back as arms may be inherited

    @property
    def columns(self) -> list[str]:
        """Those that it has in a file of scores."""
        return ["score", *["expected_value"] * (self.campaign.rank == "value"), "just_converted"]


class ScoreSpec(Struct, frozen=True):
    cohort: Cohort
    groups: list[list[Entry]]  # one for each reducer
    forgotten: File | None
    links: Links | None

    @property
    def entries(self) -> list[Entry]:
        return [entry for group in self.groups for entry in group]


class Segment(Struct, frozen=True):
    users: int  # who were ranked
    expected: float  # the sum of its scores
    expected_value: float | None
    just_converted: int  # of its users, within the last horizon
    file: File
    chosen: File  # with the hold-out, for the history
    lists: dict[str, File]  # as CSV: "members", "entered" and "left"
    lost: list[str]  # the earlier segments that could not be read


class Scored(Struct, frozen=True):
    segments: dict[str, Segment]
    scores: list[File]  # the same from every group


class _Written(Struct, frozen=True):
    file: File
    users: dict[str, int]  # who have a score, by campaign


class ScoreUsers(Job[ScoreSpec, Covering, Scored]):
    def mapper(self, _: None, part: Covering) -> Iterator[tuple[int, Block]]:
        entries = self.spec.entries
        scorer = Scorer([read_model(self.store, entry.model) for entry in entries])
        waiting: list[pa.Table] = []
        for activity in self.spec.cohort.read(self.store, part):
            waiting.append(self._score(activity, scorer))
            if sum(map(len, waiting)) * len(entries) >= _SCORES_PER_FILE:
                yield from self._write(waiting, part.parts[0])
                waiting = []
        yield from self._write(waiting, part.parts[0])

    def reducer(self, number: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Scored]]:
        written = [read_note(block, _Written) for block in blocks]
        group = {entry.campaign.name: entry for entry in self.spec.groups[number]}
        users = {name: sum(each.users[name] for each in written) for name in group}
        leaders = {name: Leaders(entry.campaign.segment_size(users[name])) for name, entry in group.items()}
        columns = [score_column(name, column) for name, entry in group.items() for column in entry.columns]
        for each in written:
            scores = self.store.read_table(each.file, ["user", *columns])
            for name, best in leaders.items():
                best.offer(scores_of(scores, name, group[name].columns))
        segments = {name: self._segment(group[name], leaders[name].table, users[name]) for name in group}
        yield None, Scored(segments, [each.file for each in written])

    def _score(self, activity: Activity, scorer: Scorer) -> pa.Table:
        timeline, campaigns = self.spec.cohort.timeline, [entry.campaign for entry in self.spec.entries]
        labeller = Labeller(
            activity, timeline, [Goal(each.conversion, None, each.exclude) for each in campaigns]
        )
        users = np.flatnonzero(labeller.active[:, 0])
        days = np.full(len(users), timeline.scoring_day)
        histories = activity.histories(users, days, timeline.history)
        chances = scorer.probabilities(histories)
        spend = {
            number: measure_spend(activity, timeline, each.conversion, users, days)
            for number, each in enumerate(campaigns)
            if each.rank == "value" and each.conversion
        }
        values, columns = scorer.values(histories, chances, spend), {"user": activity.users.take(users)}
        for number, each in enumerate(campaigns):
            excluded = labeller.excluded(each.exclude)[users, 0]
            columns[score_column(each.name)] = pa.array(chances[number], mask=excluded)
            if number in spend:
                expected = values.get(number, [None] * len(users))
                columns[score_column(each.name, "expected_value")] = pa.array(expected, pa.float64())
            converted = labeller.did_lately(each.conversion, timeline.horizon)[users, 0]
            columns[score_column(each.name, "just_converted")] = pa.array(converted)
        return pa.table(columns)

    def _write(self, tables: list[pa.Table], part: int) -> Iterator[tuple[int, Block]]:
        if not tables:
            return
        table = pa.concat_tables(tables)
        names = (entry.campaign.name for entry in self.spec.entries)
        users = {name: len(table) - table[score_column(name)].null_count for name in names}
        written = note(_Written(self.store.write_table("scores", table, shard=part), users))
        yield from ((group, written) for group in range(len(self.spec.groups)))

    def _segment(self, entry: Entry, best: pa.Table, users: int) -> Segment:
        salvage = Salvage(self.store)
        chosen = with_arms(
            best, self._draws(entry, whole(best["user"]), salvage), entry.campaign.held_out_share
        )
        held_out = mask_of(chosen["held_out"])
        members = best.filter(~held_out).drop_columns("just_converted")
        lists = {"members": members, **self._changes(members, self._before(entry, salvage))}
        if self._people:
            chosen = with_devices(chosen, self._people)
            lists = {kind: with_accounts(table) for kind, table in lists.items()}
        return Segment(
            users=users,
            expected=math.fsum(members["score"].to_numpy()),
            expected_value=pc.sum(arm_of(chosen)["expected_value"]).as_py(),
            just_converted=int(mask_of(best["just_converted"])[~held_out].sum()),
            file=self.store.write_table("segments", members),
            chosen=self.store.write_table("published", chosen),
            lists={kind: self._write_csv(table) for kind, table in lists.items()},
            lost=salvage.lost,
        )

    @cached_property
    def _people(self) -> People | None:
        return self.spec.links.read(self.store) if self.spec.links else None

    def _draws(self, entry: Entry, users: pa.StringArray, salvage: Salvage) -> pa.Table:
        draws = first_draws(entry.campaign.name, users, self.spec.cohort.timeline.scoring_day)
        if not (self._people and entry.campaign.holdout):
            return draws
        return inherited_draws(draws, salvage.tables(entry.published, DRAWS.names), self._people.heirs)

    def _before(self, entry: Entry, salvage: Salvage) -> pa.Table:
        """The segment of the run before, or failing that its copy in the history."""
        nobody = DRAWS.empty_table()
        if entry.previous is None:
            return nobody
        if (members := salvage.read(entry.previous)) is not None:
            return members
        return next(map(arm_of, salvage.tables(entry.published[-1:])), nobody)

    @cached_property
    def _forgotten(self) -> Forgotten:
        return read_forgotten(self.store, self.spec.forgotten)

    def _changes(self, members: pa.Table, before: pa.Table) -> dict[str, pa.Table]:
        left = missing_from(before, members).select(["user"])
        return {
            "entered": missing_from(members, before),
            "left": without_forgotten(left, self._forgotten),
        }

    def _write_csv(self, table: pa.Table) -> File:
        sink = pa.BufferOutputStream()
        sink.write(",".join(table.column_names).encode() + b"\n")
        columns = [defused(each) if each.type == pa.string() else each for each in table.columns]
        options = pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), sink, options)
        return self.store.write("segments", ".csv", sink.getvalue().to_pybytes(), rows=len(table))


if __name__ == "__main__":
    ScoreUsers.run()
