"""Lowers any chain of linear operations to dense layers, by tracing tensors as affine expressions.

BatchNorm, scalers, slices, reshapes, joins and skip connections all act on the expression and cost
no hardware of their own. A layer comes into being only where a non-linear function needs its value.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..errors import InputError
from ..functions import Function
from ..grid import Grid
from ..limits import MOST_LAYERS, MOST_NEURONS, MOST_WEIGHTS, check_count, check_layer
from ..network import Dense, Network

_SPAN = 1 << 20  # column `value * _SPAN + k` of an expression is element k of that value
_COLUMNS = _SPAN << 12


class Unsupported(Exception):
    """An operation that has no hardware here; the importer adds which node it was."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """One sample's tensor, batch axis included: element `k` is `terms[k] @ values + constant.flat[k]`."""

    terms: sparse.csr_array
    constant: np.ndarray
    origin: str = ""
    """The name of the last weighted sum on the way here, which the next layer takes."""
    exact: bool = False
    """Whether that sum's weights arrived quantised."""

    __array_ufunc__ = None  # so that `array + tensor` comes here

    @property
    def shape(self) -> tuple[int, ...]:
        return self.constant.shape

    def rearrange(self, move: Callable[[np.ndarray], np.ndarray]) -> "Tensor":
        """Applies a numpy function that only moves or picks elements."""
        places = np.asarray(move(np.arange(self.constant.size).reshape(self.shape)))
        return replace(self, terms=self.terms[places.ravel()], constant=self.constant.ravel()[places])

    def _spread(self, shape: tuple[int, ...]) -> "Tensor":
        shape = np.broadcast_shapes(self.shape, shape)
        check_count(math.prod(shape), MOST_NEURONS, "values", "a tensor of the model")
        return self.rearrange(lambda places: np.broadcast_to(places, shape))

    def __add__(self, other: "Tensor | ArrayLike") -> "Tensor":
        if isinstance(other, Tensor):
            left, right = self._spread(other.shape), other._spread(self.shape)
            return Tensor(
                left.terms + right.terms,
                left.constant + right.constant,
                left.origin or right.origin,
                left.exact or right.exact,
            )
        spread = self._spread(np.shape(other))
        return replace(spread, constant=spread.constant + np.asarray(other, np.float64))

    def __mul__(self, other: "Tensor | ArrayLike") -> "Tensor":
        if isinstance(other, Tensor):
            raise Unsupported("it multiplies two computed tensors")
        spread = self._spread(np.shape(other))
        gain = np.broadcast_to(np.asarray(other, np.float64), spread.shape)
        terms = spread.terms.copy()
        terms.data *= np.repeat(gain.ravel(), np.diff(terms.indptr))
        return replace(self, terms=terms, constant=spread.constant * gain)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Tensor":
        return self * -1.0

    def __sub__(self, other: "Tensor | ArrayLike") -> "Tensor":
        return self + (-other if isinstance(other, Tensor) else -np.asarray(other, np.float64))

    def __rsub__(self, other: ArrayLike) -> "Tensor":
        return -self + other

    def __truediv__(self, other: "Tensor | ArrayLike") -> "Tensor":
        if isinstance(other, Tensor):
            raise Unsupported("it divides by a computed tensor")
        return self * (1 / np.asarray(other, np.float64))

    def __rtruediv__(self, other: ArrayLike) -> "Tensor":
        raise Unsupported("it divides by a computed tensor")


