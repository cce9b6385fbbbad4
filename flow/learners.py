"""Builds learning cores."""

from dataclasses import dataclass, replace

import numpy as np

from ..boards.family import Board
from ..golden.accuracy import predicted_classes, relative_error
from ..golden.build import SAMPLES_KEPT, Build
from ..golden.errors import CheckFailed, InputError
from ..golden.learning.design import VALUE, WORD, LearningDesign, Rule
from ..golden.learning.model import Learner
from ..golden.learning.prepare import Prepared, as_network, prepare
from ..golden.network import Network
from ..hw.array.mac_array import DEFAULT_LANES
from ..hw.learning.core import LearningCore
from ..hw.learning.program import Program
from ..hw.target import PORTABLE, Target
from .directory import Directory, Report
from .study import Study
from .writing import Extras, write_core

_MOMENTA = {0.0: 0, 0.5: 1, 0.75: 2, 0.875: 3, 0.9375: 4}
_LANE_CELLS, _OTHER_CELLS = 420, 1000
_MOST_LANES = 256
_MEASURED_ROWS = 2000


@dataclass(frozen=True)
class Lesson:
    """The options of `build` that shape a learning core."""

    rule: str
    bits: int | None = None
    momentum: float = 0.0
    lanes: int | None = None
    dither: bool = True


def prepare_study(study: Study, lesson: Lesson, seed: int) -> Prepared:
    if lesson.rule not in list(Rule):
        raise InputError(f"unknown rule {lesson.rule!r}; choose from {', '.join(Rule)}")
    if lesson.momentum not in _MOMENTA or (lesson.momentum and lesson.rule not in (Rule.DELTA, Rule.BACKPROP)):
        raise InputError(f"--momentum is one of {', '.join(map(str, _MOMENTA))}, for delta and backprop")
    targets = None
    if not study.classifies and study.truth is not None:
        targets = study.samples.targets.astype(np.float64)
        targets = targets[~np.isnan(targets).any(axis=1)]
    rows, bits = study.samples.rows[:20_000], lesson.bits or WORD.bits
    prepared = prepare(study.network, rows, targets, Rule(lesson.rule), study.classifies, bits, seed)
    return replace(prepared, design=replace(prepared.design, momentum=_MOMENTA[lesson.momentum], dither=lesson.dither))


def _fit(design: LearningDesign, board: Board | None, lanes: int | None) -> tuple[LearningDesign, int]:
    """The design on the fewest lanes that are within a few percent of the quickest, and the front's lanes."""
    target = board.family.target if board else PORTABLE
    most = min(board.budget.dsp, (board.room.lut4 - _OTHER_CELLS) // _LANE_CELLS) if board else 0
    most = max(most, 2) if board else max(DEFAULT_LANES, lanes or 0)
    front = (min(most // 2, DEFAULT_LANES) if board else DEFAULT_LANES // 2) if design.front else 0
    most = min(most - front * bool(board), _MOST_LANES)
    if lanes is not None and not 1 <= lanes <= most:
        raise CheckFailed(f"{lanes} learning lanes do not fit. The nearest setting that works is --lanes {most}")
    designs = [replace(design, lanes=count) for count in ([lanes] if lanes else range(1, most + 1))]
    if board:
        designs = [design for design in designs if _weight_blocks(design, board) <= board.budget.bram - 6]
        if not designs:
            raise CheckFailed(
                f"the weights to learn do not fit the block RAM of {board.name}; "
                "use fewer --bits, no --momentum, or a smaller network"
            )
    return min(designs, key=lambda d: Program(d, target, front).step_interval * d.lanes**0.2), front


def _weight_blocks(design: LearningDesign, board: Board) -> int:
    def blocks(target: Target, width: int, depth: int) -> int:
        return board.family.arrange(width, depth)[0] if target.in_block(depth, writable=True) else 0

    program = Program(design, board.family.target)
    weights = blocks(program.weight_memories, design.lanes * design.weight_format.bits, len(design.image()))
    values = blocks(program.target, design.lanes * VALUE.bits, program.first_word(len(design.weights)))
    return weights * (1 + bool(design.momentum)) + values


def accuracy_of(design: LearningDesign, model: Network, rows: np.ndarray) -> Report:
    """Of inference, against the float model that has the same weights."""
    rows = rows[:_MEASURED_ROWS]
    fixed, reference = design.output.decode(Learner(design)(design.packets(design.features.encode(rows)))), model(rows)
    entry: Report = {"error": relative_error(fixed, reference), "rows": len(rows), "kept_aside": False}
    if design.classifies or model.picks_winner:
        entry["agreement"] = float(np.mean(predicted_classes(model, fixed) == predicted_classes(model, reference)))
    return entry | ({"error": 1 - entry["agreement"]} if model.picks_winner else {})


def write_learner(
    directory: Directory,
    build: Build,
    board: Board | None,
    front_lanes: int,
    details: Report,
    extras: Extras | None = None,
) -> Report:
    design = build.design
    assert isinstance(design, LearningDesign)
    core = LearningCore(design, board.family.target if board else PORTABLE, front_lanes)
    learning = {
        "rule": str(design.rule),
        "lanes": design.lanes,
        "front_lanes": front_lanes,
        "weights": sum(weights.size for weights in design.weights),
        "weight_bits": design.weight_format.bits,
        "weight_fraction": design.weight_format.fraction,
        "header": design.header,
        "step_cycles": core.step_interval,
    }
    build = replace(build, latency=core.latency, interval=core.interval, step_interval=core.step_interval)
    return write_core(directory, build, core, {"learning": learning} | details, extras=extras)


def build_learner(
    study: Study, directory: Directory, top: str, board: Board | None, lesson: Lesson, seed: int
) -> Report:
    prepared, columns, rows = prepare_study(study, lesson, seed), study.samples.columns, study.samples.rows
    model = as_network(prepared.design, prepared.floats, study.network)
    details = {"accuracy": accuracy_of(prepared.design, model, rows), "notes": study.notes}
    names = study.output_names if len(study.output_names) == model.output_count else model.classes
    names = names or tuple(f"y{k}" for k in range(model.output_count))
    design, front_lanes = _fit(prepared.design, board, lesson.lanes)
    samples = design.packets(
        design.features.encode(rows[np.random.default_rng(seed).permutation(len(rows))[:SAMPLES_KEPT]])
    )
    lanes = design.lanes + front_lanes
    build = Build(
        top, board.name if board else None, model, design, *design.ports, 0, 0, lanes, columns, names, samples
    )
    return write_learner(directory, build, board, front_lanes, details)
