"""How the listed paths are related to one another."""

import numpy as np

from clickstream.blocks import Ints, Mask
from dect.paths import FIRST_NAME, PAD, Paths


class Kinship:
    def __init__(self, paths: Paths) -> None:
        self._symbols = np.pad(paths.symbols, ((0, 0), (1, 0)))
        self.order: Ints = paths.orders
        self.context: Ints = paths.contexts()
        self.page: Ints = self._symbols[:, -2]  # where the visitor stood; PAD with an empty context
        self.target: Ints = self._symbols[:, -1]
        self.overall: Mask = self.page == PAD  # a target's share of all steps

    def family(self, row: int) -> Mask:
        """The longer, shorter and sibling paths: all that leave the same page."""
        same: Mask = self.page == self.page[row]
        return same

    def downstream(self, rows: Mask) -> Mask:
        """The paths whose context holds a page that these leave or reach: it has other visitors now."""
        pages = np.union1d(self.page[rows], self.target[rows])
        return np.asarray(np.isin(self._symbols[:, :-1], pages[pages >= FIRST_NAME]).any(axis=1))
