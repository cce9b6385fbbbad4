"""A dimod sampler on the Hopfield engine. It needs the `dimod` extra."""

from typing import Any

import dimod
import numpy as np

from ..boards.hopfield_fitting import fit_layout
from ..golden.problems.encoding import default_steps, encode
from ..golden.problems.problem import Problem
from .solving import DEFAULT_RUNS, anneal, run_inputs


class HopfieldSampler(dimod.Sampler):
    """Each read is one run of the golden model, which gives the states that the hardware would."""

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {"num_reads": [], "steps": [], "seed": []}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(
        self, bqm: Any, num_reads: int = DEFAULT_RUNS, steps: int | None = None, seed: int = 0, **others: Any
    ) -> Any:
        self.remove_unknown_kwargs(**others)
        labels = list(bqm.variables)
        if not labels:
            return dimod.SampleSet.from_samples_bqm([], bqm)
        linear, (rows, columns, couplings), _ = bqm.binary.to_numpy_vectors(labels)
        matrix = np.diag(linear.astype(np.float64))
        matrix[np.minimum(rows, columns), np.maximum(rows, columns)] = couplings
        problem = Problem.of_matrix(matrix, "qubo")
        bits = anneal(
            fit_layout(encode(problem), None, None), run_inputs(num_reads, steps or default_steps(problem), seed)
        )
        values = 2 * bits - 1 if bqm.vartype is dimod.SPIN else bits
        return dimod.SampleSet.from_samples_bqm((values.astype(np.int8), labels), bqm)
