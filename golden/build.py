"""What a build directory records of its core, so that it works when moved or when the model is gone."""

from dataclasses import dataclass

import numpy as np

from .data.samples import Columns
from .design import Design
from .network import Network
from .ports import Port


@dataclass(frozen=True, eq=False)
class Build:
    top: str
    board: str | None
    network: Network
    design: Design
    input: Port
    output: Port
    latency: int
    interval: int
    multipliers: int
    columns: Columns
    output_names: tuple[str, ...]
    samples: np.ndarray
    """A few real rows as input codes, for `verify`."""
    probe: np.ndarray
    """For each value of the core's `probe_index`: the layer, first neuron and number of sums shown."""
