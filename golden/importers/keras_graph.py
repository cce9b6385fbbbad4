"""Replays a Keras 2 or 3 model's layers through the tracer."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..network import Network
from .keras_files import Config, layers_of, read_files
from .keras_layers import call_layer
from .tracer import Tensor, Tracer, Unsupported


def read_keras(path: Path) -> Network:
    model = read_files(path)
    try:
        tracer = Tracer(_input_shapes(model))
        return tracer.finish(_call(tracer, model, tracer.inputs))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (KeyError, IndexError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path.name} does not describe a Sequential or Functional Keras model") from error


def _is_graph(model: Config) -> bool:
    return "input_layers" in model["config"]


def _references(arguments: Any) -> Iterator[tuple[str, int, int]]:
    """The (layer, call, output) triples in a description of a call's arguments, in order."""
    if isinstance(arguments, dict):
        arguments = list(arguments.values())
    if isinstance(arguments, list):
        if [type(item) for item in arguments[:3]] == [str, int, int]:
            yield arguments[0], arguments[1], arguments[2]
        else:
            for item in arguments:
                yield from _references(item)


def _input_shapes(model: Config) -> list[tuple[int, ...]]:
    layers = layers_of(model)
    if _is_graph(model):
        named = {layer["config"]["name"]: layer for layer in layers}
        firsts = [named[name] for name, _, _ in _references(model["config"]["input_layers"])]
    else:
        firsts = layers[:1]
    shapes = []
    for first in firsts:
        config = first["config"]
        shape = config.get("batch_shape") or config.get("batch_input_shape")
        shape = shape or model["config"].get("build_input_shape")
        if not shape or None in shape[1:]:
            raise InputError(f"input {config['name']!r} has no fixed size; give the model an Input shape")
        shapes.append((1, *shape[1:]))
    return shapes


def _call(tracer: Tracer, layer: Config, inputs: list[Tensor]) -> list[Tensor]:
    if not layers_of(layer):
        where = f"layer {layer['config']['name']!r} ({layer['class_name']})"
        try:
            return [call_layer(tracer, layer, inputs)]
        except InputError:
            raise
        except Unsupported as error:
            raise InputError(f"{where} is not supported: {error}") from None
        except (ValueError, IndexError) as error:
            raise InputError(f"{where} has missing or misshapen weights ({error})") from error
    if _is_graph(layer):
        return _call_graph(tracer, layer, inputs)
    for inner in layers_of(layer):
        inputs = _call(tracer, inner, inputs)
    return inputs


def _call_graph(tracer: Tracer, model: Config, inputs: list[Tensor]) -> list[Tensor]:
    named = {layer["config"]["name"]: layer for layer in layers_of(model)}
    results: dict[str, dict[int, list[Tensor]]] = defaultdict(dict)
    for (name, _, _), tensor in zip(_references(model["config"]["input_layers"]), inputs, strict=True):
        results[name][0] = [tensor]
    every = [layer["inbound_nodes"] for layer in named.values()] + [model["config"]["output_layers"]]

    def resolve(name: str, call: int, output: int) -> Tensor:
        if call not in results[name]:
            layer = named[name]
            # Some versions count a nested model's own construction as its first call.
            skipped = min(k for other, k, _ in _references(every) if other == name) if layers_of(layer) else 0
            arguments = [resolve(*reference) for reference in _references(layer["inbound_nodes"][call - skipped])]
            results[name][call] = _call(tracer, layer, arguments)
        return results[name][call][output]

    return [resolve(*reference) for reference in _references(model["config"]["output_layers"])]
