"""Measures a quantised network against float on rows that calibration did not see."""

from dataclasses import dataclass

import numpy as np

from ..accuracy import relative_error, spread
from ..evaluate import Step, trace
from ..functions import softmax
from ..network import Network
from .quantiser import Quantised

MARGIN = 1.2  # the search keeps whatever passes, so what it keeps was a little lucky
# A model is surer on the rows that it was trained on than on new ones, and only close calls show
# errors in probabilities. So at least this share of rows is taken to be a toss-up.
_CLOSE_CALLS = 0.06


@dataclass(frozen=True)
class Verdict:
    outputs: np.ndarray
    error: float
    worst_output: float
    """The largest error of one varying regression output on its own."""
    tolerance: float
    """The tightest tolerance that further rows from the same source can be expected to meet."""
    layer_errors: tuple[float, ...]
    """The error of each layer's sums, which includes that of the layers before it."""


class Judge:
    def __init__(self, network: Network, rows: np.ndarray) -> None:
        self.network, self.rows = network, rows
        _, self._sums = network.trace(rows)
        for index, layer in enumerate(network.layers):
            if layer.reduction:
                self._sums[index] = _centred(self._sums[index])
        self._leaders = {  # each row's runner-up and winner
            index: np.argpartition(self._sums[index], -2, axis=1)[:, -2:].copy()
            for index, layer in enumerate(network.layers)
            if layer.reduction and len(layer.weights) > 1
        }
        self.reference = network(rows)
        deviation = self.reference.std(axis=0)
        floors = np.concatenate([np.full(network.size(head), _varying_above(network, head)) for head in network.heads])
        self._varies = deviation > floors * np.abs(network.gain) + 1e-9 * np.abs(self.reference).max(axis=0)

    def __call__(self, quantised: Quantised) -> Verdict:
        design = quantised.design
        steps = trace(design, design.input.encode(self.rows))
        outputs = design.output.decode(np.hstack([steps[head - 1].outputs for head in design.heads]))
        sums = [fitted.sums.decode(step.rounded) for fitted, step in zip(quantised.fitted, steps, strict=True)]
        sums = [_centred(s) if layer.reduction else s for s, layer in zip(sums, self.network.layers, strict=True)]
        layer_errors = tuple(map(relative_error, sums, self._sums))
        if self.network.picks_winner:
            flips = float(np.mean(outputs != self.reference))
            expected = max(flips, self._expected_flips(sums), layer_errors[-1]) * MARGIN
            return Verdict(outputs, layer_errors[-1], 0.0, expected, layer_errors)
        squares = np.square(outputs - self.reference)
        alone = squares[:, self._varies] / self.reference[:, self._varies].var(axis=0)
        pooled = max(float(_upper_mean(squares.mean(axis=1))), self._close_call_error(quantised, steps, sums))
        bound = max(np.sqrt(pooled) / spread(self.reference), np.sqrt(_upper_mean(alone).max(initial=0)) / 2)
        worst = float(np.sqrt(alone.mean(axis=0).max(initial=0)))
        return Verdict(outputs, relative_error(outputs, self.reference), worst, float(bound * MARGIN), layer_errors)

    def _lead(self, sums: list[np.ndarray], index: int) -> np.ndarray:
        """By how much the float winner of a layer leads the float runner-up, in each row."""
        return np.diff(np.take_along_axis(sums[index], self._leaders[index], axis=1))[:, 0]

    def _expected_flips(self, sums: list[np.ndarray]) -> float:
        """The share of winners that would change if any row's error met any row's lead."""
        if (last := len(sums) - 1) not in self._leaders:
            return 0.0
        lead = self._lead(self._sums, last)
        return float(np.searchsorted(np.sort(lead), np.abs(self._lead(sums, last) - lead)).mean() / len(lead) / 2)

    def _close_call_error(self, quantised: Quantised, steps: list[Step], sums: list[np.ndarray]) -> float:
        """The mean squared error of probabilities, from that of the scores on every row."""
        total, start = 0.0, 0
        for index in (head - 1 for head in self.network.heads):
            layer, exact = self.network.layers[index], self._sums[index]
            gain, start = np.square(self.network.gain[start : start + layer.size]).mean(), start + layer.size
            shares = layer.outputs(exact)
            if layer.grid and not layer.reduction:
                continue
            if layer.reduction and layer.size > 1:
                square = np.square(shares).sum(axis=1)
                slope = max(np.mean(square - 2 * (shares**3).sum(axis=1) + square**2), _CLOSE_CALLS / 4)
                noise = np.square(self._lead(sums, index) - self._lead(self._sums, index)).mean() / 2
                own = softmax(sums[index])
            elif layer.function.kind == "sigmoid":
                slope = max(np.square(shares * (1 - shares)).sum(axis=1).mean(), _CLOSE_CALLS / 16)
                noise = np.square(sums[index] - exact).mean()
                own = layer.function(sums[index])
            else:
                continue
            fixed = quantised.fitted[index].output.decode(steps[index].outputs)
            total += gain * (slope * noise + np.square(fixed - own).sum(axis=1).mean())
        return total / self.network.output_count


def _varying_above(network: Network, head: int) -> float:
    """The deviation above which an output of `head` counts as a varying regression output."""
    layer = network.layers[head - 1]
    if layer.reduction or network.classes or layer.function.levels:
        return np.inf
    return 0.02 if layer.function.kind == "sigmoid" else 0.0


def _centred(scores: np.ndarray) -> np.ndarray:
    return scores - scores.mean(axis=1, keepdims=True)


def _upper_mean(values: np.ndarray) -> np.ndarray:
    """The mean over rows, plus two standard errors."""
    return values.mean(axis=0) + 2 * values.std(axis=0) / np.sqrt(len(values))
