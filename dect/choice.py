"""Which of the kept paths the report has room for."""

from dataclasses import dataclass

import numpy as np

from clickstream.blocks import Mask, sort_order
from dect.clicks import occurrences
from dect.paths import Paths, Step
from dect.tree import Totals
from storage.snapshot import Snapshot
from storage.store import Store
from trodden.datasets.tree import tree_files

PAGES = 500
NEIGHBOURS = 7  # the commonest steps before a page, and after it
LONGER_PATHS = 3000


@dataclass(frozen=True)
class Choice:
    """Each list has the most visited first."""

    pages: list[str]
    paths: list[list[Step]]  # those of the pages themselves among them


def choose_paths(store: Store, snapshot: Snapshot) -> Choice:
    """Reads the tree a shard at a time, and holds only the best so far."""
    files = tree_files(snapshot)
    if not files:
        return Choice([], [])
    no_context = int(Paths.of([[None]]).shards(len(files))[0])
    tree = Totals.from_table(store.read_table(next(file for file in files if file.shard == no_context)))
    best = _ranked(tree.take(tree.paths.orders == 0))
    best = best.take(np.cumsum(~best.paths.with_target(None)) <= PAGES)
    names = [name for (name,) in best.paths.to_arrow().to_pylist() if name is not None]

    for file in files:
        tree = Totals.from_table(store.read_table(file))
        best = _ranked(Totals.merge([best, tree.take(tree.paths.orders > 0)]))
        best = best.take(_has_room(best.paths, names)).compact()
    return Choice(names, best.paths.to_arrow().to_pylist())


def _ranked(totals: Totals) -> Totals:
    return totals.take(sort_order(-totals.visits, totals.paths.alphabetical()))


def _has_room(ranked: Paths, pages: list[str]) -> Mask:
    orders = ranked.orders
    if ranked.width == 1:
        return np.ones(len(ranked), np.bool_)
    symbols = list(map(ranked.symbol, pages))
    before, target = ranked.symbols[:, -2], ranked.symbols[:, -1]
    leaves, enters = np.isin(before, symbols), np.isin(target, symbols)
    longer = (orders > 1) & (leaves | enters)
    chosen: Mask = (orders == 0) | (longer & (np.cumsum(longer) <= LONGER_PATHS))
    for page, is_near in ((before, leaves), (target, enters)):
        rows = np.flatnonzero((orders == 1) & is_near)
        chosen[rows[occurrences(page[rows]) <= NEIGHBOURS]] = True
    return chosen
