"""Keeps the integer weights of a layer that arrives quantised."""

from dataclasses import dataclass

import numpy as np

from .ranges import common_step

_LARGEST_WEIGHT = 1 << 16


def _powers_of_two(ratios: np.ndarray) -> bool:
    return bool(np.allclose(np.log2(ratios), np.rint(np.log2(ratios)), rtol=0, atol=1e-9))


@dataclass(frozen=True)
class KeptWeights:
    """Integer `weights`, and what one unit of each neuron's sum stands for."""

    weights: np.ndarray
    steps: np.ndarray

    @classmethod
    def find(cls, ideal: np.ndarray) -> "KeptWeights | None":
        """None if some neuron's weights share no step, as when it joins values of unrelated scales."""
        steps = [common_step(row, _LARGEST_WEIGHT, 1e-9) if row.any() else 1.0 for row in ideal]
        if None in steps:
            return None
        # A neuron's weights may share a factor by chance. One step for all is simpler, if it is no wider.
        widest = round(np.abs(ideal / np.array(steps)[:, None]).max())
        if shared := common_step(ideal, 1 << max(widest - 1, 0).bit_length(), 1e-9):
            steps = [shared] * len(steps)
        return cls(np.rint(ideal / np.array(steps)[:, None]).astype(np.int64), np.array(steps))

    def near(self, scale: np.ndarray) -> np.ndarray:
        """The next coarser scales that shifts alone can reach; one for all neurons, if `scale` is."""
        if np.ptp(scale) or _powers_of_two(self.steps / self.steps[0]):
            return self.steps * np.exp2(np.ceil(np.log2(scale / self.steps) - 1e-9))
        return scale

    def rescale(self, scale: np.ndarray, bits: int) -> tuple[np.ndarray | None, np.ndarray]:
        """Gains, if any are needed, and shifts that take the sums to `bits`-wide codes of `scale`."""
        ratios = self.steps / scale
        if _powers_of_two(ratios):
            return None, -np.rint(np.log2(ratios)).astype(np.int64)
        # With 14 spare bits, about one code in ten thousand rounds the other way.
        shift = min(bits + 14, 24) - 1 - np.floor(np.log2(ratios)).astype(np.int64)
        return np.floor(np.ldexp(ratios, shift) + 0.5).astype(np.int64), shift
