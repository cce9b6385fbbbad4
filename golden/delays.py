"""How layers read earlier samples, in float and in integers alike."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def delayed(values: np.ndarray, source: int, lag: int) -> np.ndarray:
    """Rows as they were `lag` samples earlier. Before the first, an input is the first and any other value 0."""
    if not lag or not len(values):
        return values
    return np.pad(values, ((lag, 0), (0, 0)), "constant" if source else "edge")[: len(values)]


def taps(layer: Any) -> list[tuple[int, int]]:
    """A float or integer layer's sources, each with its lag."""
    return list(zip(layer.sources, layer.lags or [0] * len(layer.sources), strict=True))


def fed_back(layers: Sequence[Any]) -> set[int]:
    """The values, other than the input, that some layer reads a sample late."""
    return {source for layer in layers for source, lag in taps(layer) if source and lag}


def by_source(layer: Any, sizes: Callable[[int], int], columns: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Each source of a layer, with its part of an array whose last axis runs over the layer's operands."""
    ends = np.cumsum([sizes(source) for source in layer.sources])[:-1]
    return list(zip(layer.sources, np.split(columns, ends, axis=-1), strict=True))


class Past:
    """The last rows of the values that `layers` read late, so that a stream can be evaluated a block at a time."""

    def __init__(self, layers: Sequence[Any] = ()) -> None:
        lags = sorted((lag, source) for layer in layers for source, lag in taps(layer) if lag)
        self._depths = {source: lag for lag, source in lags}
        self._rows: dict[int, np.ndarray] = {}

    def delayed(self, values: np.ndarray, source: int, lag: int) -> np.ndarray:
        if not lag or source not in self._rows:
            return delayed(values, source, lag)
        return np.vstack([self._rows[source][-lag:], values])[: len(values)]

    def remember(self, values: Sequence[np.ndarray]) -> None:
        for source, depth in self._depths.items() if len(values[0]) else ():
            before = self._rows.get(source, np.repeat(delayed(values[source][:1], source, 1), depth, axis=0))
            self._rows[source] = np.vstack([before, values[source][-depth:]])[-depth:]


def in_turn(
    layers: Sequence[Any],
    models: Sequence[Callable[[np.ndarray], np.ndarray]],
    inputs: np.ndarray,
    sizes: Sequence[int],
    past: Past,
) -> dict[int, np.ndarray]:
    """The values that are fed back, which can only be had a row at a time. `models[k]` maps operands to outputs."""
    if not (wanted := fed_back(layers)):
        return {}
    lagged = {lag: past.delayed(inputs, 0, lag) for layer in layers for source, lag in taps(layer) if not source}
    values = {value: np.zeros((len(inputs) + 1, sizes[value]), inputs.dtype) for value in range(1, max(wanted) + 1)}
    for value in wanted:  # the spare last row holds what comes before the first
        values[value][-1:] = past.delayed(values[value][-1:], value, 1)
    reads = [taps(layer) for layer in layers]
    for row in range(len(inputs)):
        for value, rows in values.items():
            operands = [values[source][row - lag] if source else lagged[lag][row] for source, lag in reads[value - 1]]
            rows[row] = models[value - 1](np.concatenate(operands)[None])
    return {value: values[value][:-1] for value in wanted}


def gather(layer: Any, values: Any, dtype: Any = None, past: Past | None = None) -> np.ndarray:
    """A layer's operands, from values by number."""
    late = past.delayed if past else delayed
    return np.concatenate([late(values[source], source, lag) for source, lag in taps(layer)], axis=1, dtype=dtype)
