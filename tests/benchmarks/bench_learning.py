"""Learning on the chip. Targets: digits at 95% in RTL; a step in 3.5 inferences; 2 billion updates a second."""

import itertools

import numpy as np
import pandas as pd
from common import limit, real, table
from sklearn.datasets import load_digits

import neuroloom
from neuroloom.flow.backends import open_backend
from neuroloom.flow.demos.dot_matrix import dot_matrix_digits
from neuroloom.flow.learners import Lesson, prepare_study
from neuroloom.flow.study import Study
from neuroloom.flow.teaching import Course
from neuroloom.golden.hopfield.memory import Memory, couplings, with_noise
from neuroloom.golden.learning.design import Command
from neuroloom.golden.learning.floats import FloatLearner
from neuroloom.golden.learning.model import Learner

EPOCHS = 15
_ROWS, _LABELS = load_digits(return_X_y=True)
TRAIN, TEST = ((_ROWS[part], _LABELS[part]) for part in np.split(np.random.default_rng(0).permutation(1797), [1347]))


def untrained(hidden):
    return neuroloom.train("mlp", TRAIN[0], target=TRAIN[1], hidden=hidden, epochs=0).model


def word_lengths():
    study = Study(untrained(32), *TRAIN, (), "values", 0)
    for bits, dither in ((None, True), (16, True), (16, False), (10, True), (10, False), (8, True), (8, False)):
        prepared = prepare_study(study, Lesson("backprop", bits, dither=dither), 0)
        design = prepared.design
        core = Learner(design) if bits else FloatLearner(design, prepared.activation, prepared.floats)
        list(Course(design, design.features.encode(TRAIN[0]), TRAIN[1], False).teach(core, EPOCHS, 0))
        right = core(design.packets(design.features.encode(TEST[0]))).argmax(axis=1) == TEST[1]
        yield {"weight bits": bits or "float", "dither": dither if bits else "", "test accuracy": f"{right.mean():.2%}"}


def on_board(folder, hidden, board, clock):
    learning = neuroloom.build(
        untrained(hidden), TRAIN[0], folder / "a", target=TRAIN[1], learn="backprop", board=board
    )["learning"]
    neuroloom.learn(folder / "a", TRAIN[0], folder / "b", target=TRAIN[1], epochs=EPOCHS, on="rtl")
    right = neuroloom.run(folder / "b", TEST[0], on="rtl").outputs.argmax(axis=1) == TEST[1]
    directory, cycles = neuroloom.Directory(folder / "a"), []
    with open_backend(directory, "rtl") as core:
        for command in (Command.INFER, Command.LEARN):
            core(directory.build.design.packets(directory.build.samples[:3, learning["header"] :], command=command))
            cycles.append(int(np.diff(core.clocks[:, 0]).max()))
    used = neuroloom.synth(folder / "a", clock=clock)
    return {
        "network": f"64-{hidden}-10",
        "board": board,
        "lanes": learning["lanes"],
        "test accuracy": f"{right.mean():.2%}",
        "cycles: inference, step": f"{cycles[0]}, {cycles[1]}",
        "ratio": cycles[1] / cycles[0],
        "LUT4, DSP, RAM": f"{used['lut4']}, {used['dsp']}, {used['bram']}",
        "clock, Fmax": f"{used['clock_mhz']:g}, {used['fmax_mhz']:.1f}",
        "critical path": limit(used),
        "G updates/s": learning["weights"] * used["fmax_mhz"] / cycles[1] / 1000,
    }


def turbine(folder):
    years = pd.read_csv(real("data/turbine_emission.csv")).drop(columns="CO")
    year = years.pop("datetime").str[:4]
    first, later = years[year == year.min()], years[year > year.min()]
    model = neuroloom.train("mlp", first, target="NOX").model
    for rule in ("delta", "backprop"):
        neuroloom.build(model, first, folder / "a", target="NOX", learn=rule)
        frozen = np.sqrt(np.mean((neuroloom.run(folder / "a", later).outputs[:, 0] - later.NOX) ** 2))
        learnt = neuroloom.learn(folder / "a", later, folder / "b", target="NOX", in_order=True, on="rtl")["learnt"]
        yield {"rule": rule, "rows": len(later), "RMSE frozen": frozen, "RMSE on line": learnt["scores"][0]}


def hebb(folder):
    """The largest set of digits that Hebb's rule keeps stable in float, and all ten."""
    digits = dot_matrix_digits()
    sets = (list(chosen) for count in range(10, 0, -1) for chosen in itertools.combinations(range(10), count))
    held = next(k for k in sets if (Memory(couplings(digits[k], "hebb"), digits[k])(digits[k]) == digits[k]).all())
    empty = neuroloom.train("hopfield", digits, epochs=0).model
    report = neuroloom.build(empty, None, folder / "a", learn="hebb", board="icebreaker")
    of_ten, of_set = (
        neuroloom.learn(folder / "a", rows, folder / "b", on="rtl")["learnt"]["stable"]
        for rows in (digits, digits[held])
    )
    clean, noisy = with_noise(digits[held], 0.1, 200, np.random.default_rng(0))
    recalled = (neuroloom.run(folder / "b", noisy, on="rtl").outputs == clean).all(axis=1)
    used = neuroloom.synth(folder / "b")
    return {
        "digits": held,
        "stable": of_set,
        "recall at 10% noise": f"{recalled.mean():.1%}",
        "stable of all ten": of_ten,
        "lanes, cycles to store": f"{report['engine']['lanes']}, {report['engine']['store_cycles']}",
        "LUT4, RAM, Fmax on iCEBreaker": f"{used['lut4']}, {used['bram']}, {used['fmax_mhz']:.1f}",
    }


def main(folder):
    table("Digits from random weights, by word length", word_lengths())
    table("Gas-turbine NOx after the first year", turbine(folder))
    table("Dot-matrix digits stored by Hebb's rule in the Hopfield engine, in RTL", [hebb(folder)])
    cores = ((32, "icebreaker", None), (64, "ulx3s", 90))
    table("Digits from random weights, in RTL", (on_board(folder, *core) for core in cores))
