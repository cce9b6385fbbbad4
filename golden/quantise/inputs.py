"""Chooses how raw inputs become codes."""

import numpy as np

from ..design import Coding
from ..formats import Format
from .ranges import Spread, common_step

_MOST_LEVELS = 4096


class InputCoder:
    """Gives each input its own scale and offset. Counts, flags and pixels are coded exactly if they fit."""

    def __init__(self, rows: np.ndarray, influence: np.ndarray) -> None:
        self._spread, self._influence = Spread(rows), influence
        self._least, self._most = self._spread.least, self._spread.most.copy()
        self._steps = np.array([common_step(column, _MOST_LEVELS) or np.nan for column in (rows - self._least).T])
        # An image's border pixels have the same range as the rest, though calibration may not show it.
        alike = self._least == self._least.min()
        shared = common_step(rows[:, alike] - self._least.min(), 255) if alike.sum() >= 16 else None
        if shared and np.median(self._most[alike]) == self._most[alike].max():
            self._steps[alike], self._most[alike] = shared, self._most[alike].max()

    def shared_coding(self, bits: int) -> Coding:
        """One power-of-two scale and no offset, for weights that cannot absorb a scale per input."""
        centre, span = self._spread.choose(bits)
        reach = float((np.abs(centre) + span / 2).max())
        return Coding.plain(Format(bits, fraction=bits - 1 - int(np.ceil(np.log2(reach)))), len(span))

    def coding(self, bits: int) -> Coding:
        fmt, levels = Format(bits), (1 << bits) - 1
        centre, span = self._spread.choose(bits, self._influence)
        seen = self._most - self._least
        exact = np.rint(seen / self._steps) <= levels
        codes_per_step = np.maximum(np.floor(levels * self._steps / np.maximum(span, seen) + 1e-6), 1)
        scale = np.where(exact, self._steps / codes_per_step, span / levels)
        centre = np.where(exact, (self._least + self._most) / 2, centre)
        # Values that stop dead at zero will not go below it, so all the spare room goes above.
        low = np.where(self._least == 0, 0, centre - scale * levels / 2)
        # The median gets a code of its own, since that is where sparse inputs pile up.
        low = self._spread.median - scale * np.rint((self._spread.median - low) / scale)
        return Coding(fmt, scale, low - fmt.low * scale)
