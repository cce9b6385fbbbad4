"""What `verify` hands to the bench inside the simulator."""

from dataclasses import dataclass

import numpy as np

from ..golden.build import Build

JOB_VARIABLE = "NEUROLOOM_JOB"


@dataclass(frozen=True, eq=False)
class Job:
    """`rows` are real input codes. `allowance` is how many samples each generated test may use."""

    build: Build
    rows: np.ndarray
    allowance: int
    seed: int
