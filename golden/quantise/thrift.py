"""Finds the design with the fewest adder bits that meets a tolerance."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from ..design import Design
from .judge import MARGIN, Judge
from .pricing import count_digits
from .quantiser import Quantised, Quantiser, Widths
from .search import MAX_BITS, MIN_BITS
from .weigher import CARRY_BITS

_ELASTICITY = 0.4  # twice the error saves about 2**0.4 times the logic
_STEPS = 6
_AIM = 0.985  # of the tolerance
_SPARE_WEIGHT_BITS = 4
_ENOUGH_ROWS, _NEIGHBOURS = 2000, 12
_MARGIN = 1.1  # less than for widths: this search tunes one number, so it has less luck to keep


def adder_bits(design: Design) -> float:
    """The carry-chain bits of the design if no sum were shared."""
    total = 0.0
    for layer in design.layers:
        bits = [design.format(source).bits for source in layer.sources for _ in range(design.size(source))]
        total += float(count_digits(layer.weights).sum(axis=0) @ (np.array(bits) + CARRY_BITS)) + layer.neurons
    return total


def _with_offspring(rows: np.ndarray) -> np.ndarray:
    """More rows, each input of which comes from a row or from one of its neighbours.

    Weights would overfit a few rows, and the float network knows the right answer for any.
    """
    rng, count = np.random.default_rng(0), _ENOUGH_ROWS - len(rows)
    scaled = rows / np.maximum(np.ptp(rows, axis=0), 1e-300)
    nearest = cdist(scaled, scaled).argsort(axis=1, kind="stable")[:, :_NEIGHBOURS]
    parents = np.arange(count) % len(rows)
    partners = nearest[parents, rng.integers(0, nearest.shape[1], count)]
    return np.vstack([rows, np.where(rng.random((count, rows.shape[1])) < 0.5, rows[parents], rows[partners])])


def _next_price(misses: dict[float, float]) -> float:
    """`misses` gives, for each price so far, the logarithm of its error over the aim."""
    under, over = ([price for price, miss in misses.items() if (miss > 0) == side] for side in (False, True))
    if under and over:
        low, high = max(under), min(over)
        return low * (high / low) ** float(np.clip(misses[low] / (misses[low] - misses[high]), 0.15, 0.85))
    price = max(under) if under else min(over)
    return price * float(np.clip(math.exp(-2 * misses[price]), 0.1, 10))  # error grows about as the price's root


def spend_tolerance(quantiser: Quantiser, judge: Judge, tolerance: float, plain: Quantised) -> Quantised:
    """Starts from `plain`, which meets the tolerance, and raises the price of a digit for as long as that holds."""
    network, tried = quantiser.network, [plain]
    if len(quantiser.rows) < _ENOUGH_ROWS and not network.has_memory:
        quantiser = Quantiser(network, _with_offspring(quantiser.rows), quantiser.rounding)

    @cache
    def measure(widths: Widths) -> tuple[float, float]:
        quantised = quantiser(widths)
        needs = judge(quantised).tolerance * _MARGIN / MARGIN
        if needs <= tolerance:
            tried.append(quantised)
        return max(needs, 1e-12), adder_bits(quantised.design)

    def merit(widths: Widths) -> float:
        needs, cost = measure(widths)
        return cost * needs**_ELASTICITY

    def tuned(widths: Widths, steps: int) -> Widths:
        """Seeks the price that just meets the tolerance. Returns the nearest of those that it tried."""
        misses: dict[float, float] = {}
        for _ in range(steps):
            misses[widths.price] = math.log(measure(widths)[0] / (_AIM * tolerance))
            if abs(misses[widths.price]) < 1 - _AIM:
                break
            widths = replace(widths, price=_next_price(misses))
        return replace(widths, price=min(misses, key=lambda price: abs(misses[price])))

    values = tuple(min(bits + 1, MAX_BITS) for bits in plain.widths.values)
    weights = tuple(min(bits + _SPARE_WEIGHT_BITS, MAX_BITS) for bits in plain.widths.weights)
    widths = tuned(Widths(values, weights, tolerance**2 / adder_bits(plain.design) / 2), 3)
    for value in range(len(values)):
        for change in (-1, 1) if value not in network.heads else ():
            while MIN_BITS <= widths.values[value] + change <= MAX_BITS:
                other = replace(widths, values=tuple(b + change * (v == value) for v, b in enumerate(widths.values)))
                if merit(other) >= merit(widths):
                    break
                widths = other
    tuned(widths, _STEPS)
    return min(tried, key=lambda quantised: adder_bits(quantised.design))
