"""Chooses integer weights, temperatures and a run length for a problem, from its figures alone."""

import numpy as np

from ..formats import Format
from ..hopfield.design import TEMPERATURE_FRACTION, HopfieldDesign, Mode
from ..quantise.ranges import common_step
from .problem import Problem

LEVELS = 32
PENALTY = 1.5
_SPARSE_DEGREE = 6
_EXACT_BITS, _ROUNDED_BITS, _TOUR_BITS = 14, 12, 9
# In units of a typical field's spread: from above the freezing point to where only the softest neurons move.
# A large problem freezes sooner, so it stays hot for longer. Sizes between these get a blend.
_SCHEDULES = {200: np.geomspace(0.6, 0.13, LEVELS), 800: np.linspace(0.7, 0.1, LEVELS)}
# For tours, in units of the penalty, which is the barrier that every change must cross.
_TOUR_HOT, _TOUR_COLD = 0.26, 0.14


def encode(problem: Problem, bits: int | None = None, penalty: float = PENALTY) -> HopfieldDesign:
    """An annealer with one replica. Weights are exact if they fit `bits`, and are otherwise rounded."""
    qubo = problem.qubo(penalty)
    weights = -2 * (qubo - np.diag(qubo.diagonal()))
    # Each neuron's field when every other is half on. Rounding keeps it, or errors would add up along rows.
    balance = weights.sum(axis=1) / 2 - qubo.diagonal()
    most = Format(bits or _EXACT_BITS).high
    step = common_step(np.append(np.unique(weights), qubo.diagonal()), most, 1e-12, np.abs(weights).max())
    if step:
        whole, bias = np.rint(weights / step), np.rint(-qubo.diagonal() / step)
    else:
        most = Format(bits or (_TOUR_BITS if problem.kind == "tsp" else _ROUNDED_BITS)).high
        step = max(np.abs(weights).max(), np.abs(balance).max() / len(qubo)) / most or 1.0
        whole = np.rint(np.triu(weights) / step)
        whole += whole.T
        bias = np.rint(-qubo.diagonal() / step if problem.kind == "tsp" else balance / step - whole.sum(axis=1) / 2)
    if problem.kind == "tsp":
        schedule = np.geomspace(_TOUR_HOT, _TOUR_COLD, LEVELS) * -whole[0, 1] / 2
    else:
        small, large = _SCHEDULES.values()
        schedule = small + (large - small) * np.interp(len(whole), list(_SCHEDULES), (0, 1))
        schedule *= np.sqrt(np.square(whole).sum(axis=1).mean()) / 2 or 1.0
    temperatures = np.rint(schedule * 2**TEMPERATURE_FRACTION)
    whole, bias, temperatures = (array.astype(np.int64) for array in (whole, bias, temperatures))
    return HopfieldDesign(whole, bias, Mode.ANNEAL, temperatures=temperatures)


def default_steps(problem: Problem) -> int:
    """Steps per replica in one run."""
    if problem.kind == "tsp":
        return problem.size**2
    # In a lattice or a ring, a wall between two good regions takes long to wander away.
    sparse = np.count_nonzero(problem.matrix) < _SPARSE_DEGREE * problem.size
    return max(problem.size**2 * (4 if sparse else 1) // 10, 20 * LEVELS)
