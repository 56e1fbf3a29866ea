"""Many bags of named amounts as one sparse matrix."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from clickstream.blocks import Ints, group, offsets_of
from modules.builtin import Feature


@dataclass(frozen=True)
class Bags:
    """A row for each bag and a column for each (type, name).

    Columns are sorted, so a row's sums run in the same order whichever rows share its block.
    """

    matrix: sparse.csr_array
    columns: Sequence[Feature]

    @classmethod
    def of(cls, bags: Sequence[dict[str, dict[str, Any]]]) -> Self:
        """
        >>> bags = Bags.of([{"page": {"/b": 2}}, {}, {"page": {"/a": 1, "/b": 1}}])
        >>> bags.columns, bags.matrix.toarray().tolist()
        ([('page', '/a'), ('page', '/b')], [[0.0, 2.0], [0.0, 0.0], [1.0, 1.0]])
        """
        by_type = [amounts for bag in bags for amounts in bag.values()]
        sizes = np.fromiter(map(len, by_type), np.int64, len(by_type))
        type_codes, types = _encode(list(chain.from_iterable(bags)))
        name_codes, names = _encode(list(chain.from_iterable(by_type)))
        amounts = np.fromiter(chain.from_iterable(map(dict.values, by_type)), np.float64, len(name_codes))
        type_codes = type_codes.repeat(sizes)
        codes, firsts = group(type_codes, name_codes)
        pairs = zip(type_codes[firsts].tolist(), name_codes[firsts].tolist(), strict=True)
        columns = [(types[kind], names[name]) for kind, name in pairs]
        offsets = offsets_of(sizes)[offsets_of(np.fromiter(map(len, bags), np.int64, len(bags)))]
        return cls._of_cells(amounts, codes, offsets, columns)

    @classmethod
    def of_type(cls, feature_type: str, bags: Sequence[dict[str, Any]]) -> Self:
        """From bags that hold the names of this one type."""
        codes, names = _encode(list(chain.from_iterable(bags)))
        amounts = np.fromiter(chain.from_iterable(map(dict.values, bags)), np.float64, len(codes))
        offsets = offsets_of(np.fromiter(map(len, bags), np.int64, len(bags)))
        return cls._of_cells(amounts, codes, offsets, [(feature_type, name) for name in names])

    @classmethod
    def _of_cells(
        cls, amounts: NDArray[np.float64], codes: Ints, offsets: Ints, columns: list[Feature]
    ) -> Self:
        cells = (amounts, codes.astype(np.int32), offsets.astype(np.int32))
        matrix = sparse.csr_array(cells, (len(offsets) - 1, len(columns)))
        matrix.sort_indices()
        matrix.eliminate_zeros()
        return cls(matrix, columns)

    @classmethod
    def stack(cls, blocks: Sequence["Bags"]) -> Self:
        columns = sorted({column for block in blocks for column in block.columns})
        return cls(sparse.vstack([block.aligned(columns) for block in blocks], format="csr"), columns)

    def take(self, rows: Ints) -> Self:
        """These rows, and only the columns that they use."""
        matrix = self.matrix[rows]
        used = np.flatnonzero(np.bincount(matrix.indices, minlength=len(self.columns)))
        return type(self)(matrix[:, used], [self.columns[column] for column in used.tolist()])

    def placed(self, rows: Ints, height: int) -> Self:
        """These bags at some ascending rows among empty ones."""
        offsets = self.matrix.indptr[np.searchsorted(rows, np.arange(height + 1))]
        cells = (self.matrix.data, self.matrix.indices, offsets)
        return type(self)(sparse.csr_array(cells, (height, len(self.columns))), self.columns)

    def aligned(self, columns: Sequence[Feature]) -> sparse.csr_array:
        """The matrix with other columns: those it lacks are empty, and the rest are dropped."""
        index = {column: position for position, column in enumerate(columns)}
        return self._spread([[index[c]] if c in index else [] for c in self.columns], len(columns))

    def mapped(self, features_of: Callable[[str, str], Iterable[Feature]]) -> Self:
        """Give each column's amount to every feature that is made of its type and name."""
        made = [list(features_of(*column)) for column in self.columns]
        columns = sorted({feature for features in made for feature in features})
        index = {column: position for position, column in enumerate(columns)}
        return type(self)(self._spread([[index[f] for f in fs] for fs in made], len(columns)), columns)

    def __add__(self, other: "Bags") -> Self:
        columns = sorted({*self.columns, *other.columns})
        return type(self)(self._widened(columns) + other._widened(columns), columns)

    def _widened(self, columns: Sequence[Feature]) -> sparse.csr_array:
        """`aligned` for sorted columns that hold all of its own, so that no cell moves."""
        index = {column: position for position, column in enumerate(columns)}
        positions = np.array([index[column] for column in self.columns], np.int32)
        cells = (self.matrix.data, positions[self.matrix.indices], self.matrix.indptr)
        return sparse.csr_array(cells, (self.matrix.shape[0], len(columns)))

    def _spread(self, targets: list[list[int]], width: int) -> sparse.csr_array:
        flat = np.array([target for some in targets for target in some], np.int32)
        offsets = np.cumsum([0, *map(len, targets)], dtype=np.int32)
        spread = self.matrix @ sparse.csr_array((np.ones(len(flat)), flat, offsets), (len(targets), width))
        spread.sort_indices()
        return spread


def _encode(texts: list[str]) -> tuple[Ints, list[str]]:
    """Each text's rank among the distinct ones, and those in order."""
    encoded = pa.array(texts, pa.large_string()).dictionary_encode()
    order = pc.sort_indices(encoded.dictionary)
    ranks = np.argsort(order.to_numpy())
    return ranks[encoded.indices.to_numpy()], encoded.dictionary.take(order).to_pylist()
