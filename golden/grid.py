"""The quantiser of a model that arrives quantised."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .design import Coding
from .formats import Format, Rounding


@dataclass(frozen=True, eq=False)
class Grid:
    """Snaps each value to `code * scale + offset`, for a whole `code` from `low` to `high`."""

    scale: np.ndarray
    offset: np.ndarray
    low: int
    high: int
    rounding: Rounding = Rounding.HALF_EVEN

    @classmethod
    def of(
        cls, scale: ArrayLike, zero: ArrayLike, low: int, high: int, rounding: Rounding = Rounding.HALF_EVEN
    ) -> "Grid":
        step = np.asarray(scale, np.float64)
        return cls(step, -np.asarray(zero, np.float64) * step, int(low), int(high), rounding)

    def flat(self, shape: tuple[int, ...]) -> "Grid":
        """With a scale and an offset for each element of a tensor of `shape`."""
        scale, offset = (np.broadcast_to(array, shape).ravel() for array in (self.scale, self.offset))
        return replace(self, scale=scale, offset=offset)

    def pick(self, places: np.ndarray) -> "Grid":
        return replace(self, scale=self.scale[places], offset=self.offset[places])

    def codes(self, values: np.ndarray) -> np.ndarray:
        exact = np.round((values - self.offset) / self.scale, 9)  # so that float noise does not break a tie
        if self.rounding is Rounding.HALF_EVEN:
            return np.clip(np.rint(exact), self.low, self.high)
        return np.clip(np.floor(exact + 0.5 * (self.rounding is Rounding.HALF_UP)), self.low, self.high)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.codes(values) * self.scale + self.offset

    @property
    def coding(self) -> Coding:
        """The same values on signed codes where that saves a bit. The move is even, so ties round alike."""
        move = (self.high + 1) // 4 * 2 if self.low >= 0 else 0
        fmt = Format.holding(self.low - move, self.high - move)
        return Coding(fmt, self.scale, self.offset + move * self.scale, (self.low - move, self.high - move))
