"""`compare --learn`: learning curves in float and in fixed point."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from ..golden.errors import InputError
from ..golden.learning.floats import FloatLearner
from ..golden.learning.model import Learner
from ..golden.learning.prepare import as_network
from .charts import line_chart
from .directory import Directory, Report
from .learners import Lesson, prepare_study
from .pages import Section, write_page, write_table
from .study import Study
from .teaching import course_of

log = logging.getLogger(__name__)


def compare_learning(
    study: Study, directory: Directory, rule: str, widths: Iterable[int], epochs: int, seed: int
) -> Report:
    """Learning curves in float, and at each word length with and without dither."""
    prepared = prepare_study(study, Lesson(rule), seed)
    model = as_network(prepared.design, prepared.floats, study.network)
    course = course_of(prepared.design, model, study.samples)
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
