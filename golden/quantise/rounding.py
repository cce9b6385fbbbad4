"""Rounds weights so that their errors cancel on the calibration rows."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

_LEAST_DAMPING = 1e-4
_BLOCK = 64


@dataclass(frozen=True)
class WeightSet:
    """The integers that a weight may be: -1 or 1 with one bit, -1, 0 or 1 with two, else any code."""

    bits: int

    @property
    def high(self) -> int:
        return max((1 << self.bits - 1) - 1, 1)

    @property
    def low(self) -> int:
        return -self.high - (self.bits > 2)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        if self.bits == 1:
            return np.where(values < 0, -1.0, 1.0)
        return np.minimum(np.maximum(np.rint(values), self.low), self.high)

    def full_step(self, ideal: np.ndarray) -> np.ndarray:
        """For each neuron, the step at which its weights fill the set. Two or three values suit the typical weight."""
        if self.bits <= 2:
            return np.sqrt(np.square(ideal).mean(axis=1)) * (0.6 + 0.4 * self.bits)
        return np.maximum(ideal.max(axis=1) / self.high, ideal.min(axis=1) / self.low)


class Compensator:
    """Knows how a layer's integer operands vary together.

    Weights are rounded one input at a time, and each error is passed on to the inputs not yet
    rounded, as far as their correlation lets them stand in for it.
    """

    def __init__(self, operands: np.ndarray) -> None:
        self._operands, self.mean = operands, operands.mean(axis=0)
        centred, (count, size) = operands - self.mean, operands.shape
        self._covariance = centred.T @ centred / count
        covariance = self._covariance.copy()
        variance = np.trace(covariance) / size or 1.0
        self._order = np.argsort(-np.diag(covariance), kind="stable")
        covariance[np.diag_indices(size)] += variance * _damping(covariance / variance, count)
        # Factored from the last input back, so that row k tells input k of the errors before it.
        backwards = self._order[::-1]
        self._factor = linalg.cholesky(covariance[np.ix_(backwards, backwards)], lower=True, check_finite=False)
        factor = self._factor[::-1, ::-1]
        self._noise = np.square(np.diag(factor))
        self._carry = np.ascontiguousarray((factor / np.diag(factor)).T)

    def refit(self, weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Moves `weights` to make up for errors in the operands, towards the float network's `sums`."""
        pull = self._operands.T @ (sums - sums.mean(axis=0)) / len(sums) - self._covariance @ weights.T
        backwards = self._order[::-1]
        weights = weights.copy()
        weights[:, backwards] += linalg.cho_solve((self._factor, True), pull[backwards], check_finite=False).T
        return weights

    def round(self, ideal: np.ndarray, allowed: WeightSet) -> tuple[np.ndarray, np.ndarray]:
        """Integer weights for `ideal`, and the variance of the error that they leave in each sum."""
        wanted = np.ascontiguousarray(ideal.T[self._order])
        errors, residuals = np.zeros((2, *wanted.shape))
        for start in range(0, len(wanted), _BLOCK):
            block = slice(start, start + _BLOCK)
            aims = wanted[block] + self._carry[block, :start] @ errors[:start]
            for k, aim in enumerate(aims, start):
                aim += self._carry[k, start:k] @ errors[start:k]
                whole = allowed.nearest(aim)
                errors[k], residuals[k] = wanted[k] - whole, aim - whole
        weights = np.empty(ideal.shape, np.int64)
        weights[:, self._order] = np.rint(wanted - errors).T
        return weights, self._noise @ np.square(residuals)


def _damping(covariance: np.ndarray, count: int) -> float:
    """How far to distrust a covariance of unit mean variance from `count` rows (oracle shrinkage)."""
    size, squares = len(covariance), float(np.square(covariance).sum())
    share = (squares + size**2) / max((count + 1) * (squares - size), 1e-12)
    share = min(share, 0.9)
    return max(share / (1 - share), _LEAST_DAMPING)
