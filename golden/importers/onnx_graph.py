"""Opens an ONNX file and replays its graph through the tracer."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import helper, numpy_helper

from ..errors import InputError
from ..limits import MOST_STORED_VALUES, check_count
from ..network import Network
from .onnx_operators import OPERATORS, Label, Node
from .onnx_quantisers import QONNX_DOMAINS, QUANTISERS, Pending, clip_pending
from .tracer import Tensor, Tracer, Unsupported

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", *QONNX_DOMAINS)
_OPERATORS = OPERATORS | QUANTISERS


def read_onnx(path: Path) -> Network:
    try:
        model = onnx.load(path, load_external_data=False)
        check_count(sum(math.prod(t.dims) for t in model.graph.initializer), MOST_STORED_VALUES, "stored values", path)
        onnx.load_external_data_for_model(model, str(path.absolute().parent))  # refuses any outside that folder
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    except InputError:
        raise
    except (DecodeError, ValueError, TypeError, KeyError, OSError, onnx.checker.ValidationError) as error:
        raise InputError(f"cannot read {path} as ONNX ({error}); export or copy it again") from error
    graph = model.graph
    inputs = [given for given in graph.input if given.name not in constants]
    if not inputs or not graph.output:
        raise InputError(f"{path} holds no ONNX graph with inputs and outputs; export or copy it again")
    opset = max((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=1)
    shapes, batch = zip(*map(_sample_shape, inputs), strict=True)
    tracer = Tracer(shapes)
    values: dict[str, Any] = constants | dict(zip((given.name for given in inputs), tracer.inputs, strict=True))
    classes: list[object] = []
    for proto in _live_nodes(graph):
        name = proto.name or proto.output[0]
        try:
            if proto.domain not in _DOMAINS or proto.op_type not in _OPERATORS:
                raise Unsupported("neuroloom builds dense layers and element-wise activations")
            node = Node(name, _attributes(proto), len(proto.output), opset, batch[0], tracer, classes)
            arguments = [values[given] if given else None for given in proto.input]
            operate = _OPERATORS[proto.op_type]
            if any(isinstance(argument, Pending) for argument in arguments) and proto.op_type != "DequantizeLinear":
                if proto.op_type != "Clip":
                    raise Unsupported("it works on integer codes; export QuantizeLinear and DequantizeLinear in pairs")
                operate = clip_pending
            with np.errstate(all="ignore"):  # a layer refuses non-finite weights by name
                result = operate(node, *arguments)
        except InputError:
            raise
        except Unsupported as error:
            raise InputError(f"{path.name}: node {name!r} ({proto.op_type}) is not supported: {error}") from None
        except (ValueError, IndexError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path.name}: node {name!r} ({proto.op_type}) has bad inputs: {error}") from error
        values.update(zip(proto.output, result if isinstance(result, list) else [result], strict=False))
    outputs = [values.get(output.name) for output in graph.output]
    # A label beside the values that it was picked from adds nothing; `--output class` gives it.
    if tensors := [output for output in outputs if isinstance(output, Tensor)]:
        return tracer.finish(tensors, classes)
    if isinstance(outputs[0], Label):
        return tracer.finish([outputs[0].scores], classes).with_output("class")
    raise InputError(f"{path.name}: no output depends on the inputs")


def _sample_shape(given: onnx.ValueInfoProto) -> tuple[tuple[int, ...], int]:
    """The input's shape for a batch of one, and the batch size that the file fixes."""
    sizes = [dim.dim_value for dim in given.type.tensor_type.shape.dim]
    if len(sizes) == 1:  # a bare vector, or a batch of scalars
        return (max(sizes[0], 1),), 1
    if not sizes or min(sizes[1:]) < 1:
        raise InputError(f"input {given.name!r} has no fixed size; export with only the batch axis free")
    return (1, *sizes[1:]), max(sizes[0], 1)


def _live_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    wanted, live = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            live.append(node)
    return live[::-1]


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        if isinstance(value, list):
            return [plain(item) for item in value]
        return value.decode() if isinstance(value, bytes) else value

    return {attribute.name: plain(helper.get_attribute_value(attribute)) for attribute in node.attribute}
