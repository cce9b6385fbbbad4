"""ONNX operators, from opset 6 on. Each takes constants (arrays) or traced tensors."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from onnx import helper

from ..functions import Function
from .tracer import Tensor, Tracer, Unsupported, concatenate


class Exact(np.ndarray):
    """Weights that arrived quantised. The mark survives transposing and reshaping."""


@dataclass(frozen=True)
class Label:
    """The class picked from `scores`."""

    scores: Tensor


@dataclass(frozen=True)
class Node:
    name: str
    attributes: dict[str, Any]
    output_count: int
    opset: int
    batch: int
    tracer: Tracer
    classes: list[object]

    def get(self, name: str, default: Any = None, given: Any = None) -> Any:
        """A setting that is an attribute in old opsets and an input in new ones."""
        return self.attributes.get(name, default) if given is None else constant(given).tolist()

    def apply(self, x: Any, kind: str, *parameters: float) -> Any:
        function = Function(kind, tuple(map(float, parameters)))
        return self.tracer.apply(function, x, self.name) if isinstance(x, Tensor) else function(x)


def constant(value: Any) -> np.ndarray:
    if isinstance(value, Tensor | Label):
        raise Unsupported("it needs a constant where the model has a computed tensor")
    return np.asarray(value)


def _move(x: Any, move: Callable[[np.ndarray], np.ndarray]) -> Any:
    if isinstance(x, Label):
        return x
    return x.rearrange(move) if isinstance(x, Tensor) else move(x)


def _binary(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def run(node: Node, a: Any, b: Any) -> Any:
        if "axis" in node.attributes:  # before opset 7, broadcasting names the axis where b starts
            spare = len(a.shape) - len(b.shape) - node.get("axis")
            b = _move(b, lambda x: x.reshape(x.shape + (1,) * spare))
        return combine(a, b)

    return run


def _divide(a: Any, b: Any) -> Any:
    whole = not isinstance(a, Tensor) and np.asarray(a).dtype.kind == "i"
    return a // b if whole else a / b


def _matmul(node: Node, a: Any, b: Any) -> Any:
    if isinstance(a, Tensor):
        if len(b.shape) == 1:
            return _matmul(node, a, constant(b)[:, None]).rearrange(lambda x: x[..., 0])
        return node.tracer.matmul(a, constant(b).reshape(b.shape[-2:]), node.name, isinstance(b, Exact))
    if not isinstance(b, Tensor):
        return a @ b
    flip = (lambda x: x.swapaxes(-1, -2)) if len(b.shape) > 1 else (lambda x: x)
    return _matmul(node, b.rearrange(flip), a.T).rearrange(flip)


def _gemm(node: Node, a: Any, b: Any, c: Any = None) -> Any:
    if len(a.shape) > 2:  # early exporters relied on Gemm to flatten
        a = _move(a, lambda x: x.reshape(len(x), -1))
    a, b = (_move(x, np.transpose) if node.get(flag) else x for x, flag in ((a, "transA"), (b, "transB")))
    product = _matmul(node, a, b) * node.get("alpha", 1.0)
    return product if c is None else product + c * node.get("beta", 1.0)


def _conv(node: Node, x: Tensor, kernel: Any, bias: Any = None) -> Tensor:
    exact, kernel = isinstance(kernel, Exact), constant(kernel)
    padded = any(node.get("pads", ())) or node.get("auto_pad", "").startswith("SAME")
    covers = kernel.shape[1:] == x.shape[1:] and (not padded or max(kernel.shape[2:]) == 1)
    if not covers or any(node.get("pads", ())):
        raise Unsupported("a kernel must cover its whole input; real convolutions have no hardware yet")
    sums = node.tracer.matmul(
        x.rearrange(lambda t: t.reshape(1, -1)), kernel.reshape(len(kernel), -1).T, node.name, exact
    )
    sums = sums if bias is None else sums + bias
    return sums.rearrange(lambda t: t.reshape(t.shape + (1,) * (kernel.ndim - 2)))


def _batch_norm(node: Node, x: Tensor, *statistics: Any) -> Tensor:
    if node.get("training_mode"):
        raise Unsupported("it is in training mode; export the model for inference")
    spare = (1,) * (len(x.shape) - 2)
    gain, centre, mean, variance = (constant(s).astype(np.float64).reshape(-1, *spare) for s in statistics)
    return (x - mean) * (gain / np.sqrt(variance + node.get("epsilon", 1e-5))) + centre


def _reshape(node: Node, x: Any, shape: Any) -> Any:
    if isinstance(x, Label):
        return x
    sizes = [x.shape[i] if n == 0 and not node.get("allowzero") else n for i, n in enumerate(node.get("", given=shape))]
    if isinstance(x, Tensor) and sizes and sizes[0] == node.batch:
        sizes[0] = 1
    return _move(x, lambda t: t.reshape(sizes))


def _slice(node: Node, x: Any, starts: Any = None, ends: Any = None, axes: Any = None, steps: Any = None) -> Any:
    starts, ends = node.get("starts", given=starts), node.get("ends", given=ends)
    index = [slice(None)] * len(x.shape)
    axes, steps = node.get("axes", range(len(starts)), axes), node.get("steps", [1] * len(starts), steps)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(start, end, step)
    return _move(x, lambda t: t[tuple(index)])


def _split(node: Node, x: Any, sizes: Any = None) -> list[Any]:
    axis = node.get("axis", 0)
    count = node.output_count
    sizes = node.get("split", given=sizes) or [math.ceil(x.shape[axis] / count)] * count
    parts = np.split(np.arange(x.shape[axis]), np.cumsum(sizes)[:-1])
    return [_move(x, operator.methodcaller("take", part, axis)) for part in parts]


def _squeeze(node: Node, x: Any, axes: Any = None) -> Any:
    axes = node.get("axes", given=axes)
    return _move(x, lambda t: t.squeeze(None if axes is None else tuple(axes)))


def _concat(node: Node, *parts: Any) -> Any:
    join = concatenate if any(isinstance(part, Tensor) for part in parts) else np.concatenate
    return join(parts, node.get("axis", 1))


def _cast(node: Node, x: Any) -> Any:
    dtype = helper.tensor_dtype_to_np_dtype(node.get("to"))
    if isinstance(x, Tensor) and dtype.kind != "f":
        raise Unsupported(f"it casts computed values to {dtype}")
    return x if isinstance(x, Tensor | Label) else x.astype(dtype)


def _clip(node: Node, x: Any, low: Any = None, high: Any = None) -> Any:
    limits = np.array([np.ravel(node.get("min", -math.inf, low))[0], np.ravel(node.get("max", math.inf, high))[0]])
    # Exporters write the largest float32 for "no limit".
    return node.apply(x, "satlin", *np.where(np.abs(limits) > 1e38, [-math.inf, math.inf], limits))


def _limit(upper: bool) -> Callable[..., Any]:
    def run(node: Node, a: Any, b: Any) -> Any:
        x, limit = (a, b) if isinstance(a, Tensor) else (b, a)
        return _clip(node, x, *((None, _single(limit)) if upper else (_single(limit), None)))

    return run


def _single(values: Any) -> float:
    if np.ptp(constant(values)):
        raise Unsupported("it has a different constant for each element")
    return float(np.ravel(values)[0])


def _prelu(node: Node, x: Tensor, slope: Any) -> Tensor:
    return node.tracer.leaky(x, constant(slope), node.name)


def _require_whole_sample(x: Tensor, span: int) -> None:
    if span != x.constant.size:
        raise Unsupported("it does not run over all the values of a sample")


def _softmax(node: Node, x: Tensor) -> Tensor:
    axis = node.get("axis", -1 if node.opset >= 13 else 1)
    _require_whole_sample(x, x.shape[axis] if node.opset >= 13 else math.prod(x.shape[axis:]))
    return node.tracer.softmax(x, node.name)


def _argmax(node: Node, x: Tensor) -> Label:
    _require_whole_sample(x, x.shape[node.get("axis", 0)])
    if node.get("select_last_index"):
        raise Unsupported("it picks the last index on a tie, and the hardware picks the first")
    return Label(x)


def _pick(node: Node, x: Any, indices: Any, axis: int) -> Any:
    if isinstance(indices, Label):
        node.classes[:] = constant(x).ravel().tolist()
        return indices
    return _move(x, lambda t: t.take(constant(indices), axis))


def _note_classes(node: Node, x: Any) -> Any:
    for name in ("classlabels_strings", "classlabels_int64s", "classlabels_ints"):
        node.classes[:] = node.get(name, node.classes)
    return x


def _linear_model(node: Node, x: Tensor) -> Tensor:
    weights = np.reshape(node.get("coefficients"), (-1, x.shape[-1]))
    sums = node.tracer.matmul(x, weights.T, node.name) + node.get("intercepts", 0.0)
    transform = node.get("post_transform", "NONE")
    if transform == "SOFTMAX":
        return node.tracer.softmax(sums, node.name)
    if transform not in ("NONE", "LOGISTIC"):
        raise Unsupported(f"it ends in {transform}")
    return sums if transform == "NONE" else node.apply(sums, "sigmoid")


def _linear_classifier(node: Node, x: Tensor) -> list[Any]:
    scores = _note_classes(node, _linear_model(node, x))
    return [Label(scores), scores]


def _normalizer(node: Node, x: Tensor) -> Tensor:
    if node.get("norm") != "L1" or not node.tracer.sums_to_one(x):
        raise Unsupported("it normalises values that are not already probabilities")
    return x


def _activation(kind: str, **defaults: float) -> Callable[..., Any]:
    return lambda node, x: node.apply(x, kind, *(node.get(name, value) for name, value in defaults.items()))


OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": _binary(operator.add),
    "Sub": _binary(operator.sub),
    "Mul": _binary(operator.mul),
    "Div": _binary(_divide),
    "Neg": lambda node, x: -x,
    "Sum": lambda node, *parts: reduce(operator.add, parts),
    "Mean": lambda node, *parts: reduce(operator.add, parts) / len(parts),
    "Pow": lambda node, a, b: constant(a) ** constant(b),
    "Sqrt": lambda node, x: np.sqrt(constant(x)),
    "Reciprocal": lambda node, x: 1 / x,
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Conv": _conv,
    "BatchNormalization": _batch_norm,
    "Scaler": lambda node, x: (x - node.get("offset", 0.0)) * node.get("scale", 1.0),
    "LinearRegressor": _linear_model,
    "LinearClassifier": _linear_classifier,
    "Normalizer": _normalizer,
    "Constant": lambda node: np.asarray(next(iter(node.attributes.values()))),
    "Shape": lambda node, x: np.array(x.shape, np.int64)[node.get("start", 0) : node.get("end")],
    "Identity": lambda node, x: x,
    "Dropout": lambda node, x, *settings: x,
    "Cast": _cast,
    "CastLike": lambda node, x, like: x,
    "Reshape": _reshape,
    "Flatten": lambda node, x: _move(x, lambda t: t.reshape(math.prod(t.shape[: node.get("axis", 1)]), -1)),
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node, x, axes=None: _move(x, lambda t: np.expand_dims(t, node.get("axes", given=axes))),
    "Transpose": lambda node, x: _move(x, lambda t: t.transpose(node.get("perm"))),
    "Slice": _slice,
    "Split": _split,
    "Concat": _concat,
    "Gather": lambda node, x, indices: _pick(node, x, indices, node.get("axis", 0)),
    "ArrayFeatureExtractor": lambda node, x, indices: _pick(node, x, indices, -1),
    "ZipMap": _note_classes,
    "ArgMax": _argmax,
    "Softmax": _softmax,
    "Clip": _clip,
    "Max": _limit(upper=False),
    "Min": _limit(upper=True),
    "PRelu": _prelu,
    "Relu": _activation("relu"),
    "LeakyRelu": _activation("leaky_relu", alpha=0.01),
    "Abs": lambda node, x: node.apply(x, "leaky_relu", -1),
    "Sigmoid": _activation("sigmoid"),
    "Tanh": _activation("tanh"),
    "Sign": _activation("ternary"),
    "Elu": _activation("elu", alpha=1.0),
    "Selu": _activation("elu", alpha=1.6732632423543772, gamma=1.0507009873554805),
    "Softplus": _activation("softplus"),
    "Softsign": _activation("softsign"),
    "Gelu": lambda node, x: node.apply(x, "gelu_tanh" if node.get("approximate") == "tanh" else "gelu"),
    "HardSigmoid": lambda node, x: node.apply(x * node.get("alpha", 0.2) + node.get("beta", 0.5), "satlin"),
}
