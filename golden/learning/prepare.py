"""From a float model to a learning design, and from learnt weights back to a float model."""

import re
from dataclasses import dataclass, replace

import numpy as np

from ..arithmetic import to_codes
from ..delays import fed_back, gather
from ..design import Coding, Design, Table, Transfer
from ..errors import InputError
from ..formats import Format
from ..functions import SLOPES, Function
from ..network import Dense, Network
from ..quantise.quantiser import Quantiser, Widths
from ..tables import fit_activation
from ..training.features import is_image
from .design import ONE, SLOPE, VALUE, WORD, Curve, LearningDesign, Rule

FEWEST_BITS = 6
_FRONT_BITS, _FEATURE_BITS = 14, 12
_LARGEST_VALUE = 8.0  # half the range, so that what has been trained has room to grow
_WHOLE_BITS = VALUE.bits - VALUE.fraction


@dataclass(frozen=True)
class Prepared:
    """`floats` are the design's weights before rounding, and `activation` is that of its hidden layers."""

    design: LearningDesign
    floats: list[np.ndarray]
    activation: str


def _first_learning(network: Network, rule: Rule) -> int:
    layers = network.layers
    first = 0 if rule in (Rule.BACKPROP, Rule.REWARD) else len(layers) - 1
    kinds = {layer.function for layer in layers[first:-1]}
    rules = {
        "one output layer and no feedback": len(network.heads) == 1 and not fed_back(layers),
        "a float model": not network.arrives_quantised,
        "a plain chain of layers; --learn delta trains only the last": all(
            layer.sources == (index,) and not layers[index - 1].reduction
            for index, layer in enumerate(layers)
            if index > first
        ),
        "hidden layers that are all relu, all tanh or all sigmoid": len(kinds) <= 1
        and all(function.kind in SLOPES for function in kinds),
        "one layer that picks a winner, as `train competitive` and `train som` make": rule is not Rule.COMPETITIVE
        or (len(layers) == 1 and network.picks_winner and not layers[0].lags),
    }
    for needed, holds in rules.items():
        if not holds:
            raise InputError(f"--learn {rule} needs {needed}")
    return first


def _with_scores(network: Network, classifies: bool) -> Network:
    """A classifier learns one score for each class, and its own last function goes."""
    return network.with_output("class") if classifies else network


def _front(network: Network, first: int, rows: np.ndarray) -> Design:
    """The layers that stay as they are, ending in the operands of the first that learns."""
    reader = network.layers[first]
    count = reader.weights.shape[1]
    features = Dense("features", reader.sources, np.eye(count), np.zeros(count), lags=reader.lags)
    layers = (*network.layers[:first], features)
    front = Network(network.input_count, layers, (len(layers),), np.ones(count), np.zeros(count))
    return Quantiser(front, rows)(
        Widths((_FRONT_BITS,) * len(layers) + (_FEATURE_BITS,), (_FRONT_BITS,) * len(layers))
    ).design


def _standard(rows: np.ndarray, fmt: Format) -> Coding:
    """Codes for which one deviation is ONE, unless that would leave too little room for the furthest row."""
    deviation = np.maximum(rows.std(axis=0), np.abs(rows - rows.mean(axis=0)).max(axis=0) / _LARGEST_VALUE)
    deviation = np.full_like(deviation, deviation.max()) if is_image(rows) else deviation
    return Coding(fmt, np.where(deviation > 0, deviation, 1.0) / ONE, rows.mean(axis=0))


def _curves(kind: str) -> dict[str, Curve]:
    activation = Curve(*fit_activation(kind, VALUE, VALUE))
    if kind == "relu":
        return {
            "activation": activation,
            "slope": Curve(Transfer(0, 1, Table(np.array([0, 1 << SLOPE.fraction]), 0)), 0),
        }
    shift = VALUE.fraction - 3
    slopes = SLOPES[kind](Function(kind)(np.arange(-32, 32) / 8))
    # The slope never reaches zero, or a saturated neuron would never come back.
    table = Table(np.maximum(to_codes(slopes, SLOPE), 1), -32)
    return {"activation": activation, "slope": Curve(Transfer(-32, 31, table), shift)}


