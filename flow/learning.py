"""`learn`: streams rows through a learning core, and keeps the weights that it ends with."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..boards.catalogue import find_board
from ..golden import archive
from ..golden.accuracy import task_truth
from ..golden.build import Build
from ..golden.data.samples import Samples, read_samples
from ..golden.data.sheet import open_sheet
from ..golden.errors import CheckFailed, InputError
from ..golden.hopfield.memory import Memory
from ..golden.learning.design import LearningDesign, Rule
from ..golden.learning.floats import FloatLearner
from ..golden.learning.model import Learner
from ..golden.learning.prepare import as_network
from ..golden.network import Network
from .backends import open_backend
from .charts import line_chart
from .directory import Directory, Report
from .learners import Lesson, accuracy_of, prepare_study, write_learner
from .pages import Section, write_page, write_table
from .study import Study
from .teaching import Course, Critic

log = logging.getLogger(__name__)

MODEL = "model.npz"


def _course(design: LearningDesign, model: Any, samples: Samples, rate: float | None, critic: Critic | None) -> Course:
    truth = None
    if design.rule not in (Rule.HEBB, Rule.COMPETITIVE):
        truth = task_truth(model, samples.targets, design.classifies)
        usable = truth is not None and (truth >= 0 if design.classifies else ~np.isnan(truth).any(axis=1)).any()
        if not usable and not critic:
            raise InputError(f"--learn {design.rule} needs the model's classes or outputs; name them with --target")
    in_order = bool(samples.time_order) or (isinstance(model, Network) and model.has_memory)
    return Course(design, design.features.encode(samples.rows), truth, in_order, rate, critic)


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
    if not isinstance(design, LearningDesign):
        raise InputError(f"{directory} cannot learn; build it with --learn RULE")
    if epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {epochs}")
    destination.spare(data)
    samples = read_samples(data, target, build.columns.locate(open_sheet(data)), design.features.count)
    for note in samples.notes:
        log.warning("Note: %s.", note)
    course = _course(design, build.model, samples, rate, critic)
    course, scores = replace(course, in_order=course.in_order or in_order), []
    answers = np.full((samples.numbers[-1] + 1, design.output.count), np.nan)
    with open_backend(folder, on, port) as core:
        for score, outputs in course.teach(core, epochs, seed):
            scores.append(score)
            log.debug("Epoch %d: %s %.4g", len(scores), course.metric, score)
            answers[samples.numbers] = design.output.decode(outputs)
        weights = design.weights_in(core(design.read_packets()))
    fmt = design.weight_format
    if (stuck := sum(np.count_nonzero((w == fmt.low) | (w == fmt.high)) for w in weights)) > design.image().size // 4:
        raise CheckFailed(f"learning diverged: {stuck} weights are at their limits. Use a lower --rate")
    design = replace(design, weights=weights)
    model = _model(build, design, course, samples)
    details: Report = {"learnt": {"on": on, "rows": len(samples.rows), "metric": course.metric, "scores": scores}}
    if isinstance(model, Network):
        details["accuracy"] = accuracy_of(design, model, samples.rows)
    board, front_lanes = find_board(build.board) if build.board else None, folder.report["learning"]["front_lanes"]
    write_learner(destination, replace(build, design=design, model=model), board, front_lanes, details)
    with destination.writing({}, fresh=False) as staging:
        archive.save(staging / MODEL, model)
        np.savetxt(staging / "answers.csv", answers, "%.9g", ",")
    return destination.report


def _model(build: Build, design: LearningDesign, course: Course, samples: Samples) -> Network | Memory:
    floats = [weights * design.weight_format.step for weights in design.weights]
    if isinstance(build.model, Network):
        return as_network(design, floats, build.model)
    assert isinstance(build.model, Memory)
    couplings = floats[0][:, :-1] * (1 - np.eye(design.neurons))
    return replace(build.model, weights=couplings, patterns=np.vstack([build.model.patterns, course.codes > 0]))


def compare_learning(
    study: Study, directory: Directory, rule: str, widths: Iterable[int], epochs: int, seed: int
) -> Report:
    """Learning curves in float, and at each word length with and without dither."""
    prepared = prepare_study(study, Lesson(rule), seed)
    model = as_network(prepared.design, prepared.floats, study.network)
    course = _course(prepared.design, model, study.samples, None, None)
    if course.truth is None:
        raise InputError(f"--learn {rule} has no target, so there is no learning curve to compare")
    cores: dict[tuple[Any, bool], Any] = {
        ("float", False): FloatLearner(course.design, prepared.activation, prepared.floats)
    }
    for bits in widths:
        for dither in (True, False):
            cores[bits, dither] = Learner(prepare_study(study, Lesson(rule, bits, dither=dither), seed).design)
    curves = []
    for (bits, dither), core in cores.items():
        log.info("Learning in %s", bits if bits == "float" else f"{bits} bits")
        scores = [score for score, _ in course.teach(core, epochs, seed)]
        curves.append({"bits": bits, "dither": dither, course.metric: scores[-1], "scores": scores})
    rows = [{key: value for key, value in curve.items() if key != "scores"} for curve in curves]
    text = "Each row is scored before it is learnt from. Without dither, updates below half a step vanish."
    sections = [Section("Learning curves", text, [_chart(curves, course.metric, d) for d in (True, False)], rows)]
    report = {"learning_curves": curves}
    with directory.writing(report, fresh=False, only=("learning_curves",)) as staging:
        write_table(staging / "sweep.csv", rows)
        write_page(staging, "Learning in fixed point against float", {"rule": rule, "epochs": epochs}, sections, report)
    return report


def _chart(curves: Sequence[Report], metric: str, dither: bool) -> str:
    shown = [curve for curve in curves if curve["dither"] == dither or curve["bits"] == "float"]
    series = {f"{c['bits']}{' bits' * (c['bits'] != 'float')}": list(enumerate(c["scores"], 1)) for c in shown}
    return line_chart(series, f"epoch, {'with' if dither else 'without'} dither", metric)
