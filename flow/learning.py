"""`learn`: streams rows through a learning core, and keeps the weights that it ends with."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..boards.catalogue import find_board
from ..golden import archive
from ..golden.data.samples import Samples, read_samples
from ..golden.data.sheet import open_sheet
from ..golden.errors import CheckFailed, InputError
from ..golden.hopfield.design import HopfieldDesign
from ..golden.hopfield.memory import Memory
from ..golden.learning.design import LearningDesign
from ..golden.learning.prepare import as_network
from ..golden.network import Network
from .backends import Backend, open_backend
from .directory import Directory, Report
from .learners import accuracy_of, write_learner
from .memories import MemoryStudy, write_memory
from .teaching import Critic, course_of

log = logging.getLogger(__name__)

MODEL = "model.npz"


def learn(
    directory: Path | str,
    data: Any,
    out: Path | str,
    *,
    target: Any = (),
    epochs: int = 1,
    rate: float | None = None,
    in_order: bool = False,
    on: str = "golden",
    port: str | None = None,
    critic: Critic | None = None,
    seed: int = 0,
) -> Report:
    """Trains the core in `directory`. `out` gets the same core with the learnt weights, and `model.npz`.

    For the reward rule, `critic(row number, action)` scores each action; without one, the right class earns
    1 and any other -1. Returns the report, whose `learnt` entry has each epoch's score.
    """
    folder, destination = Directory(directory), Directory(out)
    build, design = folder.build, folder.build.design
    if not build.step_interval:
        raise InputError(f"{directory} cannot learn; build it with --learn RULE")
    if epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {epochs}")
    destination.spare(data)
    sheet = open_sheet(data)
    samples = read_samples(sheet, target, build.columns.locate(sheet), design.features.count)
    for note in samples.notes:
        log.warning("Note: %s.", note)
    with open_backend(folder, on, port) as core:
        learnt = {"on": on, "rows": len(samples.rows)}
        if not isinstance(design, LearningDesign):
            if rate is not None or epochs > 1:
                raise InputError("a memory stores each pattern once, so --rate and --epochs do not apply")
            return _store(folder, destination, core, samples, learnt)
        assert isinstance(build.model, Network)
        course = course_of(design, build.model, samples, rate, critic)
        course, scores = replace(course, in_order=course.in_order or in_order), []
        answers = np.full((samples.numbers[-1] + 1, design.output.count), np.nan)
        for score, outputs in course.teach(core, epochs, seed):
            scores.append(score)
            log.debug("Epoch %d: %s %.4g", len(scores), course.metric, score)
            answers[samples.numbers] = design.output.decode(outputs)
        weights = design.weights_in(core(design.read_packets()))
    fmt = design.weight_format
    if (stuck := sum(np.count_nonzero((w == fmt.low) | (w == fmt.high)) for w in weights)) > design.image().size // 4:
        raise CheckFailed(f"learning diverged: {stuck} weights are at their limits. Use a lower --rate")
    design = replace(design, weights=weights)
    model = as_network(design, [layer * fmt.step for layer in weights], build.model)
    details = {
        "learnt": learnt | {"metric": course.metric, "scores": scores},
        "accuracy": accuracy_of(design, model, samples.rows),
    }

    def extras(staging: Path) -> None:
        archive.save(staging / MODEL, model)
        np.savetxt(staging / "answers.csv", answers, "%.9g", ",")

    board, front_lanes = find_board(build.board) if build.board else None, folder.report["learning"]["front_lanes"]
    return write_learner(destination, replace(build, design=design, model=model), board, front_lanes, details, extras)


def _store(folder: Directory, destination: Directory, core: Backend, samples: Samples, learnt: Report) -> Report:
    """Has the Hopfield engine store each row by Hebb's rule."""
    build, design = folder.build, folder.build.design
    assert isinstance(design, HopfieldDesign) and isinstance(build.model, Memory)
    patterns = core(design.packets(design.features.encode(samples.rows), store=1))
    design = design.with_weights(design.weights_in(core(design.read_packets())))
    study = MemoryStudy(build.model.with_learnt(design, patterns), None, (), (), 0)
    study.columns, board = build.columns, find_board(build.board) if build.board else None
    learnt |= {"patterns": len(study.stored), "stable": len(study.stored) - len(study.unstable(design))}
    return write_memory(
        *(study, design, destination, build.top, board, build.lanes, {"learnt": learnt}),
        extras=lambda staging: archive.save(staging / MODEL, study.memory),
    )
