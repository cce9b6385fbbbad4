"""The golden model of an engine's whole input stream, in which a design that learns changes as it goes."""

import itertools
from dataclasses import astuple

import numpy as np

from ..arithmetic import saturate
from ..formats import Format
from . import dynamics
from .design import HopfieldDesign
from .dynamics import Runs


class Session:
    """Call it with rows of packets for rows of states. `design` has the weights so far, and `runs` the last call's."""

    def __init__(self, design: HopfieldDesign) -> None:
        self.design = design

    def reset(self) -> None:
        """As `rst` does: nothing but the weights outlasts a run."""

    def __call__(self, packets: np.ndarray) -> np.ndarray:
        return self.run(packets).states

    def run(self, packets: np.ndarray) -> Runs:
        if not self.design.header or not len(packets):
            self.runs = dynamics.run(self.design, packets[:, self.design.header :])
            return self.runs
        header, states = np.split(np.clip(packets, 0, 1), [self.design.header], axis=1)
        kinds, planes, parts = np.where(header[:, 0], 1, 2 * header[:, 1]), header[:, 2:6] @ [1, 2, 4, 8], []
        for kind, group in itertools.groupby(range(len(packets)), kinds.__getitem__):
            rows = list(group)
            if kind:
                parts.append(self._store(states[rows]) if kind == 1 else self._read(states[rows], planes[rows]))
            else:
                parts.append(dynamics.run(self.design, states[rows]))
        self.runs = Runs(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))
        return self.runs

    def _store(self, patterns: np.ndarray) -> Runs:
        design, halves = self.design, self.design.weights // 2
        for spins in 2 * patterns - 1:
            halves = saturate(halves + design.hebb_step * np.outer(spins, spins), Format(design.hebb_bits))
            np.fill_diagonal(halves, 0)
        self.design = design.with_weights(2 * halves)
        return _lesson(patterns, np.full(len(patterns), 2 * design.size), rounds=2)

    def _read(self, marks: np.ndarray, planes: np.ndarray) -> Runs:
        sums = np.array([self.design.weights[row > 0].sum(axis=0) // 2 for row in marks])
        bits = sums >> planes[:, None] & (planes < self.design.hebb_bits)[:, None]
        return _lesson(bits, np.maximum(marks.sum(axis=1), 1), rounds=1)


def _lesson(states: np.ndarray, rows: np.ndarray, rounds: int) -> Runs:
    zeros = np.zeros(len(states), np.int64)
    return Runs(states, zeros, zeros, zeros, zeros, rows, zeros + rounds)
