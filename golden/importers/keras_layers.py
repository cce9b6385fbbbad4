"""What each Keras layer computes at inference time."""

import math
import operator
from functools import reduce
from typing import Any

import numpy as np

from ..functions import Function
from .keras_files import Config
from .qkeras import is_quantiser, quantise_array, quantise_tensor
from .tracer import Tensor, Tracer, Unsupported, concatenate

_PASS_THROUGH = {
    *("InputLayer", "Identity", "ActivityRegularization"),
    *("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "SpatialDropout1D"),
}
_FUNCTIONS = {
    **{kind: Function(kind) for kind in ("linear", "relu", "sigmoid", "tanh", "elu", "gelu", "silu")},
    **{kind: Function(kind) for kind in ("softplus", "softsign")},
    "swish": Function("silu"),
    "relu6": Function("satlin", (0.0, 6.0)),
    "hard_tanh": Function("satlin", (-1.0, 1.0)),
    "leaky_relu": Function("leaky_relu", (0.2,)),
    "selu": Function("elu", (1.6732632423543772, 1.0507009873554805)),
}


def call_layer(tracer: Tracer, layer: Config, inputs: list[Tensor]) -> Tensor:
    config, weights, x = layer["config"], layer.get("weights", []), inputs[0]
    name = config["name"]
    match layer["class_name"]:
        case kind if kind in _PASS_THROUGH:
            return x
        case "Dense" | "QDense":
            if config.get("quantization_config") or len(weights) > 2:
                raise Unsupported("its weights are quantised; export the float model")
            kernel = config.get("kernel_quantizer")
            sums = tracer.matmul(x, quantise_array(weights[0], kernel), name, exact=kernel is not None)
            if config.get("use_bias", True):
                sums += quantise_array(weights[1], config.get("bias_quantizer"))
            return _activate(tracer, sums, config)
        case "Activation" | "QActivation":
            return _activate(tracer, x, config)
        case "Softmax":
            return _softmax(tracer, x, config.get("axis", -1), name)
        case "ReLU":
            return _relu(tracer, x, config)
        case "LeakyReLU":
            return tracer.leaky(x, np.array(config.get("negative_slope", config.get("alpha", 0.3))), name)
        case "PReLU":
            return tracer.leaky(x, weights[0], name)
        case "ELU":
            return tracer.apply(Function("elu", (config.get("alpha", 1.0),)), x, name)
        case "BatchNormalization":
            return _batch_norm(x, config, weights)
        case "Normalization":
            mean, variance = (
                weights[:2] if config.get("mean") is None else map(_array, (config["mean"], config["variance"]))
            )
            deviation = np.maximum(np.sqrt(variance), 1e-7)
            mean, deviation = (_along(x, config.get("axis", -1), values) for values in (mean, deviation))
            return x * deviation + mean if config.get("invert") else (x - mean) / deviation
        case "Rescaling":
            return x * _array(config["scale"]) + _array(config.get("offset", 0.0))
        case "Flatten":
            order = (0, *range(2, len(x.shape)), 1) if config.get("data_format") == "channels_first" else None
            return x.rearrange(lambda t: (t if order is None else t.transpose(order)).reshape(1, -1))
        case "Reshape":
            return x.rearrange(lambda t: t.reshape(1, *config["target_shape"]))
        case "Permute":
            return x.rearrange(lambda t: t.transpose(0, *config["dims"]))
        case "Concatenate":
            return concatenate(inputs, config.get("axis", -1))
        case "Add" | "Average" | "Subtract" if len(inputs) < 2:
            raise Unsupported("one of its operands is a bare constant; use a Rescaling layer")
        case "Add":
            return reduce(operator.add, inputs)
        case "Average":
            return reduce(operator.add, inputs) / len(inputs)
        case "Subtract":
            return inputs[0] - inputs[1]
    raise Unsupported("neuroloom builds dense layers and element-wise activations")


def _array(value: Any) -> np.ndarray:
    return np.asarray(value["config"]["value"] if isinstance(value, dict) else value, np.float64)


def _along(x: Tensor, axes: int | list[int] | None, values: np.ndarray) -> np.ndarray:
    """Shapes per-feature `values` so that they broadcast along `axes` of `x`."""
    if values.size == 1 or axes is None:
        return values.reshape(())
    kept = np.mod(axes, len(x.shape))
    return values.reshape([size if axis in np.ravel(kept) else 1 for axis, size in enumerate(x.shape)])


def _batch_norm(x: Tensor, config: Config, weights: list[np.ndarray]) -> Tensor:
    arrays = [_along(x, config.get("axis", -1), array) for array in weights]
    gain = arrays.pop(0) if config.get("scale", True) else 1.0
    centre = arrays.pop(0) if config.get("center", True) else 0.0
    return (x - arrays[0]) * (gain / np.sqrt(arrays[1] + config.get("epsilon", 1e-3))) + centre


def _relu(tracer: Tracer, x: Tensor, config: Config) -> Tensor:
    if config.get("threshold"):
        raise Unsupported("it has a threshold other than 0")
    slope, top = config.get("negative_slope"), config.get("max_value")
    if slope:
        x = tracer.leaky(x, np.array(slope), config["name"])
        if top is None:
            return x
    limits = (-math.inf if slope else 0.0, math.inf if top is None else float(top))
    return tracer.apply(Function("satlin", limits), x, config["name"])


def _softmax(tracer: Tracer, x: Tensor, axis: int | list[int], name: str) -> Tensor:
    if math.prod(x.shape[k] for k in np.ravel(axis)) != x.constant.size:
        raise Unsupported("its softmax does not run over all the values of a sample")
    return tracer.softmax(x, name)


def _activate(tracer: Tracer, x: Tensor, config: Config) -> Tensor:
    activation = config.get("activation") or "linear"
    if is_quantiser(activation):
        return quantise_tensor(tracer, x, activation, config["name"])
    if isinstance(activation, dict):
        if isinstance(activation["config"], dict):  # a layer given as the activation
            return call_layer(tracer, activation | {"config": {"name": ""} | activation["config"]}, [x])
        if not activation.get("module", "").startswith("keras"):
            raise Unsupported(f"its activation {activation['config']!r} is not one of Keras's own")
        activation = activation["config"]
    if activation == "softmax":
        return _softmax(tracer, x, -1, config["name"])
    if activation not in _FUNCTIONS:
        raise Unsupported(f"its activation {activation!r} has no hardware")
    return tracer.apply(_FUNCTIONS[activation], x, config["name"])
