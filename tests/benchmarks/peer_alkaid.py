"""alkaid at its best settings for ECP5, given the cheapest uniform quantisation that meets a tolerance."""

import itertools

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVArray, trace

from neuroloom.golden.accuracy import relative_error
from neuroloom.golden.quantise.pricing import count_digits


def _fraction(values, bits, signed):
    """The most fraction bits with which `values` still fit."""
    return int(np.floor(np.log2((2 ** (bits - signed) - 1) / np.abs(values).max())))


def _snap(values, signed, bits, fraction):
    return (
        np.clip(np.floor(np.ldexp(values, fraction) + 0.5), -signed << bits - 1, 2 ** (bits - signed) - 1) / 2**fraction
    )


def _quantise(network, rows, input_bits, weight_bits, bits):
    """Round to nearest, a power-of-two scale per layer, and the mean error folded into the bias."""
    _, sums = network.trace(rows)
    signed, layers = int(rows.min() < 0), []
    coding = signed, input_bits, _fraction(rows, input_bits, signed)
    values = _snap(rows, *coding)
    for layer, exact in zip(network.layers, sums, strict=True):
        fraction = _fraction(layer.weights, weight_bits, 1)
        weights = _snap(layer.weights.T, 1, weight_bits, fraction)
        bias = _snap((exact - values @ weights).mean(axis=0), 1, 40, fraction + coding[2])
        layers.append((coding, weights, bias))
        coding = 0, bits, _fraction(np.maximum(exact, 0), bits, 0)
        values = _snap(values @ weights + bias, *coding)
    return layers


def _evaluate(layers, values):
    for coding, weights, bias in layers:
        values = _snap(values, *coding) @ weights + bias
    return values


def cheapest(network, rows, unseen, tolerance):
    """For a chain of ReLU layers: the layers, their three widths, and their error."""
    found, reference = [], network(unseen)
    for widths in itertools.product(range(4, 13), repeat=3):
        layers = _quantise(network, rows[:600], *widths)
        if (error := relative_error(_evaluate(layers, unseen), reference)) <= tolerance:
            digits = [count_digits((w * 2 ** _fraction(w, 20, 1)).astype(int)).sum() * (c[1] + 2) for c, w, _ in layers]
            found.append((sum(digits), widths, error, layers))
    _, widths, error, layers = min(found, key=lambda entry: entry[:2])
    return layers, widths, error


def logic_of(layers):
    (signed, bits, fraction), count = layers[0][0], len(layers[0][1])
    values = inputs = FVArray.from_kif(*(np.full(count, part) for part in (signed, bits - signed - fraction, fraction)))
    for index, ((_, bits, fraction), weights, bias) in enumerate(layers):
        if index:
            values = values.relu().quantize(0, bits - fraction, fraction, "SAT", "RND")
        values = values @ weights + bias
    return trace(inputs, values)


def write(layers, folder):
    model = RTLModel(logic_of(layers), folder, "peer", latency_cutoff=2, ternary_fuse=False)
    model.write()
    return model
