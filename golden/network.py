"""The float network. Values are numbered as in a design: 0 is the input, `k + 1` layer `k`'s output."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .delays import Past, gather, in_turn
from .errors import InputError
from .functions import Function, softmax
from .grid import Grid
from .limits import MOST_LAYERS, MOST_WEIGHTS, check_count, check_layer

OUTPUTS = ("values", "scores", "class")
_VALUES_PER_BLOCK = 1 << 19


@dataclass(frozen=True, eq=False)
class Dense:
    """`reduction(function(weights @ x + bias))`, where `x` joins the `sources` end to end.

    `weights` has one row per neuron. `reduction` is None, "softmax" or "winner". A layer that
    arrives quantised has `exact` weights, which must be kept, or a `grid` that its outputs snap to.
    """

    name: str
    sources: tuple[int, ...]
    weights: np.ndarray
    bias: np.ndarray
    function: Function = field(default_factory=Function)
    reduction: str | None = None
    exact: bool = False
    grid: Grid | None = None
    lags: tuple[int, ...] = ()
    """If given, how many samples late each source is read: any number for the input, and up to 1 for a layer."""

    def __post_init__(self) -> None:
        if not self.weights.size:
            raise InputError(f"layer {self.name!r} has no weights")
        check_layer(len(self.weights), self.weights.shape[1], self.name)
        if not (np.isfinite(self.weights).all() and np.isfinite(self.bias).all()):
            raise InputError(f"layer {self.name!r} has NaN or infinite weights; train or export it again")

    @property
    def size(self) -> int:
        return 1 if self.reduction == "winner" else len(self.weights)

    def sums(self, values: Any, past: Past | None = None) -> np.ndarray:
        return gather(self, values, past=past) @ self.weights.T + self.bias

    def __call__(self, operands: np.ndarray) -> np.ndarray:
        return self.outputs(operands @ self.weights.T + self.bias)

    def outputs(self, sums: np.ndarray) -> np.ndarray:
        activated = self.function(sums)
        if self.reduction == "winner":
            return activated.argmax(axis=1, keepdims=True).astype(np.float64)
        activated = softmax(activated) if self.reduction == "softmax" else activated
        return self.grid(activated) if self.grid else activated


@dataclass(frozen=True, eq=False)
class Network:
    """Layers in order of evaluation. The output is the `heads` end to end, times `gain` plus `shift`.

    No layer reads a head. `classes` names the classes of a classifier, and `inputs` its input columns,
    where the model knows them.
    """

    input_count: int
    layers: tuple[Dense, ...]
    heads: tuple[int, ...]
    gain: np.ndarray
    shift: np.ndarray
    classes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    input_grid: Grid | None = None

    def __post_init__(self) -> None:
        check_count(len(self.layers), MOST_LAYERS, "layers", "the model")
        check_count(sum(layer.weights.size for layer in self.layers), MOST_WEIGHTS, "weights", "the model")
        if not (np.isfinite(self.gain).all() and np.isfinite(self.shift).all()):
            raise InputError("the model's output scaling has NaN or infinite values; train or export it again")

    @property
    def has_memory(self) -> bool:
        """Whether an output depends on earlier rows."""
        return any(any(layer.lags) for layer in self.layers)

    @property
    def arrives_quantised(self) -> bool:
        return self.input_grid is not None or any(layer.exact or layer.grid for layer in self.layers)

    def size(self, value: int) -> int:
        return self.layers[value - 1].size if value else self.input_count

    @property
    def output_count(self) -> int:
        return len(self.gain)

    @property
    def picks_winner(self) -> bool:
        return self.layers[self.heads[0] - 1].reduction == "winner"

    def trace(self, rows: np.ndarray, past: Past | None = None) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Every value, and every layer's sums, for rows of inputs. `past` carries a stream from call to call."""
        values, sums, past = [np.asarray(rows, np.float64)], [], past or Past()
        if values[0].ndim != 2 or values[0].shape[1] != self.input_count:
            raise InputError(f"expected rows of {self.input_count} inputs, not shape {values[0].shape}")
        if self.input_grid:
            values[0] = self.input_grid(values[0])
        ahead = in_turn(self.layers, self.layers, values[0], [self.size(v) for v in range(len(self.layers) + 1)], past)
        for layer in self.layers:
            sums.append(layer.sums(ahead | dict(enumerate(values)), past))
            values.append(layer.outputs(sums[-1]))
        past.remember(values)
        return values, sums

    def __call__(self, rows: ArrayLike, past: Past | None = None) -> np.ndarray:
        rows, past, outputs = np.atleast_1d(rows), past or Past(self.layers), []
        block = max(_VALUES_PER_BLOCK // max(sum(layer.weights.shape) for layer in self.layers), 256)
        for start in range(0, max(len(rows), 1), block):
            values, _ = self.trace(rows[start : start + block], past)
            outputs.append(np.hstack([values[head] for head in self.heads]) * self.gain + self.shift)
        return np.vstack(outputs)

    def with_output(self, output: str) -> "Network":
        """The same network giving its own `values`, the `scores` before a softmax, or the `class`."""
        if output not in OUTPUTS:
            raise InputError(f"unknown output {output!r}; choose from {', '.join(OUTPUTS)}")
        if output == "values" or (output == "class" and self.picks_winner):
            return self
        if output == "class":
            return self._with_winner()
        reduced = np.concatenate([[bool(self.layers[h - 1].reduction)] * self.size(h) for h in self.heads])
        layers = tuple(
            replace(layer, reduction=None, grid=None) if index in self.heads and layer.reduction else layer
            for index, layer in enumerate(self.layers, 1)
        )
        if self.picks_winner:
            count = layers[-1].size
            return replace(self, layers=layers, gain=np.ones(count), shift=np.zeros(count))
        return replace(
            self, layers=layers, gain=np.where(reduced, 1, self.gain), shift=np.where(reduced, 0, self.shift)
        )

    def _with_winner(self) -> "Network":
        if len(self.heads) > 1:
            raise InputError("--output class needs a model with one output head; use values or scores")
        *layers, last = self.layers
        if last.size == 1:
            if last.function.kind not in ("sigmoid", "tanh", "linear", "step", "sign"):
                raise InputError(f"a single {last.function.kind} output has no classes; use --output values")
            # One output stands for two classes, parted where its sum is zero.
            weights = np.vstack([0 * last.weights, last.weights])
            last = replace(last, weights=weights, bias=np.append(0, last.bias), function=Function(), grid=None)
        elif (
            (last.reduction or not last.grid)
            and last.function.keeps_order
            and np.ptp(self.gain) == np.ptp(self.shift) == 0 < self.gain[0]
        ):
            last = replace(last, function=Function(), grid=None)
        else:
            layers.append(last)
            last = Dense("class", (len(layers),), np.diag(self.gain), self.shift)
        layers.append(replace(last, reduction="winner"))
        return replace(self, layers=tuple(layers), heads=(len(layers),), gain=np.ones(1), shift=np.zeros(1))

    @classmethod
    def from_arrays(
        cls,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike] | None = None,
        activations: Sequence[Function | str] | None = None,
    ) -> "Network":
        """A chain of layers `activation(x @ weights + bias)`, so each matrix is inputs by neurons.

        The default is ReLU between layers and a linear output. The last activation may be "softmax".
        """
        if not len(weights):
            raise InputError("a network needs at least one weight matrix")
        biases = [0.0] * len(weights) if biases is None else biases
        activations = activations or ["relu"] * (len(weights) - 1) + ["linear"]
        if not len(weights) == len(biases) == len(activations):
            raise InputError("give one bias vector and one activation for each weight matrix")
        layers: list[Dense] = []
        for index, (given, bias, activation) in enumerate(zip(weights, biases, activations, strict=True)):
            matrix = np.atleast_2d(np.asarray(given, np.float64).T)
            name = f"layer{index + 1}"
            if matrix.ndim != 2 or (layers and matrix.shape[1] != layers[-1].size):
                raise InputError(f"{name}: weights of shape {matrix.T.shape} are not inputs by neurons")
            if np.size(bias) not in (1, len(matrix)):
                raise InputError(f"{name}: {np.size(bias)} biases for {len(matrix)} neurons")
            reduction = "softmax" if activation == "softmax" and index == len(weights) - 1 else None
            function = Function() if reduction else Function.of(activation)
            layers.append(Dense(name, (index,), matrix, np.zeros(len(matrix)) + np.ravel(bias), function, reduction))
        count = layers[-1].size
        return cls(layers[0].weights.shape[1], tuple(layers), (len(layers),), np.ones(count), np.zeros(count))
