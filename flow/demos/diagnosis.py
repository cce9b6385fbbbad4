"""Ternary diagnosis: 6 symptoms, 2 diseases, 3 auxiliary cells and 3 treatments, learnt from made-up cases."""

import itertools
from pathlib import Path

import numpy as np

from ...golden.network import Network
from ...golden.training.cells import Cells, learn_cell
from ..building import build
from ..directory import Directory
from ..running import run

SYMPTOMS = ("swelling", "rash", "hair loss", "dizziness", "aching", "allergy")
TREATMENTS = ("treatment A", "treatment B", "treatment C")
# Made up, with no medical meaning. +1 is yes, -1 is no and 0 is not recorded. Each row has the six
# symptoms, then the two diseases, then the three treatments.
CASES = np.array(
    [
        [1, 1, 1, -1, 0, -1, 1, -1, 1, -1, 1],
        [1, -1, 1, -1, -1, 1, 1, -1, -1, -1, 1],
        [-1, -1, -1, 1, 1, -1, -1, 1, 1, 1, -1],
        [-1, 0, -1, 1, 1, 1, -1, 1, -1, 1, -1],
        [1, 1, 0, 1, 1, -1, 1, 1, 1, -1, -1],
        [1, 0, 1, 1, 1, 1, 1, 1, -1, -1, -1],
        [-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1],
        [-1, 1, -1, -1, 0, 1, -1, -1, -1, -1, -1],
    ]
)
# Fixed mixtures of the diseases and the allergy, which give the treatments what one layer could not.
_AUXILIARY = {"either": ([1, 1, 0], -1), "both": ([1, 1, 0], 1), "ill and allergic": ([1, 1, 2], 1)}
EVERY_INPUT = np.array(list(itertools.product((-1.0, 0.0, 1.0), repeat=len(SYMPTOMS))))


def learn_diagnosis() -> Network:
    cells, known = Cells(SYMPTOMS, ternary=True), dict(zip(SYMPTOMS, CASES.T, strict=False))
    for name, wanted in zip(("disease 1", "disease 2"), CASES.T[6:8], strict=True):
        cells.add(name, *learn_cell({symptom: known[symptom] for symptom in SYMPTOMS}, wanted))
        known[name] = wanted
    causes = ("disease 1", "disease 2", "allergy")
    for name, (weights, threshold) in _AUXILIARY.items():
        cells.add(name, dict(zip(causes, weights, strict=True)), threshold)
        known[name] = np.sign(np.dot(weights, [known[cause] for cause in causes]) - threshold)
    for name, wanted in zip(TREATMENTS, CASES.T[8:], strict=True):
        cells.add(name, *learn_cell({cell: known[cell] for cell in (*causes, *_AUXILIARY)}, wanted))
    return cells.network(("disease 1", "disease 2", *TREATMENTS))


def make(out: Path, board: str) -> None:
    build(learn_diagnosis(), EVERY_INPUT, out, board=board, name="diagnosis")
    floats, golden, rtl = (run(out, EVERY_INPUT, on=on).outputs for on in ("float", "golden", "rtl"))
    agree = np.count_nonzero(np.all((floats == golden) & (golden == rtl), axis=1))
    shown = {
        "Data": f"{len(CASES)} made-up cases, with no medical meaning",
        "Agreement": f"{agree} of {len(EVERY_INPUT)} inputs in float, golden and RTL",
    }
    with Directory(out).writing({"demo": shown}, fresh=False):
        pass
