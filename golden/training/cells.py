"""Threshold cells with weights set by hand. They are exact in fixed point, ties included."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import InputError
from ..functions import Function
from ..grid import Grid
from ..network import Dense, Network


class Cells:
    """A network of named cells. A cell may read the inputs and any cell before it, so connections can skip layers.

    With `ternary`, values are +1 (yes), -1 (no) and 0 (not recorded), and a cell gives the sign of its sum.
    Otherwise values are 0 and 1, and a cell fires when its sum reaches its threshold.
    """

    def __init__(self, inputs: Sequence[str], ternary: bool = False) -> None:
        self._inputs, self._ternary = tuple(inputs), ternary
        self._cells: dict[str, tuple[Mapping[str, float], float]] = {}

    def add(self, name: str, weights: Mapping[str, float], threshold: float = 0) -> "Cells":
        known = (*self._inputs, *self._cells)
        if name in known or not weights or not set(weights) <= set(known):
            raise InputError(f"cell {name!r} needs a new name, and weights on inputs or on earlier cells")
        self._cells[name] = weights, threshold
        return self

    def mcculloch_pitts(
        self, name: str, excitatory: Sequence[str], threshold: int, inhibitory: Sequence[str] = ()
    ) -> "Cells":
        """Fires if at least `threshold` excitatory inputs do, unless an inhibitory one vetoes it."""
        veto = min(threshold - len(excitatory) - 1, -1)
        return self.add(name, dict.fromkeys(excitatory, 1) | dict.fromkeys(inhibitory, veto), threshold)

    def network(self, outputs: Sequence[str]) -> Network:
        if not outputs or not set(outputs) <= set(self._cells):
            raise InputError("the outputs must be cells that have been added")
        depth = dict.fromkeys(self._inputs, 0)
        for name, (weights, _) in self._cells.items():
            depth[name] = 1 + max(depth[source] for source in weights)
        read = {source for weights, _ in self._cells.values() for source in weights}
        levels = sorted({depth[name] for name in self._cells if name in read})
        groups = [
            list(self._inputs),
            *([n for n in self._cells if n in read and depth[n] == level] for level in levels),
            list(outputs),
        ]
        layers = []
        for index, group in enumerate(groups[1:], 1):
            sources = [v for v in range(index) if any(set(groups[v]) & set(self._cells[name][0]) for name in group)]
            matrix = np.array(
                [[self._cells[n][0].get(source, 0) for v in sources for source in groups[v]] for n in group], float
            )
            bias = -np.array([self._cells[name][1] for name in group], float)
            layers.append(
                Dense(
                    f"layer{index}",
                    tuple(sources),
                    matrix,
                    bias,
                    Function("ternary" if self._ternary else "step"),
                    exact=True,
                )
            )
        grid, count = Grid.of(1, 0, -self._ternary, 1).flat((len(self._inputs),)), len(outputs)
        return Network(
            len(self._inputs), tuple(layers), (len(layers),), np.ones(count), np.zeros(count), (), self._inputs, grid
        )


def learn_cell(
    inputs: Mapping[str, np.ndarray], wanted: np.ndarray, epochs: int = 1000
) -> tuple[dict[str, float], float]:
    """Whole weights and a threshold for a ternary cell, by the perceptron rule on cases where `wanted` is +1 or -1."""
    cases = np.column_stack([*inputs.values(), -np.ones(len(wanted))])[wanted != 0] * wanted[wanted != 0, None]
    weights = np.zeros(cases.shape[1])
    for _ in range(epochs * len(cases)):
        if not (wrong := np.flatnonzero(cases @ weights <= 0)).size:
            return dict(zip(inputs, weights.tolist(), strict=False)), float(weights[-1])
        weights += cases[wrong[0]]
    raise InputError("no single cell gives these cases; add auxiliary cells for it to read")
