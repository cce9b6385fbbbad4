"""The golden model: a design's exact outputs, vectorised over rows."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import arithmetic
from .delays import Past, gather, in_turn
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

    def __call__(self, values: Any, past: Past) -> Step:
        return self.on_operands(gather(self.layer, values, self._weights.dtype, past))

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


class Stream:
    """Call it with rows of input codes for rows of output codes; delays carry over from call to call.

    If it `counts`, `saturated` adds up by layer the values that were clamped where float would have gone on.
    """

    def __init__(self, design: Design, counts: bool = False) -> None:
        self.design, self._counts, self.saturated = design, counts, Counter[str]()
        self._models = [LayerModel(*pair) for pair in zip(design.layers, design.bounds, strict=True)]
        self.reset()

    def reset(self) -> None:
        self._past = Past(self.design.layers)

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        codes, design = np.asarray(codes), self.design
        rows = max(_VALUES_PER_BLOCK // max(layer.neurons for layer in design.layers), 256)
        outputs = np.empty((len(codes), design.output.count), np.int64)
        for start in range(0, max(len(codes), 1), rows):
            steps = self.trace(codes[start : start + rows])
            outputs[start : start + rows] = np.hstack([steps[head - 1].outputs for head in design.heads])
        return outputs

    def trace(self, codes: np.ndarray) -> list[Step]:
        """Every layer's intermediate results."""
        design, past = self.design, self._past
        if codes.ndim != 2 or codes.shape[1] != design.input.count or codes.dtype.kind not in "iu":
            raise InputError(f"expected rows of {design.input.count} integer codes, not {codes.dtype}{codes.shape}")
        values, steps = [arithmetic.saturate(codes.astype(np.int64, copy=False), design.input.format)], []
        sizes = [design.size(value) for value in range(len(design.layers) + 1)]
        ahead = in_turn(design.layers, [partial(_outputs_of, model) for model in self._models], values[0], sizes, past)
        for model in self._models:
            steps.append(step := model(ahead | dict(enumerate(values)), past))
            values.append(step.outputs)
            if self._counts and (layer := model.layer).lossy is not None:
                under, over = step.rounded < layer.transfer.low, step.rounded > layer.transfer.high
                self.saturated[layer.name] += int(np.count_nonzero(under & layer.lossy[0] | over & layer.lossy[1]))
        past.remember(values)
        return steps


def _outputs_of(model: LayerModel, operands: np.ndarray) -> np.ndarray:
    return model.on_operands(operands).outputs


def trace(design: Design, codes: np.ndarray) -> list[Step]:
    """Every layer's intermediate results for rows of input codes."""
    return Stream(design).trace(np.asarray(codes))


def evaluate(design: Design, codes: np.ndarray) -> np.ndarray:
    """Output codes for rows of input codes. Codes outside the input format saturate, as at the port.

    For a design with delays, the rows are one stream that starts from reset.
    """
    return Stream(design)(codes)
