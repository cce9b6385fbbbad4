"""What `verify` hands to the bench inside the simulator."""

from dataclasses import dataclass

import numpy as np

from ..golden.build import Build

JOB_VARIABLE = "NEUROLOOM_JOB"


@dataclass(frozen=True, eq=False)
class Job:
    """`rows` are real input codes, and one takes about `clocks`. Each generated test may use `allowance` samples."""

    build: Build
    rows: np.ndarray
    weights: np.ndarray
    """Bytes for the weight port, if there is one."""
    clocks: int
    allowance: int
    seed: int
