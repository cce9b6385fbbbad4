"""Quantises one layer: its output scales, its weights, and the transfer between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..design import Bounds, Coding, Layer, Softmax, Transfer, Winner
from ..formats import Format
from ..network import Dense
from ..tables import SEGMENT_INDEX_BITS, fit_softmax, softmax_score_step, tabulate, threshold
from .ranges import Spread, common_step
from .rounding import Compensator

_WIDEST_SOFTMAX = 18  # past this, the table of the exponential outgrows any FPGA
_SHIFT_SPREAD = 4  # tiny neurons would otherwise widen the shifter and the bias for nothing


@dataclass(frozen=True)
class Fitted:
    """An integer layer and what its codes stand for: after the shift (`sums`) and at its `output`."""

    layer: Layer
    sums: Coding
    output: Coding


@dataclass(frozen=True)
class Operands:
    """A layer's inputs on the calibration rows, as the hardware will see them."""

    codings: list[Coding]
    compensator: Compensator

    @property
    def scale(self) -> np.ndarray:
        return np.concatenate([coding.scale for coding in self.codings])

    @property
    def offset(self) -> np.ndarray:
        return np.concatenate([coding.offset for coding in self.codings])


class LayerQuantiser:
    """Holds what calibration says about one float layer, and fits it at any widths."""

    def __init__(self, dense: Dense, sums: np.ndarray, influence: np.ndarray | None) -> None:
        if dense.reduction and dense.function.kind == "linear":
            # Only differences between scores matter, and centred weights are smaller.
            dense = replace(dense, weights=dense.weights - dense.weights.mean(axis=0))
            sums = sums - sums.mean(axis=1, keepdims=True)
        self._dense, self._sums, self._influence = dense, sums, influence

    @cached_property
    def _spread(self) -> Spread:
        return Spread(self._sums, self._dense.function.limits or (-np.inf, np.inf))

    @cached_property
    def _pooled_outputs(self) -> Spread:
        sums = self._sums.ravel()
        return Spread(self._dense.function(sums[:: 1 + 2 * (len(sums) >> 17)])[:, None])

    def fit(self, operands: Operands, weight_bits: int, bits: int) -> Fitted:
        function, fmt = self._dense.function, Format(weight_bits)
        if function.levels:
            return self._fit_threshold(operands, fmt, function.levels)
        ideal = operands.compensator.refit(self._dense.weights * operands.scale, self._sums)
        if self._dense.reduction:
            return self._fit_scores(operands, ideal, fmt, bits)
        return (self._fit_clamp if function.limits else self._fit_curve)(operands, ideal, fmt, bits)

    def _fit_clamp(self, operands: Operands, ideal: np.ndarray, fmt: Format, bits: int) -> Fitted:
        """The clamp is the saturation of the output format, so each neuron has a scale of its own."""
        spread, result, levels = self._spread, Format(bits), (1 << bits) - 1
        centre, span = spread.choose(bits, self._influence)
        # The output step is the weight step times a power of two, so one of them has slack. Try both.
        scales = [span / levels]
        for share in (1.0, 0.8):
            step = np.maximum(_full_step(ideal, fmt) * share, scales[0] * 2.0**-40)
            wider = step * np.exp2(np.ceil(np.log2(scales[0] / step)))
            scales.append(np.where(wider * levels <= np.ptp(spread.limits), wider, scales[0]))
        weights, shift, scale = _round_best(operands, ideal, fmt, scales)
        low = spread.lower_end(centre, scale * levels)
        coding = Coding(result, scale, low - result.low * scale)
        lossy = np.array([low > spread.limits[0], low + scale * (levels + 0.5) < spread.limits[1]])
        layer = self._layer(operands, weights, shift, coding, Transfer.saturating(result))
        return Fitted(replace(layer, lossy=lossy), coding, coding)

    def _fit_curve(self, operands: Operands, ideal: np.ndarray, fmt: Format, bits: int) -> Fitted:
        """One table serves the layer, over just the sums for which the output moves."""
        function, result, levels = self._dense.function, Format(bits), (1 << bits) - 1
        centre, span = self._spread.choose(bits + 4)
        reach = (centre - span / 2).min(), (centre + span / 2).max()
        centre, span = self._pooled_outputs.choose(bits)
        first, last = reach
        for _ in range(2):  # the second pass refines ends that a wide reach made coarse
            grid = np.linspace(first, last, 4097)
            curve = np.clip(function(grid), centre - span / 2, centre + span / 2)
            moved = [np.abs(curve - end) > np.ptp(curve) / levels / 8 for end in (curve[0], curve[-1])]
            first, last = grid[max(moved[0].argmax() - 1, 0)], grid[min(4097 - moved[1][::-1].argmax(), 4096)]
        curve = function(np.linspace(first, last, 4097))
        steepest = np.abs(np.diff(curve)).max() * 4096 / np.ptp(curve) if np.ptp(curve) else 1
        source = Format(max(bits + int(np.ceil(np.log2(steepest) - 0.3)), SEGMENT_INDEX_BITS + 1))
        # Zero falls on a knot, because that is where a leaky ReLU bends.
        segment = (last - first) / ((1 << SEGMENT_INDEX_BITS) - 1)
        step = segment * 2.0 ** (SEGMENT_INDEX_BITS - source.bits)
        origin = np.floor(first / segment) * segment - source.low * step
        curve = function(origin + step * np.linspace(source.low, source.high + 1, 4097))
        scale = np.ptp(curve) / levels or 1.0
        offset = curve.min() - result.low * scale

        def ideal_code(sums: np.ndarray) -> np.ndarray:
            return np.clip((function(sums) - offset) / scale, result.low, result.high)

        table = tabulate(lambda codes: ideal_code(origin + step * codes), source.low, source.high)
        ones = np.ones(len(ideal))
        sums = Coding(source, step * ones, origin * ones)
        weights, shift, _ = _round_best(operands, ideal, fmt, [sums.scale])
        ends = origin + step * np.array([source.low, source.high])
        lossy = np.abs(function(ends + np.array([-1e3, 1e3])) - function(ends)) > 2 * scale
        layer = self._layer(operands, weights, shift, sums, Transfer(source.low, source.high, table))
        return Fitted(replace(layer, lossy=np.outer(lossy, ones) > 0), sums, Coding(result, scale * ones, offset * ones))

    def _fit_scores(self, operands: Operands, ideal: np.ndarray, fmt: Format, bits: int) -> Fitted:
        """Scores share one scale and never saturate, or the winner could change."""
        count = len(ideal)
        reduction: Softmax | Winner = Winner()
        step = (np.ptp(self._sums) or 1.0) / (1 << bits)
        if self._dense.reduction == "softmax":
            bits = min(bits, _WIDEST_SOFTMAX)
            step = softmax_score_step(bits, count)
            reduction = fit_softmax(step, bits, count)
        weights, shift, scale = _round_best(operands, ideal, fmt, [np.full(count, step)])
        sums = Coding(fmt, scale, np.zeros(count))
        layer = self._layer(operands, weights, shift, sums, Transfer(0, 0))
        bounds = Bounds.of(weights, [(c.count, c.format) for c in operands.codings]).plus(layer.bias)
        ends = np.array([bounds.low, bounds.high], np.float64) * np.exp2(-shift) + [[-1], [2]]
        scores = Format.holding(np.floor(ends.min()), np.ceil(ends.max()), signed=True)
        layer = replace(layer, transfer=Transfer.saturating(scores), reduction=reduction)
        unit = 1 / layer.format.high if isinstance(reduction, Softmax) else 1.0
        output = Coding(layer.format, np.full(layer.size, unit), np.zeros(layer.size))
        return Fitted(layer, replace(sums, format=scores), output)

    def _fit_threshold(self, operands: Operands, fmt: Format, levels: tuple[int, ...]) -> Fitted:
        """A sum that lands on the threshold must stay there, so weights are exact wherever they can be."""
        ideal = self._dense.weights * operands.scale
        exact = np.array([common_step(row, fmt.high) or np.nan for row in ideal])
        step = np.where(np.isnan(exact), _full_step(ideal, fmt), exact)
        step = np.where(step > 0, step, 1.0)
        weights, _ = operands.compensator.round(ideal / step[:, None], fmt)
        constant = (self._dense.bias + self._dense.weights @ operands.offset) / step
        constant += (ideal / step[:, None] - weights) @ operands.compensator.mean
        bias, transfer = np.floor(constant + 1e-3).astype(np.int64), threshold(levels)
        layer = Layer(self._dense.name, self._dense.sources, weights, bias, 0 * bias, transfer)
        return Fitted(layer, Coding(fmt, step, 0 * step), Coding.plain(transfer.format, len(bias)))

    def _layer(
        self, operands: Operands, weights: np.ndarray, shift: np.ndarray, sums: Coding, transfer: Transfer
    ) -> Layer:
        """Completes a layer with the bias that leaves no mean error."""
        mean = (self._sums.mean(axis=0) - sums.offset) / sums.scale * np.exp2(shift)
        bias = np.clip(np.rint(mean - weights @ operands.compensator.mean), -(2.0**62), 2.0**62)
        return Layer(self._dense.name, self._dense.sources, weights, bias.astype(np.int64), shift, transfer)


def _full_step(ideal: np.ndarray, fmt: Format) -> np.ndarray:
    """The weight step at which each neuron's weights just fill the format."""
    return np.maximum(ideal.max(axis=1) / fmt.high, ideal.min(axis=1) / fmt.low)


def _round_best(
    operands: Operands, ideal: np.ndarray, fmt: Format, scales: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, shifts and output scales: for each neuron, the candidate that adds the least noise."""
    full = _full_step(ideal, fmt)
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
