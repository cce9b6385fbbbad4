"""Trains the integer weights, through the rounding, to give the float network's outputs."""

from dataclasses import replace

import numpy as np

from .. import arithmetic
from ..delays import by_source
from ..design import Design, Layer, Softmax, Winner
from ..errors import InputError
from ..evaluate import trace
from ..functions import softmax
from ..network import Network
from ..training.adam import Adam
from .judge import Judge
from .quantiser import Quantised, Quantiser
from .rounding import WeightSet

_BATCH = 64
_RATE = 0.03  # in weight steps per update, at the start
_FEW_VALUES = 0.3
_SCORE_WEIGHT = 0.003  # keeps confident rows from drifting, since their probabilities show no error


class _Learner:
    """One layer's real-valued weights. Its bias is kept about the operands' means, where it is independent."""

    def __init__(self, layer: Layer, operands: np.ndarray, allowed: WeightSet | None) -> None:
        self._layer, self._allowed, self._mean = layer, allowed, operands.mean(axis=0)
        # Inside their rounding intervals, so that they do not all cross at once.
        self._weights = Adam(layer.weights * (0.3 if allowed and allowed.bits == 1 else 1))
        self._bias = Adam(layer.bias + layer.weights @ self._mean, max(float(operands.std(axis=0).mean()), 1.0))

    @property
    def layer(self) -> Layer:
        if self._allowed is None:
            return self._layer
        weights = self._allowed.nearest(self._weights.values).astype(np.int64)
        return replace(
            self._layer, weights=weights, bias=np.rint(self._bias.values - weights @ self._mean).astype(np.int64)
        )

    def learn(self, operands: np.ndarray, gradient: np.ndarray, rate: float) -> None:
        if self._allowed is not None:
            # With two or three values, a weight must be pushed for longer before it is worth moving.
            self._weights.step(
                gradient.T @ (operands - self._mean), rate * (_FEW_VALUES if self._allowed.bits <= 2 else 1)
            )
            self._bias.step(gradient.sum(axis=0), rate)
            np.clip(self._weights.values, self._allowed.low - 0.5, self._allowed.high + 0.5, out=self._weights.values)


def _slope(layer: Layer, rounded: np.ndarray) -> np.ndarray:
    """Of the transfer, taking rounding for a straight line."""
    transfer = layer.transfer
    if transfer.table is None:
        return (rounded >= transfer.low) & (rounded <= transfer.high)
    reach = max((transfer.high - transfer.low) // 32, 1)
    above, below = (arithmetic.clamp_and_look_up(transfer, rounded + way * reach) for way in (1, -1))
    return (above - below) / (2 * reach)


def _head_gradient(quantised: Quantised, index: int, activated: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Of the squared error, by a head's codes. `wanted` is the float head before any reduction."""
    fitted = quantised.fitted[index]
    if not isinstance(fitted.layer.reduction, Softmax | Winner):
        return (fitted.output.decode(activated) - wanted) * fitted.output.scale
    scores = fitted.sums.decode(activated)
    miss, shares = scores - wanted, softmax(scores)
    share_miss = shares - softmax(wanted)
    through = shares * (share_miss - (shares * share_miss).sum(axis=1, keepdims=True))
    return (through + _SCORE_WEIGHT * (miss - miss.mean(axis=1, keepdims=True))) * fitted.sums.scale


def _operands(layer: Layer, codes: np.ndarray, steps: list) -> np.ndarray:
    return np.hstack([steps[source - 1].outputs if source else codes for source in layer.sources])


def finetune(quantiser: Quantiser, quantised: Quantised, epochs: int, seed: int = 0) -> Quantised:
    """Formats stay as they are. Of all epochs, and the start, the best on the calibration rows is kept."""
    network: Network = quantiser.network
    if network.has_memory or any(layer.reduction for layer in network.layers[: min(network.heads) - 1]):
        raise InputError("--finetune does not apply to a network with delays, or with a softmax inside it")
    rng, design, rows = np.random.default_rng(seed), quantised.design, quantiser.rows
    judge, first = Judge(network, rows), design.input.encode(rows)
    steps = trace(design, first)
    learners = [
        _Learner(
            layer, _operands(layer, first, steps), None if dense.exact or dense.function.levels else WeightSet(bits)
        )
        for layer, dense, bits in zip(design.layers, network.layers, quantised.widths.weights, strict=True)
    ]
    best, least = quantised, judge(quantised).error
    for epoch in range(epochs):
        # Blends of rows are new examples that the float network labels for nothing.
        blends = rows + rng.uniform(0, 0.3, (len(rows), 1)) * (rng.permutation(rows) - rows)
        pool = rng.permutation(np.vstack([rows, blends]))
        for batch in np.array_split(pool, max(len(pool) // _BATCH, 1)):
            design = replace(design, layers=tuple(learner.layer for learner in learners))
            _step(network, quantised, design, learners, batch, _RATE * (1 - epoch / epochs) ** 2)
        layers = tuple(learner.layer for learner in learners)
        fitted = tuple(replace(old, layer=layer) for old, layer in zip(quantised.fitted, layers, strict=True))
        trial = replace(quantised, design=replace(design, layers=layers), fitted=fitted)
        if (error := judge(trial).error) < least:
            best, least = trial, error
    return best


def _step(
    network: Network, quantised: Quantised, design: Design, learners: list[_Learner], rows: np.ndarray, rate: float
) -> None:
    codes, (values, sums) = design.input.encode(rows), network.trace(rows)
    steps = trace(design, codes)
    gradients = [np.zeros((len(rows), design.size(value))) for value in range(len(design.layers) + 1)]
    for index in reversed(range(len(design.layers))):
        layer, step, gradient = design.layers[index], steps[index], gradients[index + 1]
        if index + 1 in design.heads:
            gradient = _head_gradient(
                quantised, index, step.activated, sums[index] if layer.reduction else values[index + 1]
            )
        gradient = gradient * _slope(layer, step.rounded) * np.exp2(-layer.shift) * layer.gains
        for source, part in by_source(layer, design.size, layer.weights):
            gradients[source] += gradient @ part if source else 0
        learners[index].learn(_operands(layer, codes, steps), gradient, rate)
