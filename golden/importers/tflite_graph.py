"""Replays a float or integer TensorFlow Lite model through the tracer."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from ..errors import InputError
from ..functions import Function
from ..grid import Grid
from ..network import Network
from .tracer import Tensor, Tracer, Unsupported, concatenate

_TYPES = {
    getattr(tflite.TensorType, name.upper()): np.dtype(name)
    for name in ("float16", "float32", "int8", "uint8", "int16", "int32", "int64")
}
_FUNCTIONS = {
    "RELU": Function("relu"),
    "RELU6": Function("satlin", (0.0, 6.0)),
    "RELU_N1_TO_1": Function("satlin", (-1.0, 1.0)),
    "TANH": Function("tanh"),
    "LOGISTIC": Function("sigmoid"),
}
_FUSED = {
    getattr(tflite.ActivationFunctionType, name): _FUNCTIONS.get(name, Function())
    for name in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH")
}


def read_tflite(path: Path) -> Network:
    content = path.read_bytes()
    try:
        if content[4:8] != b"TFL3":
            raise ValueError("it lacks the TFL3 mark")
        return _Graph(tflite.Model.GetRootAs(content), path.name).trace()
    except InputError:
        raise
    except (struct.error, ValueError, IndexError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read {path} as TensorFlow Lite ({error}); convert or copy it again") from error


class _Graph:
    def __init__(self, model: Any, file: str) -> None:
        self._model, self._graph, self._file = model, model.Subgraphs(0), file
        self._inputs = self._graph.InputsAsNumpy().tolist()
        self._tracer = Tracer([self._shape(index) for index in self._inputs])
        self._values: dict[int, Any] = {}

    def trace(self) -> Network:
        for index, tensor in zip(self._inputs, self._tracer.inputs, strict=True):
            self._values[index] = self._snapped(tensor, index)
        for place in range(self._graph.OperatorsLength()):
            node = self._graph.Operators(place)
            code = self._model.OperatorCodes(node.OpcodeIndex())
            kind, out = (tflite.opcode2name(max(code.BuiltinCode(), code.DeprecatedBuiltinCode())), node.Outputs(0))
            try:
                result = self._operate(kind, node, [self._value(k) for k in node.InputsAsNumpy().tolist() if k >= 0])
            except Unsupported as error:
                raise InputError(f"{self._file}: node {self._name(out)!r} ({kind}) is not supported: {error}") from None
            self._values[out] = self._snapped(result, out) if kind not in ("RESHAPE", "SQUEEZE") else result
        return self._tracer.finish([self._values[index] for index in self._graph.OutputsAsNumpy().tolist()])

    def _name(self, index: int) -> str:
        return self._graph.Tensors(index).Name().decode(errors="replace").split(";")[0]

    def _shape(self, index: int) -> tuple[int, ...]:
        return (1, *self._graph.Tensors(index).ShapeAsNumpy().tolist()[1:])

    def _grid(self, index: int) -> Grid | None:
        tensor = self._graph.Tensors(index)
        settings, dtype = tensor.Quantization(), _TYPES[tensor.Type()]
        if dtype.kind == "f" or settings is None or not settings.ScaleLength():
            return None
        shape = [1] * tensor.ShapeLength()
        shape[settings.QuantizedDimension() % len(shape)] = -1
        scale, zero = (array.reshape(shape) for array in (settings.ScaleAsNumpy(), settings.ZeroPointAsNumpy()))
        return Grid.of(scale, zero, np.iinfo(dtype).min, np.iinfo(dtype).max)

    def _snapped(self, value: Any, index: int) -> Any:
        grid = self._grid(index)
        return self._tracer.quantise(value, grid, self._name(index)) if grid and isinstance(value, Tensor) else value

    def _value(self, index: int) -> Any:
        if index in self._values:
            return self._values[index]
        tensor, grid = self._graph.Tensors(index), self._grid(index)
        stored = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(_TYPES[tensor.Type()])
        stored = stored.reshape([tensor.Shape(k) for k in range(tensor.ShapeLength())])
        return stored * grid.scale + grid.offset if grid else stored

    def _operate(self, kind: str, node: Any, inputs: list[Any]) -> Any:
        x, name = inputs[0], self._name(node.Outputs(0))

        def options(kind: Any) -> Any:
            (table := kind()).Init(node.BuiltinOptions().Bytes, node.BuiltinOptions().Pos)
            return table

        def fused(tensor: Tensor, kind: Any) -> Tensor:
            return self._tracer.apply(_FUSED[options(kind).FusedActivationFunction()], tensor, name)

        match kind:
            case "FULLY_CONNECTED":
                flat = x.rearrange(lambda t: t.reshape(-1, inputs[1].shape[1]))
                exact = self._grid(node.Inputs(1)) is not None
                sums = self._tracer.matmul(flat, inputs[1].T, name, exact)
                return fused(sums + inputs[2] if len(inputs) > 2 else sums, tflite.FullyConnectedOptions)
            case "QUANTIZE" | "DEQUANTIZE":
                return x
            case "RESHAPE" | "SQUEEZE":
                return x.rearrange(lambda t: t.reshape(self._shape(node.Outputs(0))))
            case "ADD":
                return fused(x + inputs[1], tflite.AddOptions)
            case "SUB":
                return fused(x - inputs[1], tflite.SubOptions)
            case "MUL":
                return fused(x * inputs[1], tflite.MulOptions)
            case "CONCATENATION":
                return concatenate(inputs, options(tflite.ConcatenationOptions).Axis())
            case "LEAKY_RELU":
                return self._tracer.leaky(x, np.array(options(tflite.LeakyReluOptions).Alpha()), name)
            case "SOFTMAX" if x.shape[-1] == x.constant.size:
                return self._tracer.softmax(x * options(tflite.SoftmaxOptions).Beta(), name)
            case _ if kind in _FUNCTIONS:
                return self._tracer.apply(_FUNCTIONS[kind], x, name)
        raise Unsupported("neuroloom builds dense layers and element-wise activations")
