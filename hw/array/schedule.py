"""Cuts a design's layers into passes over the grid, and orders them into a loop.

The grid has `rows` neurons by `columns` inputs. A *pass* sums `rows` neurons, reading one word of
`columns` values a clock. A *round* is one turn of the loop, and takes in one sample. Where a layer
would wait for the one before it, the loop may hold two samples: the early layers of the new one
(age 0) fill the waits between the late layers of the one before (age 1).
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...golden.delays import taps
from ...golden.design import Design

Word = tuple[int, int, int]  # a value, its lag, and a word of it


@dataclass(frozen=True)
class Geometry:
    """`drain` sums leave the grid each clock; it divides both `rows` and `columns`."""

    rows: int
    columns: int
    drain: int = 1

    @property
    def lanes(self) -> int:
        return self.rows * self.columns

    @property
    def drain_cycles(self) -> int:
        return self.rows // self.drain

    def words(self, size: int) -> int:
        return -(-size // self.columns)


@dataclass(frozen=True)
class Pass:
    """`groups[d]` lists the neurons that leave `d` clocks after the last of `reads`.

    `places` are the reads' positions in `padded_weights`; a layer may read one word at several.
    """

    layer: int
    groups: tuple[range, ...]
    reads: tuple[Word, ...]
    places: tuple[int, ...]


@dataclass(frozen=True)
class Slot:
    start: int
    age: int
    work: Pass

    @property
    def end(self) -> int:
        """The clock of the last read."""
        return self.start + len(self.work.reads) - 1


def results_per_clock(design: Design, geometry: Geometry, layer: int) -> int:
    """Outputs leave one at a time, unless they go straight to the port."""
    plain = len(design.heads) == 1 and design.layers[layer].reduction is None
    return geometry.drain if plain or layer + 1 not in design.heads else 1


def padded_weights(design: Design, geometry: Geometry, layer: int) -> tuple[np.ndarray, list[Word]]:
    """A layer's weights as (neuron, word, column), and which word each is for."""
    blocks, words, start = [], [], 0
    for source, lag in taps(design.layers[layer]):
        size = design.size(source)
        block = design.layers[layer].weights[:, start : start + size]
        blocks.append(np.pad(block, ((0, 0), (0, -size % geometry.columns))))
        words += [(source, lag, word) for word in range(geometry.words(size))]
        start += size
    return np.hstack(blocks).reshape(len(blocks[0]), len(words), geometry.columns), words


def cut(design: Design, geometry: Geometry) -> list[Pass]:
    """Every pass, in layer order. Words whose weights are all zero are not read."""
    passes = []
    for index, layer in enumerate(design.layers):
        weights, words = padded_weights(design, geometry, index)
        used, width = (weights.any(axis=2) | bool(design.loadable_bits), results_per_clock(design, geometry, index))
        neurons, per_pass = range(layer.neurons), width * geometry.drain_cycles
        for first in neurons[::per_pass]:
            groups = tuple(neurons[start : start + width] for start in range(first, first + per_pass, width))
            needed = np.flatnonzero(np.asarray(used)[first : first + per_pass].any(axis=0)).tolist() or [0]
            passes.append(Pass(index, groups, tuple(words[word] for word in needed), tuple(needed)))
    return passes


def order(passes: list[Pass], geometry: Geometry, turnaround: int, split: int, pauses: Mapping[int, int]) -> list[Slot]:
    """One round, in which layers from `split` on work on the previous sample.

    A sum can be read `turnaround` clocks after the last read of its pass, plus its place in the drain.
    After the last pass of a layer in `pauses`, nothing starts for that many clocks.
    """
    queues = [deque(work for work in passes if (work.layer >= split) == age) for age in (0, 1)]
    readable: list[dict[Word, int]] = [{}, {}]

    def record(age: int, work: Pass, end: int) -> None:
        for lag, group in enumerate(work.groups):
            if group:
                readable[age][work.layer + 1, 0, group[0] // geometry.columns] = end + lag + turnaround

    # The previous round's new sample is this round's old one. At the latest, its passes closed that round.
    end = -1 - sum(len(work.reads) for work in queues[0])
    for work in queues[0]:
        end += len(work.reads)
        record(1, work, end)

    def earliest(age: int) -> int:
        reads, known = queues[age][0].reads, readable[age]
        return max(known.get(word, 0) - place for place, word in enumerate(reads))

    slots: list[Slot] = []
    while any(queues):
        now = slots[-1].end + 1 if slots else 0
        if pauses and slots and slots[-1].work.layer != queues[0][0].layer:
            now += pauses.get(slots[-1].work.layer, 0)
        # The sums of the pass before must have drained by the time that this one ends.
        start, younger = min(
            (max(earliest(age), now, now + geometry.drain_cycles - len(queues[age][0].reads)), 1 - age)
            for age in (0, 1)
            if queues[age]
        )
        slots.append(Slot(start, 1 - younger, queues[1 - younger].popleft()))
        record(slots[-1].age, slots[-1].work, slots[-1].end)
    return slots