def prepare(
    network: Network, rows: np.ndarray, targets: np.ndarray | None, rule: Rule, classifies: bool, bits: int, seed: int
) -> Prepared:
    """`targets` are those of a regression. A classifier gives scores, of which the largest wins."""
    if not FEWEST_BITS <= bits <= WORD.bits:
        raise InputError(f"with --learn, --bits must be from {FEWEST_BITS} to {WORD.bits}, not {bits}")
    if rule in (Rule.PERCEPTRON, Rule.REWARD) and not classifies:
        raise InputError(f"--learn {rule} needs a classifier; for a regression use delta or backprop")
    first = _first_learning(network := _with_scores(network, classifies), rule)
    network = network.with_output("scores")
    if network.layers[-1].function.kind != "linear":
        raise InputError(f"--learn needs a linear output for a regression, not {network.layers[-1].function.kind}")
    values, sums = network.trace(rows)
    front = (
        _front(network, first, rows) if first or network.layers[0].sources != (0,) or network.layers[0].lags else None
    )
    operands = front.output if front else _standard(gather(network.layers[0], values), VALUE)
    outputs = network(rows) if targets is None else targets
    output = _standard(outputs, WORD)
    if classifies or rule in (Rule.HEBB, Rule.COMPETITIVE):
        reach = max(np.abs(outputs).max() / _LARGEST_VALUE, 1) if classifies else 1
        output = Coding(WORD, np.full(network.output_count, reach / ONE), np.zeros(network.output_count))
    scale, offset, floats = operands.scale * ONE, operands.offset, []
    for layer, layer_sums in zip(network.layers[first:], sums[first:], strict=True):
        floats.append(np.column_stack([layer.weights * scale, layer.bias + layer.weights @ offset]))
        if layer is not network.layers[-1]:  # a ReLU is the same at any scale
            shrink = max(layer_sums.max() / _LARGEST_VALUE, 1) if layer.function.kind == "relu" else 1
            floats[-1] /= shrink
            scale, offset = np.full(layer.size, shrink), np.zeros(layer.size)
    floats[-1] *= network.gain[:, None]
    floats[-1][:, -1] += network.shift - output.offset
    floats[-1] /= output.scale[:, None] * ONE
    whole = max(int(np.ceil(np.log2(1.5 * max(np.abs(w).max() for w in floats) + 1e-9))) + 1, 3)
    extras: dict = {}
    if rule is Rule.COMPETITIVE:
        grid = re.fullmatch(r"som\d+x(\d+)", network.layers[0].name)
        whole, output, extras = _WHOLE_BITS, Coding.plain(WORD, 1), {"columns": int(grid[1]) if grid else 1}
    elif rule is Rule.HEBB:
        start = floats[0][:, :-1] + 1e-3 * np.random.default_rng(seed).normal(size=floats[0][:, :-1].shape)
        floats[0][:, :-1] = start / np.linalg.norm(start, axis=1, keepdims=True)
        whole, extras = 3, {"square": Curve(*fit_activation("square", VALUE, VALUE))}
    if rule in (Rule.HEBB, Rule.COMPETITIVE):
        floats[0][:, -1] = 0
    if bits - whole < 1:
        raise InputError(f"the weights reach {2 ** (whole - 1)}, which {bits} bits cannot hold; use more --bits")
    fmt, kind = Format(bits, fraction=bits - whole), network.layers[first].function.kind
    extras |= _curves(kind) if len(floats) > 1 else {}
    weights = tuple(to_codes(w, fmt) for w in floats)
    features = front.input if front else operands
    design = LearningDesign(
        rule, weights, fmt, features, output, classifies and rule is not Rule.COMPETITIVE, front=front, **extras
    )
    return Prepared(design, floats, kind)


def as_network(design: LearningDesign, floats: list[np.ndarray], original: Network) -> Network:
    """The float network, in the user's units, that has `floats` where `original` has its learning layers."""
    original = _with_scores(original, design.classifies)
    first = len(original.layers) - len(floats)
    operands = design.front.output if design.front else design.features
    layers = list(original.layers[:first])
    for index, (layer, matrix) in enumerate(zip(original.layers[first:], floats, strict=True)):
        weights, bias = matrix[:, :-1], matrix[:, -1]
        if design.rule is Rule.COMPETITIVE:
            bias = -np.square(weights).sum(axis=1) / 2
        if not index:
            weights = weights / (operands.scale * ONE)
            bias = bias - weights @ operands.offset
        layers.append(replace(layer, weights=weights, bias=bias))
    competes = design.rule is Rule.COMPETITIVE
    layers[-1] = replace(layers[-1], function=Function(), reduction="winner" if competes else None)
    gain = design.output.scale * (1 if competes else ONE)
    classes = original.classes if design.classifies or competes else ()
    return replace(original, layers=tuple(layers), gain=gain, shift=design.output.offset, classes=classes)
