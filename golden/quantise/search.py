"""Finds the narrowest widths that meet a tolerance."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ..delays import fed_back
from ..errors import CheckFailed, InputError
from ..network import Network
from .judge import Judge
from .quantiser import Quantised, Quantiser, Widths

MIN_BITS, MAX_BITS = 2, 24
DEFAULT_TOLERANCE = 0.01
_FEWEST_TO_SPLIT = 16
_KEPT_ASIDE = 0.3
_MOST_VALUES = 1 << 21  # more calibration rows than fill this cost time and change nothing
_MOST_WORK = 8e10  # products that the trimming of single layers may spend


def split_rows(network: Network, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers to calibrate on and to measure on; the same, when there are too few to part."""
    if count < 2:
        raise InputError("calibration needs at least 2 rows; a few hundred are better")
    order = np.random.default_rng(seed).permutation(count)
    if count < _FEWEST_TO_SPLIT:
        return np.sort(order), np.sort(order)
    most = max(_MOST_VALUES // sum(network.size(v) for v in range(len(network.layers) + 1)), 3000)
    order = order[: min(most, 20000)]
    aside = math.ceil(len(order) * _KEPT_ASIDE)
    if network.has_memory:  # unbroken runs of rows, the later one kept aside; feedback is slow to evaluate
        count = min(count, 3000 if fed_back(network.layers) else most)
        first, second = np.split(np.arange(count), [count - math.ceil(count * _KEPT_ASIDE)])
        return first, second
    return np.sort(order[aside:]), np.sort(order[:aside])


def check_bits(bits: int, option: str = "--bits", fewest: int = MIN_BITS) -> None:
    if not fewest <= bits <= MAX_BITS:
        raise InputError(f"{option} must be from {fewest} to {MAX_BITS}, not {bits}")


def check_tolerance(tolerance: float) -> float:
    if not 0 < tolerance < math.inf:
        raise InputError(f"--tolerance must be above 0, not {tolerance}")
    return tolerance


def meet_tolerance(
    quantiser: Quantiser, judge: Judge, tolerance: float, most_bits: int = MAX_BITS, most_weight_bits: int = MAX_BITS
) -> Quantised:
    """Narrows all layers together, then weights and activations apart, then each layer alone."""
    network = quantiser.network
    seen = Judge(
        network, quantiser.rows[:2000] if network.has_memory else quantiser.rows[:: 1 + len(quantiser.rows) // 2000]
    )

    @cache
    def passes(widths: Widths) -> bool:
        # The calibration rows count too: they may show a rare output that those kept aside do not.
        quantised = quantiser(widths)
        return judge(quantised).tolerance <= tolerance and seen(quantised).error <= tolerance

    def generous(bits: int) -> Widths:
        widths = Widths.uniform(network, min(bits, most_weight_bits), bits)
        values = [max(b, bits + 2) if v in network.heads else b for v, b in enumerate(widths.values)]
        return Widths(tuple(values), widths.weights)

    bits = _first(lambda bits: passes(generous(bits)), min(8, most_bits), most_bits)
    if bits is None:
        return _best_effort(quantiser(generous(most_bits)), judge, tolerance, most_bits)
    widths = generous(bits)
    trials = len(network.layers) + int(_MOST_WORK / (len(judge.rows) * 10 + 2000) / _products(network))
    for values, weights in _groups(network):
        while (
            passes.cache_info().misses < trials
            and min([widths.values[v] for v in values] + [widths.weights[w] for w in weights], default=0) > MIN_BITS
        ):
            narrower = Widths(
                tuple(b - (v in values) for v, b in enumerate(widths.values)),
                tuple(b - (w in weights) for w, b in enumerate(widths.weights)),
            )
            if not passes(narrower):
                break
            widths = narrower
    return quantiser(widths)


def _products(network: Network) -> int:
    return sum(layer.weights.size for layer in network.layers)


def _first(passes: Callable[[int], bool], bits: int, most: int) -> int | None:
    """The fewest bits that pass, searching outwards from a likely number."""
    while not passes(bits):
        if bits == most:
            return None
        bits = min(bits + 2, most)
    while bits > MIN_BITS and passes(bits - 1):
        bits -= 1
    return bits


def _groups(network: Network) -> Iterator[tuple[list[int], list[int]]]:
    """Values and weights to narrow together, those that save the most hardware first."""
    layers = list(range(len(network.layers)))
    operands = [value for value in range(len(network.layers) + 1) if value not in network.heads]
    # What arrives quantised has its widths already.
    grids = [network.input_grid, *(None if layer.reduction else layer.grid for layer in network.layers)]
    layers = [index for index in layers if not network.layers[index].exact]
    operands = [value for value in operands if not grids[value]]
    yield [], layers
    yield operands, []
    for value in (*(head for head in network.heads if not grids[head]), *operands):
        yield [value], []
    for index in sorted(layers, key=lambda index: -network.layers[index].weights.size):
        yield [], [index]


def _best_effort(widest: Quantised, judge: Judge, tolerance: float, most_bits: int) -> Quantised:
    """Accepts the widest design if it meets the tolerance without margin; else says why not."""
    verdict = judge(widest)
    flips = np.mean(verdict.outputs != judge.reference) if judge.network.picks_winner else 0
    if max(verdict.error, verdict.worst_output / 2, flips) <= tolerance:
        return widest
    culprit = judge.network.layers[int(np.diff(verdict.layer_errors, prepend=0).argmax())].name
    digit = 10.0 ** (math.floor(math.log10(verdict.tolerance)) - 1)
    raise CheckFailed(
        f"a tolerance of {tolerance:g} cannot be met: at {most_bits} bits, the most that fit here, the error is "
        f"{max(verdict.error, verdict.worst_output / 2, flips):.2g}, and layer {culprit!r} adds the most. "
        f"The nearest setting that works is --tolerance {math.ceil(verdict.tolerance / digit) * digit:.2g}"
    )
