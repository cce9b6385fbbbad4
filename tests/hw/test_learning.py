from dataclasses import replace

import numpy as np
import pytest
from support import small_network

from neuroloom import radial_basis, train
from neuroloom.boards.catalogue import BOARDS
from neuroloom.golden.learning.design import Command, Rule
from neuroloom.golden.learning.model import Learner
from neuroloom.golden.learning.prepare import prepare
from neuroloom.hw import PORTABLE, LearningCore, StreamCore, to_verilog
from neuroloom.sim.compiled.core import CompiledCore
from neuroloom.sim.vectors import lessons

ROWS = np.random.default_rng(0).normal(size=(200, 5))


def chain(sizes, hidden="relu"):
    return small_network(sizes, [hidden] * (len(sizes) - 2) + ["linear"])


CASES = {
    "backprop": (lambda: chain((5, 9, 3)), "backprop", True, {"lanes": 4}),
    "deep": (lambda: chain((5, 3, 7, 2), "tanh"), "backprop", False, {"lanes": 8, "momentum": 3}),
    "one lane": (lambda: chain((5, 2, 1), "sigmoid"), "backprop", False, {"lanes": 1, "dither": False}),
    "perceptron": (lambda: chain((5, 4)), "perceptron", True, {"lanes": 6}),
    "delta": (lambda: chain((5, 1)), "delta", False, {"lanes": 6}),
    "delta on a front": (lambda: radial_basis(ROWS[:3], 0.5), "delta", True, {"lanes": 2}),
    "reward": (lambda: chain((5, 4, 3)), "reward", True, {"lanes": 3}),
    "oja": (lambda: chain((5, 2)), "hebb", False, {"lanes": 3}),
    "map": (lambda: train("som", ROWS, grid=(3, 4), epochs=1).model, "competitive", False, {"lanes": 3}),
    "wide": (lambda: chain((5, 70, 2)), "backprop", True, {"lanes": 34}),
    "one output": (lambda: chain((5, 9, 7, 1)), "backprop", False, {"lanes": 3}),
}


@pytest.mark.parametrize("name", CASES)
def test_outputs_weights_and_cycles_equal_golden(name):
    model, rule, classifies, settings = CASES[name]
    rng = np.random.default_rng(len(name))
    bits = int(rng.choice([9, 16]))
    design = replace(prepare(model(), ROWS, None, Rule(rule), classifies, bits, 0).design, **settings)
    engine = LearningCore(design, rng.choice([PORTABLE, *(board.family.target for board in BOARDS.values())]), 2)
    core = CompiledCore.from_verilog(to_verilog(StreamCore(engine), "core").encode(), "core", design.ports, 9999)
    golden, codes = Learner(design), design.features.encode(ROWS)
    packets = lessons(design, design.packets(codes), 400, rng)
    assert np.array_equal(core(packets), golden(packets))
    learnt = design.weights_in(core(design.read_packets()))
    for ours, theirs, before in zip(learnt, golden.weights, design.weights, strict=True):
        assert np.array_equal(ours, theirs) and not np.array_equal(ours, before)
    for command, interval in ((Command.INFER, engine.interval), (Command.LEARN, engine.step_interval)):
        core(design.packets(codes[:4], command=command))
        assert np.diff(core.clocks[:, 0]).tolist() == [interval] * 3
        assert np.diff(core.clocks)[:, 0].tolist() == [engine.latency] * 4
