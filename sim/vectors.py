"""Input codes that try a design hard."""

import numpy as np

from ..golden.delays import taps
from ..golden.design import Design
from ..golden.hopfield.design import HopfieldDesign

_LONGEST_HOLD = 3  # keeps a stochastic run short enough for an event-driven simulator


def takes_seeds(design: Design | HopfieldDesign) -> bool:
    return isinstance(design, HopfieldDesign) and design.stochastic


def corner_cases(design: Design | HopfieldDesign, rng: np.random.Generator) -> np.ndarray:
    if isinstance(design, Design):
        return _extreme_sums(design, rng)
    if design.stochastic:
        return np.array([[0, 0], [2**32 - 1, 1]])
    # The states that drive each field to its limits.
    states = [design.start, 1 - design.start, *rng.permutation(np.vstack([design.weights > 0, design.weights < 0]))]
    return np.array(states, np.int64) * design.top


def _extreme_sums(design: Design, rng: np.random.Generator) -> np.ndarray:
    """The inputs that drive each accumulator to its limits, the widest sums first.

    They are exact for layers that read only the input. Deeper sums get the corner that a straight
    path through the weights points to, since no input can set all their operands at once.
    """
    fmt, count = design.input.format, design.input.count
    slopes: list[np.ndarray | None] = [None]
    widest, others = [], []
    for layer, bounds in zip(design.layers, design.bounds, strict=True):
        ends = np.cumsum([design.size(source) for source in layer.sources])[:-1]
        slope = np.zeros((layer.neurons, count))
        for (source, lag), block in zip(taps(layer), np.split(layer.weights, ends, axis=1), strict=True):
            if not lag:
                slope += block if slopes[source] is None else block @ slopes[source]
        slopes.append((slope * np.exp2(-layer.shift)[:, None])[: layer.size])
        highest, lowest = (np.where(sign * slope > 0, fmt.high, fmt.low) for sign in (1, -1))
        widest += [highest[np.argmax(bounds.high)], lowest[np.argmin(bounds.low)]]
        others += [highest, lowest]
    flat = [np.full(count, code) for code in (fmt.low, fmt.high, 0)]
    return np.vstack([*widest[:2], *flat, *widest[2:], rng.permutation(np.vstack(others))])


def random_codes(design: Design | HopfieldDesign, count: int, rng: np.random.Generator) -> np.ndarray:
    if takes_seeds(design):
        return rng.integers([0, 1], [2**32, _LONGEST_HOLD + 1], (count, 2))
    fmt = design.input.format
    return rng.integers(fmt.low, fmt.high, (count, design.input.count), endpoint=True)


def blends(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Mixtures of real rows, which fall near class boundaries where outputs are most sensitive."""
    first, second = rng.choice(rows, (2, count))
    return np.rint(first + rng.random((count, 1)) * (second - first)).astype(np.int64)


def mixed(design: Design | HopfieldDesign, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Real rows, blends of them and random codes."""
    pool = [rng.choice(rows, count), blends(rows, count, rng), random_codes(design, count, rng)]
    return rng.choice(np.vstack(pool), count, replace=False)