def _widen(terms: sparse.csr_array, columns: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((terms.data, columns[terms.indices], terms.indptr), (terms.shape[0], _COLUMNS))


def _narrow(terms: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Drops the unused columns, since sparse products allocate by column count."""
    columns, indices = np.unique(terms.indices, return_inverse=True)
    return sparse.csr_array((terms.data, indices, terms.indptr), (terms.shape[0], len(columns))), columns


def concatenate(parts: Sequence["Tensor | np.ndarray"], axis: int) -> Tensor:
    tensors = [
        part if isinstance(part, Tensor) else Tensor(sparse.csr_array((part.size, _COLUMNS)), part.astype(float))
        for part in parts
    ]
    starts = np.cumsum([0] + [tensor.constant.size for tensor in tensors])
    places = [start + np.arange(t.constant.size).reshape(t.shape) for start, t in zip(starts, tensors, strict=False)]
    stacked = Tensor(
        sparse.vstack([tensor.terms for tensor in tensors], format="csr"),
        np.concatenate([tensor.constant.ravel() for tensor in tensors]),
        tensors[0].origin,
        any(tensor.exact for tensor in tensors),
    )
    return stacked.rearrange(lambda _: np.concatenate(places, axis))


class Tracer:
    """Collects the layers of one network as an importer replays its operations."""

    def __init__(self, input_shapes: Sequence[tuple[int, ...]]) -> None:
        self._layers: list[Dense] = []
        sizes = [math.prod(shape) for shape in input_shapes]
        self._sizes = [sum(sizes)]
        if not 0 < sum(sizes) <= MOST_NEURONS:
            raise InputError(f"the model has {sum(sizes)} inputs; it needs from 1 to {MOST_NEURONS}")
        starts = np.cumsum([0, *sizes])
        self.inputs = [self._tensor(0, shape, start) for shape, start in zip(input_shapes, starts, strict=False)]

    @staticmethod
    def _tensor(value: int, shape: tuple[int, ...], start: int = 0) -> Tensor:
        size = int(np.prod(shape))
        terms = _widen(sparse.eye_array(size, format="csr"), value * _SPAN + start + np.arange(size))
        return Tensor(terms, np.zeros(shape))

    def matmul(self, tensor: Tensor, matrix: np.ndarray, name: str, exact: bool = False) -> Tensor:
        """`tensor @ matrix`, over the last axis."""
        if isinstance(matrix, Tensor) or matrix.ndim != 2:
            raise Unsupported("its weights are not a constant matrix")
        check_count(tensor.constant.size * matrix.shape[1], MOST_WEIGHTS, "weights", f"layer {name!r}")
        constant = tensor.constant @ matrix
        reach = len(np.unique(tensor.terms.indices))
        # Merging two linear layers is free, unless the first is a bottleneck.
        if reach * constant.size > 1.5 * (tensor.terms.nnz + matrix.size) or (
            tensor.origin and (exact or tensor.exact)
        ):
            tensor = self._layer(tensor, Function(), name)
            constant = tensor.constant @ matrix
        terms, columns = _narrow(tensor.terms)
        blocks = sparse.kron(sparse.eye_array(tensor.constant.size // len(matrix)), sparse.csr_array(matrix.T))
        return Tensor(_widen(sparse.csr_array(blocks @ terms), columns), constant, name, exact)

    def apply(self, function: Function, tensor: Tensor, name: str) -> Tensor:
        if function.kind == "linear":
            return tensor
        inner = self._whole_layer(tensor)
        # A clip after a ReLU is one clamp.
        if inner and not (inner.reduction or inner.grid) and inner.function.limits and function.limits:
            limits = tuple(float(limit) for limit in function(np.array(inner.function.limits)))
            return self._add(replace(inner, function=Function("satlin", limits)), tensor.shape)
        return self._layer(tensor, function, name)

    def quantise(self, tensor: Tensor, grid: Grid, name: str) -> Tensor:
        """Snaps `tensor` to `grid`, as part of the layer that made it if it can."""
        grid, inner = grid.flat(tensor.shape), self._whole_layer(tensor)
        if (grid.scale <= 0).any():
            raise Unsupported("its scale is not positive")
        if inner is None or inner.grid or inner.function.levels:
            inner = self._dense(tensor, Function(), name)
        return self._add(replace(inner, grid=grid), tensor.shape)

    def leaky(self, tensor: Tensor, slopes: np.ndarray, name: str) -> Tensor:
        """A leaky ReLU whose slope may differ between elements."""
        if not np.ptp(slopes):
            return self.apply(Function("leaky_relu", (float(np.ravel(slopes)[0]),)), tensor, name)
        relu = Function("relu")
        return self.apply(relu, tensor, name) - self.apply(relu, -tensor, name) * slopes

    def sums_to_one(self, tensor: Tensor) -> bool:
        """Whether `tensor` is a softmax, or the sigmoids of a sum and of its negative."""
        layer = self._whole_layer(tensor)
        if layer is None or layer.reduction:
            return layer is not None
        opposite = not (layer.weights.sum(axis=0).any() or layer.bias.sum())
        return layer.function.kind == "sigmoid" and layer.size == 2 and opposite

    def softmax(self, tensor: Tensor, name: str) -> Tensor:
        return self._layer(tensor, Function(), name, "softmax")

    def _add(self, layer: Dense, shape: tuple[int, ...]) -> Tensor:
        self._layers.append(layer)
        self._sizes.append(layer.size)
        # Some of these are forerunners of others, and `finish` drops them.
        check_count(len(self._layers), 4 * MOST_LAYERS, "steps", "the model")
        check_count(sum(k.weights.size for k in self._layers), 4 * MOST_WEIGHTS, "weights in its steps", "the model")
        return self._tensor(len(self._layers), shape)

    def _layer(self, tensor: Tensor, function: Function, name: str, reduction: str | None = None) -> Tensor:
        return self._add(self._dense(tensor, function, name, reduction), tensor.shape)

    def _dense(self, tensor: Tensor, function: Function, name: str, reduction: str | None = None) -> Dense:
        name = tensor.origin or name
        terms = tensor.terms.tocoo()
        sources, source_of = np.unique(terms.col // _SPAN, return_inverse=True)
        sources = sources if len(sources) else np.zeros(1, int)
        if any(source and self._layers[source - 1].reduction for source in sources):
            raise InputError(f"layer {name!r} reads a softmax, which is supported only as an output")
        starts = np.cumsum([0] + [self._sizes[source] for source in sources])
        check_layer(terms.shape[0], int(starts[-1]), name)
        weights = np.zeros((terms.shape[0], starts[-1]))
        weights[terms.row, starts[source_of] + terms.col % _SPAN] = terms.data
        return Dense(
            name, tuple(map(int, sources)), weights, tensor.constant.ravel(), function, reduction, tensor.exact
        )

    def _whole_layer(self, tensor: Tensor) -> Dense | None:
        """The layer whose output `tensor` is, unchanged."""
        value = int(tensor.terms.indices[0] // _SPAN) if tensor.terms.nnz else 0
        if not value or tensor.constant.size != self._sizes[value] or tensor.constant.any():
            return None
        same = (tensor.terms != self._tensor(value, tensor.shape).terms).nnz == 0
        return self._layers[value - 1] if same else None

    def _heads(self, tensor: Tensor) -> list[tuple[Dense, np.ndarray, np.ndarray]]:
        """Output layers, with their gains and shifts. Each is a copy, so no other layer reads it."""
        tensor = tensor.rearrange(np.ravel)
        # An element that only rescales one neuron needs no further layer. The rest get value 0.
        first = np.append(tensor.terms.indices, 0)[tensor.terms.indptr[:-1]]
        values = np.where(np.diff(tensor.terms.indptr) == 1, first // _SPAN, 0)
        heads = []
        for run in np.split(np.arange(len(values)), np.flatnonzero(np.diff(values)) + 1):
            part = replace(tensor, terms=tensor.terms[run], constant=tensor.constant[run])
            if not values[run[0]]:
                heads.append((self._dense(part, Function(), "output"), np.ones(len(run)), np.zeros(len(run))))
                continue
            layer, picks = self._layers[values[run[0]] - 1], part.terms.indices % _SPAN
            gain, shift = part.terms.data, part.constant
            layer = replace(
                layer, weights=layer.weights[picks], bias=layer.bias[picks], grid=layer.grid and layer.grid.pick(picks)
            )
            if layer.reduction and sorted(picks) != list(range(self._sizes[values[run[0]]])):
                raise InputError(f"the model outputs only part of softmax {layer.name!r}; output all of it")
            pair = (picks[0] == picks[-1], list(gain), list(shift)) == (True, [-1, 1], [1, 0])
            if pair and not layer.grid and layer.function.kind == "sigmoid":  # (1 - p, p) is the softmax of (0, sum)
                layer = Dense(layer.name, layer.sources, layer.weights * [[0], [1]], layer.bias * [0, 1])
                layer, gain, shift = replace(layer, reduction="softmax"), np.ones(2), np.zeros(2)
            heads.append((layer, gain, shift))
        return heads

    def finish(self, outputs: Sequence[Tensor], classes: Sequence[object] = ()) -> Network:
        heads, gains, shifts = zip(*(head for output in outputs for head in self._heads(output)), strict=True)
        needed = {source for head in heads for source in head.sources}
        for value in range(len(self._layers), 0, -1):
            if value in needed:
                needed.update(self._layers[value - 1].sources)
        kept = sorted(needed | {0})
        layers: list[Dense] = []
        for layer in [*(self._layers[value - 1] for value in kept[1:]), *heads]:
            name = layer.name if all(layer.name != o.name for o in layers) else f"{layer.name}#{len(layers) + 1}"
            layers.append(replace(layer, name=name, sources=tuple(kept.index(s) for s in layer.sources)))
        network = Network(
            self._sizes[0],
            tuple(layers),
            tuple(range(len(kept), len(layers) + 1)),
            np.concatenate(gains),
            np.concatenate(shifts),
            tuple(str(name) for name in classes),
        )
        return _with_input_grid(network)


def _with_input_grid(network: Network) -> Network:
    """A first layer that only scales and snaps each input is done when the inputs are coded."""
    first, *rest = network.layers
    gain = first.weights.diagonal()
    plain = first.function.kind == "linear" and first.weights.shape == (network.input_count,) * 2 and (gain > 0).all()
    if not (first.grid and plain and np.count_nonzero(first.weights) == len(gain)) or first.reduction:
        return network
    if 1 in network.heads or any(0 in layer.sources for layer in rest):
        return network
    grid = replace(first.grid, scale=first.grid.scale / gain, offset=(first.grid.offset - first.bias) / gain)
    if grid.rounding != "half-even":
        return network
    layers = []
    for layer in rest:
        weights, bias = layer.weights.copy(), layer.bias
        if layer.sources[0] == 1:
            bias = bias + weights[:, : len(gain)] @ first.bias
            weights[:, : len(gain)] *= gain
        layers.append(replace(layer, weights=weights, bias=bias, sources=tuple(source - 1 for source in layer.sources)))
    return replace(network, layers=tuple(layers), heads=tuple(head - 1 for head in network.heads), input_grid=grid)
