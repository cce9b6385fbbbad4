"""Finds a layer's integer weights, shifts and bias, once the scale of its sums is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..design import Coding, Layer, Transfer
from ..network import Dense
from .kept import KeptWeights
from .pricing import Pricer
from .rounding import Compensator, WeightSet

_SHIFT_SPREAD = 4  # tiny neurons would otherwise widen the shifter and the bias for nothing
CARRY_BITS = 2  # an adder is about this much wider than its operands


@dataclass(frozen=True)
class Pricing:
    pricer: Pricer
    price: float
    codes: np.ndarray


@dataclass(frozen=True)
class Operands:
    """A layer's inputs on the calibration rows, as the hardware will see them."""

    codings: list[Coding]
    compensator: Compensator
    pricing: Pricing | None = None

    @property
    def scale(self) -> np.ndarray:
        return np.concatenate([coding.scale for coding in self.codings])

    @property
    def offset(self) -> np.ndarray:
        return np.concatenate([coding.offset for coding in self.codings])


@dataclass(frozen=True)
class Weigher:
    """`sums` are the float layer's on the calibration rows. With `kept` weights, nothing is rounded."""

    dense: Dense
    sums: np.ndarray
    operands: Operands
    allowed: WeightSet
    kept: KeptWeights | None

    @cached_property
    def _ideal(self) -> np.ndarray:
        return self.operands.compensator.refit(self.dense.weights * self.operands.scale, self.sums)

    @property
    def reach(self) -> np.ndarray:
        """The least and greatest float sums that the operands' formats allow."""
        ends = np.hstack([coding.decode(np.array(coding.ends)[:, None]) for coding in self.operands.codings])
        terms = self.dense.weights * ends[:, None]
        return np.array([terms.min(axis=0).sum(axis=1), terms.max(axis=0).sum(axis=1)]) + self.dense.bias

    def wider_scales(self, least: np.ndarray) -> list[np.ndarray]:
        """The output step is the weight step times a power of two, so one has slack. These give it to the output."""
        if self.kept:
            return [self.kept.near(least)]
        steps = [np.maximum(self.allowed.full_step(self._ideal) * share, least * 2.0**-40) for share in (1.0, 0.8)]
        return [step * np.exp2(np.ceil(np.log2(least / step))) for step in steps]

    def layer(
        self, scales: list[np.ndarray], coding_at: Callable[[np.ndarray], Coding], transfer: Transfer
    ) -> tuple[Layer, Coding]:
        """The layer at the best of `scales` for each neuron, and the coding of its shifted sums."""
        dense, operands, gain = self.dense, self.operands, None
        if self.kept:
            weights, coding = self.kept.weights, coding_at(scales[0])
            gain, shift = self.kept.rescale(coding.scale, coding.format.bits)
            bias = (dense.bias + dense.weights @ operands.offset - coding.offset) / coding.scale * np.exp2(shift)
            if gain is None and not np.allclose(bias, np.rint(bias), rtol=0, atol=1e-6):
                gain, shift, bias = (np.full(len(bias), 256), shift + 8, bias * 256)  # room for the bias's fraction
        elif operands.pricing:
            coding = coding_at(scales[0])
            weights, shift, bias = self._priced(operands.pricing, coding)
        else:
            weights, shift, scale = _round_best(operands, self._ideal, self.allowed, scales)
            coding = coding_at(scale)
            # This bias leaves no mean error.
            bias = (self.sums.mean(axis=0) - coding.offset) / scale * np.exp2(
                shift
            ) - weights @ operands.compensator.mean
        bias = np.clip(np.rint(bias), -(2.0**62), 2.0**62).astype(np.int64)
        return Layer(dense.name, dense.sources, weights, bias, shift, transfer, gain=gain, lags=dense.lags), coding

    def _priced(self, pricing: Pricing, coding: Coding) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        operands, dense = self.operands, self.dense
        full = np.maximum(self.allowed.full_step(dense.weights * operands.scale), coding.scale * 2.0**-30)
        shift = np.floor(np.log2(coding.scale / full / 1.5)).astype(np.int64)  # room for weights to grow
        step = coding.scale * np.exp2(-shift)
        bits = np.concatenate([np.full(c.count, c.format.bits + CARRY_BITS) for c in operands.codings])
        values, steps = pricing.codes * operands.scale + operands.offset, step[:, None] / operands.scale
        weights, bias = pricing.pricer.choose(
            dense.weights, self.sums, values, steps, pricing.price * bits, self.allowed.high
        )
        bias = (bias + (weights * steps) @ operands.offset - coding.offset) / step
        coarse = np.exp2(np.maximum(shift - 2, 0))  # the bias's adder starts at its lowest bit
        return weights, shift, np.rint(bias / coarse) * coarse


def _round_best(
    operands: Operands, ideal: np.ndarray, fmt: WeightSet, scales: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, shifts and output scales: for each neuron, the candidate that adds the least noise."""
    full = fmt.full_step(ideal)
    shifts = [np.floor(np.log2(scale / np.maximum(full, scale * 2.0**-40)) + 1e-9) for scale in scales]
    alive = shifts[0][shifts[0] < 40]
    longest = np.median(alive) // 1 + _SHIFT_SPREAD if len(alive) else 0
    # One more place clips the largest weights, which pays when bits are few.
    trials = [(scale, shift + more) for more in (0, 1) for scale, shift in zip(scales, shifts, strict=True)]
    trials = trials if fmt.bits <= 5 else trials[: len(scales) + 1]
    scale, shift = np.array(trials).transpose(1, 0, 2)
    shift = np.minimum(shift, longest)
    step = scale * np.exp2(-shift)
    weights, noise = operands.compensator.round((ideal / step[:, :, None]).reshape(-1, ideal.shape[1]), fmt)
    best = (noise.reshape(step.shape) * np.square(step) + np.square(scale) / 12).argmin(axis=0)
    pick = best, np.arange(len(ideal))
    return weights.reshape(len(trials), *ideal.shape)[pick], shift[pick].astype(np.int64), scale[pick]
