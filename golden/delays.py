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


def in_turn(
    layers: Sequence[Any],
    models: Sequence[Callable[[np.ndarray], np.ndarray]],
    inputs: np.ndarray,
    sizes: Sequence[int],
) -> dict[int, np.ndarray]:
    """The values that are fed back, which can only be had a row at a time. `models[k]` maps operands to outputs."""
    if not (wanted := fed_back(layers)):
        return {}
    lagged = {lag: delayed(inputs, 0, lag) for layer in layers for source, lag in taps(layer) if not source}
    values = {value: np.zeros((len(inputs) + 1, sizes[value]), inputs.dtype) for value in range(1, max(wanted) + 1)}
    reads = [taps(layer) for layer in layers]
    for row in range(len(inputs)):
        for value, rows in values.items():  # the spare last row holds the zeros that come before the first
            operands = [values[source][row - lag] if source else lagged[lag][row] for source, lag in reads[value - 1]]
            rows[row] = models[value - 1](np.concatenate(operands)[None])
    return {value: values[value][:-1] for value in wanted}


def gather(layer: Any, values: Any, dtype: Any = None) -> np.ndarray:
    """A layer's operands, from values by number."""
    return np.concatenate([delayed(values[source], source, lag) for source, lag in taps(layer)], axis=1, dtype=dtype)
