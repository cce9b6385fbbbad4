"""Damages a design at random, to measure how gracefully it fails."""

from dataclasses import replace

import numpy as np

from .design import Design
from .hopfield.design import HopfieldDesign
from .quantise.quantiser import Quantised


def _flipped(weights: np.ndarray, bits: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    masks = sum((rng.random(weights.shape) < rate).astype(np.int64) << bit for bit in range(bits))
    half = 1 << bits - 1
    return ((weights ^ masks) + half) % (2 * half) - half


def flip_weight_bits(design: Design, rate: float, rng: np.random.Generator) -> Design:
    """Each stored bit of each weight flips with probability `rate`."""
    layers = [replace(k, weights=_flipped(k.weights, k.weight_format.bits, rate, rng)) for k in design.layers]
    return replace(design, layers=tuple(layers))


def kill_neurons(quantised: Quantised, rate: float, rng: np.random.Generator) -> Design:
    """Each hidden neuron, with probability `rate`, gives its readers zero whatever its input."""
    design = quantised.design
    outputs = [design.input, *(fitted.output for fitted in quantised.fitted)]
    dead = [(rng.random(coding.count) < rate) & (value > 0) for value, coding in enumerate(outputs)]
    layers = []
    for layer in design.layers:
        lost = np.concatenate([dead[source] for source in layer.sources])
        zero = np.concatenate([-outputs[source].offset / outputs[source].scale for source in layer.sources])
        bias = layer.bias + np.rint(layer.weights @ (zero * lost) * layer.gains).astype(np.int64)
        layers.append(replace(layer, weights=layer.weights * ~lost, bias=bias))
    return replace(design, layers=tuple(layers))


def flip_coupling_bits(design: HopfieldDesign, rate: float, rng: np.random.Generator) -> HopfieldDesign:
    """The same for a memory; a fault hits both directions of a connection."""
    upper = np.triu(_flipped(design.weights // 2, design.weight_bits, rate, rng), 1)
    return replace(design, weights=2 * (upper + upper.T))


def silence_neurons(design: HopfieldDesign, rate: float, rng: np.random.Generator) -> HopfieldDesign:
    """Each neuron, with probability `rate`, loses all its connections."""
    alive = rng.random(design.size) >= rate
    return design.with_weights(design.weights * np.outer(alive, alive))
