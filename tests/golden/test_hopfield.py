import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import random_hopfield

from neuroloom import InputError, Memory
from neuroloom.flow.demos.dot_matrix import dot_matrix_digits
from neuroloom.flow.memories import recall
from neuroloom.golden.hopfield import dynamics
from neuroloom.golden.hopfield.design import HopfieldDesign, Mode, Outcome
from neuroloom.golden.hopfield.memory import capacity, couplings, recall_rate, with_noise

DIGITS = dot_matrix_digits()


@given(st.integers(0, 10**6), st.sampled_from(["async", "continuous"]))
def test_energy_falls_at_every_flip_down_to_a_minimum(seed, mode):
    rng = np.random.default_rng(seed)
    design = replace(random_hopfield(rng, mode, 12), limit=999)
    start = rng.integers(0, design.top + 1, 12)
    states, result = dynamics.trajectory(design, start), dynamics.run(design, start[None])
    assert (np.diff(dynamics.energy(design, states)) < 0).all()
    assert result.outcomes == Outcome.CONVERGED and np.array_equal(result.states[0], states[-1])
    neighbours = np.clip(states[-1] + np.vstack([np.eye(12, dtype=int), -np.eye(12, dtype=int)]), 0, design.top)
    assert dynamics.energy(design, neighbours).min() >= result.energies[0]


@pytest.mark.parametrize("temperature", [2, 9])
def test_a_small_network_samples_the_boltzmann_distribution(temperature):
    """The last neuron is free, which a plain sweep would flip every time."""
    weights = np.array([[0, 4, -3, 1, 0], [4, 0, 2, -5, 0], [-3, 2, 0, 3, 0], [1, -5, 3, 0, 0], [0] * 5])
    design = HopfieldDesign(
        weights, np.array([-1, 2, -2, 1, 0]), Mode.BOLTZMANN, temperatures=np.array([200, 16 * temperature])
    )
    states = np.array(list(itertools.product((0, 1), repeat=5)))
    law = np.exp((np.einsum("si,ij,sj->s", states, weights, states) / 2 + states @ design.bias) / temperature)
    samples = dynamics.run(design, np.column_stack([np.arange(20_000), np.full(20_000, 60)])).states
    counts = np.bincount(samples @ 2 ** np.arange(4, -1, -1), minlength=32)
    assert stats.chisquare(counts, law / law.sum() * len(samples)).pvalue > 0.001


def test_the_random_source():
    numbers = dynamics.draws(0, 1 << 20)
    bits = numbers[:, None] >> np.arange(32) & 1
    assert np.abs(bits.mean(axis=0) - 0.5).max() < 4 * 0.5 / 1024
    for lag in (1, 2, 3, 4, 11, 64):  # replicas take every few draws
        pairs = (numbers[:-lag] >> 27) * 32 + (numbers[lag:] >> 27)
        assert 0.001 < stats.chisquare(np.bincount(pairs, minlength=1024)).pvalue < 0.9999
    assert stats.kstest(numbers / 2**32, "uniform").pvalue > 0.001
    firsts = np.array([dynamics.draws(seed, 1)[0] for seed in range(20_000)]) / 2**32
    assert stats.kstest(firsts, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(firsts[:-1], firsts[1:])[0, 1]) < 0.03


@pytest.mark.parametrize("update", ["sync", "async", "continuous"])
def test_ten_digits_are_recalled_in_float_and_fixed_point(update):
    memory = Memory(couplings(DIGITS, "projection"), DIGITS, update=update)
    design = memory.quantise(6)
    for model in (memory, lambda rows: recall(design, rows)):
        assert recall_rate(memory, model, 0.1) >= 0.99
        assert recall_rate(memory, model, 0.2) >= 0.97


@pytest.mark.parametrize("update", ["sync", "async"])
def test_golden_follows_the_float_dynamics_when_weights_are_exact(update):
    rng = np.random.default_rng(0)
    patterns = rng.integers(0, 2, (7, 32))
    memory = Memory(couplings(patterns, "hebb"), patterns, update=update)
    rows = with_noise(patterns, 0.3, 40, rng)[1]
    weights = np.rint(memory.weights * 32).astype(int)
    design = HopfieldDesign(2 * weights, -weights.sum(axis=1), Mode(update))
    assert np.array_equal(recall(design, rows), memory(rows))


def test_capacities():
    hebb, storkey, projection = (capacity(rule, 100) for rule in ("hebb", "storkey", "projection"))
    assert 0.11 <= hebb <= 0.16 and 1.5 * hebb < storkey < projection


def test_bad_designs_are_refused():
    with pytest.raises(InputError, match=r"not symmetric: \[0, 1\] is 1 and \[1, 0\] is 2"):
        HopfieldDesign(np.array([[0, 1], [2, 0]]), np.zeros(2, int))
    with pytest.raises(InputError, match="to itself"):
        HopfieldDesign(np.eye(2, dtype=int), np.zeros(2, int))
    with pytest.raises(InputError, match="2049 neurons"):
        couplings(np.zeros((1, 2049)), "hebb")
