"""One sample of negatives for all campaigns, and each campaign's positives (user modelling, section 6).

Each user and target day draws a number from a hash. It is in a sample if that is under the sample's
rate, so the choice does not depend on where or in what order users are read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct
from numpy.typing import NDArray
from scipy import sparse

from clickstream.blocks import Hashes, Ints, Mask, lists, mix
from modules.bags import Bags
from targeting.examples.activity import Activity
from targeting.examples.histories import Histories
from targeting.examples.labels import Goal, Labeller
from targeting.examples.spend import SPEND_MEASURES, measure_spend
from targeting.examples.timeline import Timeline
from targeting.matrices import Floats, Matrix

NEGATIVE, POSITIVE, NEITHER = 0, 1, 2


class Sampling(Struct, frozen=True):
    goals: list[Goal]
    rates: list[float]  # of each goal's positives
    shared_rate: float
    valued: list[int] = []  # the goals whose value is learned too


@dataclass(frozen=True)
class Examples:
    histories: Histories
    users: Hashes  # which only sort users into folds: a device's is that of the account it became
    targets: Ints
    draws: Floats
    labels: NDArray[np.int8]  # goal by example; NEITHER also where it is outside the goal's samples
    spend: Matrix  # `SPEND_MEASURES` columns for each goal in turn, which are empty unless it is valued

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Ints, goals: Sequence[int] | slice = slice(None)) -> "Examples":
        arrays = (self.users[rows], self.targets[rows], self.draws[rows], self.labels[goals][:, rows])
        columns = np.arange(self.spend.shape[1]).reshape(-1, SPEND_MEASURES)[goals].ravel()
        return Examples(self.histories.take(rows), *arrays, self.spend[rows][:, columns])

    def spend_on(self, goal: int, rows: Ints) -> Floats:
        spend: Floats = self.spend[rows][:, goal * SPEND_MEASURES : (goal + 1) * SPEND_MEASURES].toarray()
        return spend

    @classmethod
    def merge(cls, blocks: Sequence["Examples"]) -> "Examples":
        """All in the order of their draws, so that the first of any kind are a random sample of it."""
        users, targets, draws, labels = (
            np.concatenate([getattr(block, name) for block in blocks], axis=-1)
            for name in ("users", "targets", "draws", "labels")
        )
        order = np.lexsort((targets, users, draws))
        stacked = Histories.stack([block.histories for block in blocks])
        histories = Histories(stacked.days, stacked.ages[order])
        labels = np.ascontiguousarray(labels[:, order])
        spend = sparse.vstack([block.spend for block in blocks], format="csr")[order]
        return cls(histories, users[order], targets[order], draws[order], labels, spend)

    def to_table(self) -> pa.Table:
        """One row, with each array as a list."""
        days, ages = self.histories.days, self.histories.ages
        arrays: dict[str, Any] = {
            "users": self.users,
            "targets": self.targets,
            "draws": self.draws,
            "labels": self.labels.ravel(),
            "types": pa.array([feature_type for feature_type, _ in days.columns], pa.string()),
            "names": pa.array([name for _, name in days.columns], pa.string()),
        }
        for name, matrix in ("days", days.matrix), ("ages", ages), ("spend", self.spend):
            arrays |= {f"{name}.{part}": getattr(matrix, part) for part in _MATRIX_PARTS}
        return pa.table({name: lists(np.array([0, len(array)]), array) for name, array in arrays.items()})

    @classmethod
    def from_table(cls, table: pa.Table) -> "Examples":
        def array(name: str) -> Any:
            return table[name][0].values.to_numpy(zero_copy_only=False, writable=True)

        def matrix(name: str, width: int) -> Matrix:
            data, indices, offsets = (array(f"{name}.{part}") for part in _MATRIX_PARTS)
            return Matrix((data, indices, offsets), (len(offsets) - 1, width))

        columns = list(zip(array("types"), array("names"), strict=True))
        days = Bags(matrix("days", len(columns)), columns)
        histories = Histories(days, matrix("ages", days.matrix.shape[0]))
        labels = array("labels").reshape(-1, len(histories))
        spend = matrix("spend", len(labels) * SPEND_MEASURES)
        return cls(histories, array("users"), array("targets"), array("draws"), labels, spend)


_MATRIX_PARTS = ("data", "indices", "indptr")


def sample(activity: Activity, timeline: Timeline, sampling: Sampling) -> Examples:
    """The examples in a block. The modules run once for each, however many goals share it."""
    return sample_with_owners(activity, timeline, sampling)[0]


def sample_with_owners(activity: Activity, timeline: Timeline, sampling: Sampling) -> tuple[Examples, Ints]:
    """Also each example's place among the block's users."""
    labeller = Labeller(activity, timeline, sampling.goals)
    users, days = np.nonzero(labeller.active)
    hashes, targets = activity.hashes, np.array(timeline.days)[days]
    draws = (mix(hashes[users] ^ mix(targets.astype(np.uint64))) >> np.uint64(11)) / 2.0**53
    shared = draws < sampling.shared_rate
    labels = np.full((len(sampling.goals), len(users)), NEITHER, np.int8)
    for row, goal, rate in zip(labels, sampling.goals, sampling.rates, strict=True):
        reached, barred = labeller.label(goal)
        row[shared & ~(reached | barred)[labeller.active]] = NEGATIVE
        row[reached[labeller.active] & (draws < rate)] = POSITIVE
    kept = _is_used(labels)
    users, targets = users[kept], targets[kept]
    histories = activity.histories(users, targets, timeline.history)
    spend = [Matrix((len(users), SPEND_MEASURES))] * len(labels)
    for number in sampling.valued:
        if conversion := sampling.goals[number].conversion:
            spend[number] = Matrix(measure_spend(activity, timeline, conversion, users, targets))
    stacked = sparse.hstack(spend, format="csr")
    return Examples(
        histories, hashes[activity.heirs[users]], targets, draws[kept], labels[:, kept], stacked
    ), users


def shares(examples: Examples, groups: Sequence[Sequence[int]]) -> Iterator[tuple[int, Examples]]:
    """For each group of goals that has any, its examples with the labels of those goals."""
    for number, goals in enumerate(groups):
        rows = np.flatnonzero(_is_used(examples.labels[list(goals)]))
        if len(rows):
            yield number, examples.take(rows, list(goals))


def capped(examples: Examples, max_negatives: int, rate: float) -> float:
    """Trim the shared sample, whose size is left to chance, and return the rate that then holds."""
    negatives = np.flatnonzero((examples.labels == NEGATIVE).any(axis=0))
    if len(negatives) <= max_negatives:
        return rate
    beyond = examples.labels[:, negatives[max_negatives] :]
    beyond[beyond == NEGATIVE] = NEITHER
    return float(examples.draws[negatives[max_negatives]])


def _is_used(labels: NDArray[np.int8]) -> Mask:
    used: Mask = np.asarray((labels != NEITHER).any(axis=0))
    return used
