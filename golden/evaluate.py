"""The golden model: a design's exact outputs, vectorised over rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import arithmetic
from .delays import gather, in_turn
from .design import Bounds, Design, Layer, Softmax, Winner
from .errors import InputError

_VALUES_PER_BLOCK = 1 << 16  # a block of rows this large stays in the processor's cache


@dataclass(frozen=True)
class Step:
    """One layer's intermediate results for a block of rows."""

    sums: np.ndarray
    rounded: np.ndarray
    activated: np.ndarray
    outputs: np.ndarray


class LayerModel:
    """Evaluates one layer in the fastest number types that its proved bounds keep exact."""

    def __init__(self, layer: Layer, bounds: Bounds) -> None:
        self.layer = layer
        bits = bounds.format.bits
        # BLAS is exact on integers for as long as every partial sum fits the mantissa.
        self._weights = layer.weights.T.astype(np.float32 if bits <= 24 else np.float64 if bits <= 53 else np.int64)
        biased = max(bits, bounds.biased(layer).format.bits) - min(int(layer.shift.min()), 0)
        biased += layer.gain is not None  # the product alone may be larger than it is with the bias
        clamp = max(-layer.transfer.low, layer.transfer.high).bit_length()
        self._integers = np.int32 if max(biased, int(layer.shift.max()), clamp) <= 30 else np.int64
        self._bias = layer.bias.astype(self._integers)

    def __call__(self, values: Any) -> Step:
        return self.on_operands(gather(self.layer, values, self._weights.dtype))

    def on_operands(self, operands: np.ndarray) -> Step:
        layer, operands = self.layer, operands.astype(self._weights.dtype, copy=False)
        sums = (operands @ self._weights).astype(self._integers)
        if layer.gain is not None:
            sums *= layer.gain.astype(self._integers)
        sums += self._bias
        rounded = arithmetic.shift_round(sums, layer.shift, layer.transfer.rounding)
        outputs = activated = arithmetic.clamp_and_look_up(layer.transfer, rounded)
        if isinstance(layer.reduction, Softmax):
            outputs = arithmetic.softmax(layer.reduction, activated.astype(np.int64))
        elif isinstance(layer.reduction, Winner):
            outputs = activated.argmax(axis=1, keepdims=True)
        return Step(sums, rounded, activated, outputs)


def trace(design: Design, codes: np.ndarray) -> list[Step]:
    """Every layer's intermediate results for rows of input codes."""
    return next(_blocks(design, codes, max(len(codes), 1)))


def evaluate(design: Design, codes: np.ndarray) -> np.ndarray:
    """Output codes for rows of input codes. Codes outside the input format saturate, as at the port.

    For a design with delays, the rows are one stream that starts from reset.
    """
    return np.concatenate([_outputs(design, steps) for steps in _blocks(design, codes)])


def count_saturations(design: Design, codes: np.ndarray) -> dict[str, int]:
    """For each layer, how many values were clamped where the float network would have gone on."""
    counts = dict.fromkeys((layer.name for layer in design.layers), 0)
    for steps in _blocks(design, codes):
        for layer, step in zip(design.layers, steps, strict=True):
            if layer.lossy is not None:
                under, over = step.rounded < layer.transfer.low, step.rounded > layer.transfer.high
                counts[layer.name] += int(np.count_nonzero(under & layer.lossy[0] | over & layer.lossy[1]))
    return counts


def _outputs_of(model: LayerModel, operands: np.ndarray) -> np.ndarray:
    return model.on_operands(operands).outputs


def _outputs(design: Design, steps: list[Step]) -> np.ndarray:
    return np.concatenate([steps[head - 1].outputs for head in design.heads], axis=1, dtype=np.int64)


def _blocks(design: Design, codes: np.ndarray, rows: int = 0) -> Iterator[list[Step]]:
    codes = np.asarray(codes)
    if codes.ndim != 2 or codes.shape[1] != design.input.count or codes.dtype.kind not in "iu":
        raise InputError(f"expected rows of {design.input.count} integer codes, not {codes.dtype}{codes.shape}")
    models = [LayerModel(*pair) for pair in zip(design.layers, design.bounds, strict=True)]
    rows = max(len(codes), 1) if design.has_memory else rows
    sizes = [design.size(value) for value in range(len(models) + 1)]
    rows = rows or max(_VALUES_PER_BLOCK // max(layer.neurons for layer in design.layers), 256)
    for start in range(0, max(len(codes), 1), rows):
        values = [arithmetic.saturate(codes[start : start + rows].astype(np.int64), design.input.format)]
        ahead = in_turn(design.layers, [partial(_outputs_of, model) for model in models], values[0], sizes)
        steps = []
        for model in models:
            steps.append(model(ahead | dict(enumerate(values))))
            values.append(steps[-1].outputs)
        yield steps
