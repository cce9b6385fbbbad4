"""The quantisers of QONNX, and of ONNX's QuantizeLinear and DequantizeLinear pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..formats import Format, Rounding
from ..grid import Grid
from .onnx_operators import Exact, Node, constant
from .tracer import Tensor, Unsupported

QONNX_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
_ROUNDINGS = {"ROUND": Rounding.HALF_EVEN, "HALF_EVEN": Rounding.HALF_EVEN, "FLOOR": Rounding.FLOOR}
_INTEGERS = {"int4": Format(4), "uint4": Format(4, False), "int8": Format(8), "uint8": Format(8, False)}
_INTEGERS |= {"int16": Format(16), "uint16": Format(16, False)}


@dataclass(frozen=True)
class Pending:
    """The result of a QuantizeLinear, until its DequantizeLinear. A Clip between them narrows `grid`."""

    tensor: Tensor
    grid: Grid


def _snap(node: Node, x: Any, grid: Grid) -> Any:
    if isinstance(x, Tensor):
        return node.tracer.quantise(x, grid, node.name)
    # Exporters divide in single precision, which can decide a tie.
    codes = Grid.of(1, 0, grid.low, grid.high, grid.rounding).codes(
        x / grid.scale.astype(x.dtype) - grid.offset / grid.scale
    )
    return (codes * grid.scale + grid.offset).view(Exact)


def _bipolar(node: Node, x: Any, scale: Any) -> Any:
    signs = node.apply(x, "sign") * constant(scale).astype(np.float64)
    return signs if isinstance(signs, Tensor) else signs.view(Exact)


def _quant(node: Node, x: Any, scale: Any, zero: Any, bits: Any) -> Any:
    fmt, narrow = Format(int(constant(bits).item()), bool(node.get("signed", 1))), node.get("narrow", 0)
    if fmt == Format(1):
        return _bipolar(node, x, scale)
    if (mode := node.get("rounding_mode", "ROUND").upper()) not in _ROUNDINGS:
        raise Unsupported(f"it rounds by {mode}; export it with ROUND or FLOOR")
    low, high = fmt.low + narrow * fmt.signed, fmt.high - narrow * (not fmt.signed)
    return _snap(node, x, Grid.of(constant(scale), constant(zero), low, high, _ROUNDINGS[mode]))


def _linear_grid(node: Node, rank: int, scale: Any, zero: Any, fmt: Format) -> Grid:
    if node.get("block_size"):
        raise Unsupported("it quantises in blocks")
    shape = [1] * rank
    if np.size(scale) > 1:
        shape[node.get("axis", 1)] = -1
    zero = np.zeros(np.shape(scale)) if zero is None else constant(zero).astype(np.float64)
    return Grid.of(constant(scale).reshape(shape), zero.reshape(shape), fmt.low, fmt.high)


def _quantize_linear(node: Node, x: Any, scale: Any, zero: Any = None) -> Any:
    kind = "uint8" if zero is None else zero.dtype.name
    if kind not in _INTEGERS or (zero is None and node.get("output_dtype")):
        raise Unsupported("it does not quantise to an integer type given by its zero point")
    grid = _linear_grid(node, len(x.shape), scale, zero, _INTEGERS[kind])
    return Pending(x, grid) if isinstance(x, Tensor) else grid.codes(x)


def _dequantize_linear(node: Node, x: Any, scale: Any, zero: Any = None) -> Any:
    if isinstance(x, Tensor):
        raise Unsupported("its input is not the result of a QuantizeLinear")
    grid = _linear_grid(node, len(x.tensor.shape if isinstance(x, Pending) else x.shape), scale, zero, Format(1))
    if not isinstance(x, Pending):
        return np.asarray(x.astype(np.float64) * grid.scale + grid.offset).view(Exact)
    gain = grid.scale / x.grid.scale
    return _snap(node, x.tensor, x.grid) * gain + (grid.offset - x.grid.offset * gain)


def clip_pending(node: Node, x: Pending, low: Any, high: Any) -> Pending:
    return Pending(x.tensor, Grid(x.grid.scale, x.grid.offset, max(int(low), x.grid.low), min(int(high), x.grid.high)))


QUANTISERS: dict[str, Callable[..., Any]] = {
    "Quant": _quant,
    "IntQuant": _quant,
    "BipolarQuant": _bipolar,
    "QuantizeLinear": _quantize_linear,
    "DequantizeLinear": _dequantize_linear,
}
