"""Input codes that try a design hard."""

import numpy as np

from ..golden.delays import by_source, taps
from ..golden.design import Design, Softmax, Transfer
from ..golden.evaluate import Step, trace
from ..golden.hopfield.design import HopfieldDesign
from ..golden.learning.design import FIELDS, ONE, RATE_BITS, VALUE, Command, LearningDesign

AnyDesign = Design | HopfieldDesign | LearningDesign
_LONGEST_HOLD = 3  # keeps a stochastic run short enough for an event-driven simulator
_MOST_CANDIDATES, _MOST_LOOK_UPS = 20_000, 400_000


def takes_seeds(design: AnyDesign) -> bool:
    return isinstance(design, HopfieldDesign) and design.stochastic


def corner_cases(design: AnyDesign, rng: np.random.Generator) -> np.ndarray:
    if isinstance(design, Design):
        return _extreme_sums(design, rng)
    if isinstance(design, LearningDesign):
        return design.packets(np.outer([VALUE.low, VALUE.high], np.ones(design.features.count, np.int64)))
    if design.stochastic:
        return np.array([[0, 0], [2**32 - 1, 1]])
    # The states that drive each field to its limits.
    states = [design.start, 1 - design.start, *rng.permutation(np.vstack([design.weights > 0, design.weights < 0]))]
    return design.packets(np.array(states, np.int64) * design.top)


def _extreme_sums(design: Design, rng: np.random.Generator) -> np.ndarray:
    """The inputs that drive each accumulator to its limits, the widest sums first.

    They are exact for layers that read only the input. Deeper sums get the corner that a straight
    path through the weights points to, since no input can set all their operands at once.
    """
    fmt, count = design.input.format, design.input.count
    slopes: list[np.ndarray | None] = [None]
    widest, others = [], []
    for layer, bounds in zip(design.layers, design.bounds, strict=True):
        slope = np.zeros((layer.neurons, count))
        for (_, lag), (source, block) in zip(taps(layer), by_source(layer, design.size, layer.weights), strict=True):
            if not lag:
                slope += block if slopes[source] is None else block @ slopes[source]
        slopes.append((slope * np.exp2(-layer.shift)[:, None])[: layer.size])
        highest, lowest = (np.where(sign * slope > 0, fmt.high, fmt.low) for sign in (1, -1))
        widest += [highest[np.argmax(bounds.high)], lowest[np.argmin(bounds.low)]]
        others += [highest, lowest]
    flat = [np.full(count, code) for code in (fmt.low, fmt.high, 0)]
    return np.vstack([*widest[:2], *flat, *widest[2:], rng.permutation(np.vstack(others))])


def random_codes(design: AnyDesign, count: int, rng: np.random.Generator) -> np.ndarray:
    if takes_seeds(design):
        return rng.integers([0, 1], [2**32, _LONGEST_HOLD + 1], (count, 2))
    fmt = design.input.format
    return rng.integers(fmt.low, fmt.high, (count, design.input.count), endpoint=True)


def lessons(design: LearningDesign, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Packets of real inputs, mostly to learn from at any rate; some are only inferred, and some are noise."""
    commands = rng.choice(list(Command), count, p=[0.2, 0.7, 0.1])
    indices = np.where(commands == Command.READ, len(design.image()), design.neurons)
    extras = rng.integers(-ONE, ONE, count) if design.rule == "reward" else rng.integers(0, 3, count)
    fields = {"rate": rng.integers(0, 1 << RATE_BITS, count), "index": rng.integers(-1, indices + 1), "extra": extras}
    targets = rng.integers(-2 * ONE, 2 * ONE, (count, design.targets))
    packets = design.packets(rng.choice(rows, count)[:, design.header :], targets, command=commands, **fields)
    wild, fmt = rng.random(count) < 0.1, design.input.format
    packets[wild, len(FIELDS) - 1 :] = rng.integers(fmt.low, fmt.high, packets[wild, len(FIELDS) - 1 :].shape)
    return packets


def blends(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Mixtures of real rows, which fall near class boundaries where outputs are most sensitive."""
    first, second = rng.choice(rows, (2, count))
    return np.rint(first + rng.random((count, 1)) * (second - first)).astype(np.int64)


def mixed(design: AnyDesign, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Real rows, blends of them and random codes."""
    if isinstance(design, LearningDesign):
        return lessons(design, rows, count, rng)
    pool = [rng.choice(rows, count), blends(rows, count, rng), random_codes(design, count, rng)]
    codes = rng.choice(np.vstack(pool), count, replace=False)
    if isinstance(design, HopfieldDesign) and design.hebb_bits:
        store, read = rng.random((2, count)) < 0.3
        return design.packets(codes[:, design.header :], store, read, rng.integers(0, design.hebb_bits + 1, count) % 16)
    return codes


def table_entries(design: Design, steps: list[Step]) -> tuple[np.ndarray, int]:
    """For each row, the entries that it reads, numbered through all the design's tables; and how many there are."""
    read, total = [np.zeros((len(steps[0].sums), 0), np.int64)], 0

    def note(transfer: Transfer, values: np.ndarray) -> None:
        nonlocal total
        if table := transfer.table:
            places = np.clip(values.astype(np.int64), transfer.low, transfer.high) >> table.segment_bits
            read.append(total + places - table.first_segment)
            total += (transfer.high >> table.segment_bits) - table.first_segment + 1

    for layer, step in zip(design.layers, steps, strict=True):
        note(layer.transfer, step.rounded)
        if isinstance(layer.reduction, Softmax):
            note(layer.reduction.exponential, step.activated.max(axis=1, keepdims=True) - step.activated)
    return np.hstack(read), total


def table_sweep(design: Design, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` inputs, out of many that golden tries, that between them read the most table entries."""
    if not (each := table_entries(design, trace(design, rows[:1]))[0].size):
        return rows[:0]
    most = min(_MOST_LOOK_UPS // each, _MOST_CANDIDATES, 100 * count) + 1
    corners = np.vstack([corner_cases(design, rng), rows])
    pool = np.vstack([mixed(design, rows, most, rng), blends(corners, most // 2, rng)])
    entries, total = table_entries(design, trace(design, pool))
    # An entry that few inputs reach is worth the most.
    worth, chosen = 1 / np.sqrt(np.maximum(np.bincount(entries.ravel(), minlength=total), 1)), list[int]()
    while len(chosen) < count and (gains := worth[entries].sum(axis=1)).any():
        chosen.append(int(gains.argmax()))
        worth[entries[chosen[-1]]] = 0
    return pool[chosen]
