"""Quantises one layer: its output scales, its weights, and the transfer between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..design import Bounds, Coding, Layer, Softmax, Transfer, Winner
from ..errors import InputError
from ..formats import Format
from ..grid import Grid
from ..network import Dense
from ..tables import SEGMENT_INDEX_BITS, fit_softmax, softmax_score_step, tabulate, threshold
from .kept import KeptWeights
from .ranges import Spread, common_step
from .rounding import WeightSet
from .weigher import Operands, Weigher

_WHOLE_CURVE = 32.0
_SPARE_SCORE_BITS = 10
_GRID_WEIGHT_BITS = 14
_WIDEST_SOFTMAX = 18  # past this, the table of the exponential outgrows any FPGA


@dataclass(frozen=True)
class Fitted:
    """An integer layer and what its codes stand for: after the shift (`sums`) and at its `output`."""

    layer: Layer
    sums: Coding
    output: Coding


class LayerQuantiser:
    """Holds what calibration says about one float layer, and fits it at any widths."""

    def __init__(
        self, dense: Dense, sums: np.ndarray, influence: np.ndarray | None, one_scale: bool, reloadable: bool
    ) -> None:
        """`one_scale` is for outputs that exact weights will read, which cannot absorb a scale per neuron."""
        self._one_scale, self._reloadable = one_scale, reloadable
        if dense.reduction and dense.function.kind == "linear" and not dense.exact:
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

    def fit(self, operands: Operands, weight_bits: int, bits: int, grid: Grid | None = None) -> Fitted:
        """`grid` fixes the output's coding, as the layer's own grid does."""
        grid = grid or self._dense.grid
        if self._dense.grid and not self._dense.function.limits:  # or another tool's codes would flip
            weight_bits = max(weight_bits, _GRID_WEIGHT_BITS)
        function, fmt = self._dense.function, WeightSet(weight_bits)
        ideal = self._dense.weights * operands.scale
        kept = KeptWeights.find(ideal) if self._dense.exact else None
        if function.levels:
            return self._fit_threshold(operands, kept or fmt, function.levels)
        weigher = Weigher(self._dense, self._sums, operands, fmt, kept)
        if self._dense.reduction:
            return self._fit_scores(weigher, bits)
        if function.limits:
            return self._fit_grid(weigher, grid) if grid else self._fit_clamp(weigher, bits)
        return self._fit_curve(weigher, bits, grid.coding if grid else None)

    def _fit_grid(self, weigher: Weigher, grid: Grid) -> Fitted:
        coding, limits = grid.coding, np.array(self._dense.function.limits)
        low, high = np.clip(coding.nearest(limits[:, None]), *coding.ends)
        if np.ptp(low) or np.ptp(high):
            raise InputError(
                f"layer {self._dense.name!r} clamps each channel at another code; quantise it with one scale"
            )
        layer, _ = weigher.layer(
            [coding.scale], lambda _: coding, Transfer(int(low[0]), int(high[0]), rounding=grid.rounding)
        )
        return Fitted(layer, coding, replace(coding, format=layer.format))

    def _fit_clamp(self, weigher: Weigher, bits: int) -> Fitted:
        """The clamp is the saturation of the output format, so each neuron can have a scale of its own."""
        spread, result, levels = self._spread, Format(bits), (1 << bits) - 1
        centre, span = spread.choose(bits, self._influence)
        least = np.full_like(span, span.max() / levels) if self._one_scale else span / levels
        wider = weigher.wider_scales(least) if weigher.kept or not self._one_scale else []
        scales = [np.where(scale * levels <= np.ptp(spread.limits), scale, least) for scale in wider]

        def coding_at(scale: np.ndarray) -> Coding:
            return Coding(result, scale, spread.lower_end(centre, scale * levels) - result.low * scale)

        layer, coding = weigher.layer(
            scales if weigher.kept else [least, *scales], coding_at, Transfer.saturating(result)
        )
        lossy = np.array(
            [
                coding.decode(np.array(result.low - 0.5)) > spread.limits[0],
                coding.decode(np.array(result.high + 0.5)) < spread.limits[1],
            ]
        )
        return Fitted(replace(layer, lossy=lossy), coding, coding)

    def _fit_curve(self, weigher: Weigher, bits: int, given: Coding | None) -> Fitted:
        """One table serves the layer, over just the sums for which the output moves."""
        if given and (np.ptp(given.scale) or np.ptp(given.offset)):
            raise InputError(
                f"layer {self._dense.name!r} has a scale per channel after its table; quantise it with one scale"
            )
        # Finer sums keep another tool's codes from flipping.
        finer = 8 if self._dense.grid else 0
        bits = given.format.bits + finer if given else bits
        function, result, levels = self._dense.function, Format(bits), (1 << bits) - 1
        centre, span = self._spread.choose(bits + 4)
        reach = (centre - span / 2).min(), (centre + span / 2).max()
        centre, span = self._pooled_outputs.choose(bits)
        first, last = reach
        if function.kind == "square":  # part of a distance, which a far row would get wrong if this saturated
            last = np.abs(weigher.reach).max()
            first, centre, span = -last, np.zeros(1), np.full(1, np.inf)
        elif self._reloadable:  # the same table for any weights: the whole of a bounded curve, or a symmetric range
            bounded = np.abs(function(np.array([-1e6, 1e6]))).max() < 10
            last = _WHOLE_CURVE if bounded else 2.0 ** np.ceil(np.log2(np.abs(reach).max()))
            first, centre, span = -last, np.zeros(1), np.full(1, np.inf)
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
        if given:
            result, scale, offset = given.format, given.scale[0], given.offset[0]
        low, high = given.ends if given else (result.low, result.high)

        def ideal_code(codes: np.ndarray) -> np.ndarray:
            return np.clip((function(origin + step * codes) - offset) / scale, low, high) * 2**finer + 2**finer // 2

        table = tabulate(ideal_code, source.low, source.high, unit=2 ** (finer // 4))
        table, ones = replace(table, guard_bits=table.guard_bits + finer), np.ones(self._dense.size)
        sums = Coding(source, step * ones, origin * ones)
        layer, _ = weigher.layer([sums.scale], lambda _: sums, Transfer(source.low, source.high, table))
        ends = origin + step * np.array([source.low, source.high])
        lossy = np.abs(function(ends + np.array([-1e3, 1e3])) - function(ends)) > 2 * scale
        return Fitted(
            replace(layer, lossy=np.outer(lossy, ones) > 0),
            sums,
            Coding(table.format if given else result, scale * ones, offset * ones),
        )

    def _fit_scores(self, weigher: Weigher, bits: int) -> Fitted:
        """Scores share one scale and never saturate, or the winner could change."""
        count, is_softmax = len(self._dense.weights), self._dense.reduction == "softmax"
        # An unsigned probability takes one more bit in a signed multiplier.
        bits = min(bits if self._influence is None else max(bits - 1, 2), _WIDEST_SOFTMAX) if is_softmax else bits
        scale = np.full(
            count, softmax_score_step(bits, count) if is_softmax else (np.ptp(self._sums) or 1.0) / (1 << bits)
        )
        if weigher.kept:  # a winner sees every bit of an exact sum, or ties would come out differently
            scale = weigher.kept.near(scale) / 2 if is_softmax or np.ptp(weigher.kept.steps) else weigher.kept.steps
        reduction = fit_softmax(scale[0], bits, count) if is_softmax else Winner()
        layer, sums = weigher.layer([scale], lambda _: Coding(Format(bits), scale, np.zeros(count)), Transfer(0, 0))
        bounds = Bounds.of(layer.weights, [(c.count, c.format) for c in weigher.operands.codings]).biased(layer)
        ends = np.array([bounds.low, bounds.high], np.float64) * np.exp2(-layer.shift) + [[-1], [2]]
        scores = Format.holding(np.floor(ends.min()), np.ceil(ends.max()), signed=True)
        scores = Format(max(scores.bits, bits + _SPARE_SCORE_BITS)) if self._reloadable else scores
        layer = replace(layer, transfer=Transfer.saturating(scores), reduction=reduction)
        unit = 1 / layer.format.high if isinstance(reduction, Softmax) else 1.0
        output = Coding(layer.format, np.full(layer.size, unit), np.zeros(layer.size))
        return Fitted(layer, replace(sums, format=scores), output)

    def _fit_threshold(self, operands: Operands, fmt: WeightSet | KeptWeights, levels: tuple[int, ...]) -> Fitted:
        """A sum that lands on the threshold must stay there, so weights are exact wherever they can be."""
        ideal = self._dense.weights * operands.scale
        if isinstance(fmt, KeptWeights):
            weights, step = fmt.weights, fmt.steps
        else:
            exact = np.array([common_step(row, fmt.high) or np.nan for row in ideal])
            step = np.where(np.isnan(exact), fmt.full_step(ideal), exact)
            step = np.where(step > 0, step, 1.0)
            weights, _ = operands.compensator.round(ideal / step[:, None], fmt)
        constant = (self._dense.bias + self._dense.weights @ operands.offset) / step
        constant += (ideal / step[:, None] - weights) @ operands.compensator.mean
        bias, transfer = np.floor(constant + 1e-3).astype(np.int64), threshold(levels)
        layer = Layer(self._dense.name, self._dense.sources, weights, bias, 0 * bias, transfer, lags=self._dense.lags)
        return Fitted(layer, Coding(transfer.format, step, 0 * step), Coding.plain(transfer.format, len(bias)))
