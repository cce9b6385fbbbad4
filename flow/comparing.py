"""`compare`: fixed point against float, over word lengths, rounding modes and faults."""

import logging
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..boards.catalogue import find_board
from ..boards.estimate import count_blocks, estimate, memories_of
from ..boards.family import Board
from ..boards.fitting import fit_plan
from ..boards.hopfield_fitting import fit_layout, logic_cells
from ..golden import faults
from ..golden.data.samples import Column
from ..golden.errors import CheckFailed, InputError
from ..golden.formats import Rounding
from ..golden.hopfield.boltzmann import BoltzmannMachine
from ..golden.hopfield.memory import Memory
from ..golden.importers import load_model
from ..golden.learning.design import WORD
from ..golden.learning.prepare import FEWEST_BITS
from ..golden.network import Network
from ..golden.quantise.quantiser import Quantised, Widths
from ..golden.quantise.search import DEFAULT_TOLERANCE, check_bits, check_tolerance, meet_tolerance
from ..hw.array.mac_array import DEFAULT_LANES
from ..hw.hopfield.engine import Hopfield
from .charts import line_chart
from .curves import compare_learning
from .diagnosis import diagnose
from .directory import Directory, Report
from .machines import fewest_bits, machine_error
from .memories import MemoryStudy
from .pages import Section, accuracy_facts, write_page, write_table
from .study import Study

log = logging.getLogger(__name__)

FAULT_RATES = (0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
_TRIALS = 5
_ESTIMATE_BOARD = "ulx3s"
_APART = {"error": "together", "error_weights": "weights alone", "error_activations": "activations alone"}
_ROUNDED = {"error": "nearest", "error_floor": "floor", "error_half_even": "half to even", "error_half_up": "half up"}


def compare(
    model: Any,
    data: Any,
    out: Path | str,
    *,
    target: Any = (),
    inputs: Sequence[Column] = (),
    bits: Iterable[int] = range(4, 17),
    tolerance: float = DEFAULT_TOLERANCE,
    board: str | None = None,
    output: str = "values",
    fault_rates: Sequence[float] = FAULT_RATES,
    learn: str | None = None,
    epochs: int = 8,
    seed: int = 0,
) -> Report:
    """Writes `report.json`, `sweep.csv` and `report.html` into `out`, and returns the report."""
    if not (widths := sorted(set(bits))):
        raise InputError("--bits names no word length; write it as 4:16")
    for width in widths:
        check_bits(width)
    if not all(0 < rate <= 1 for rate in fault_rates):
        raise InputError("fault rates must be above 0 and at most 1")
    check_tolerance(tolerance)
    directory, loaded, chosen = Directory(out), load_model(model), find_board(board or _ESTIMATE_BOARD)
    if learn:
        if not isinstance(loaded, Network) or epochs < 1:
            raise InputError("learning curves need a network with a target, and --epochs of at least 1")
        widths = [width for width in widths if FEWEST_BITS <= width <= WORD.bits]
        study = Study(loaded, data, target, inputs, "values", seed)
        return compare_learning(study, directory, learn, widths[:: 1 + len(widths) // 7], epochs, seed)
    if isinstance(loaded, BoltzmannMachine):
        report, damages = _of_machine(loaded, widths, tolerance)
    elif isinstance(loaded, Memory):
        report, damages = _of_memory(MemoryStudy(loaded, data, target, inputs, seed), widths, tolerance, chosen)
    else:
        report, damages = _of_network(
            Study(loaded, data, target, inputs, output, seed), widths, tolerance, chosen, board is None
        )
    log.info("Injecting faults")
    rng = np.random.default_rng(seed)
    report["faults"] = [
        {"fault": fault, "rate": rate} | _mean([damage(rate, rng) for _ in range(_TRIALS)])
        for fault, damage in damages.items()
        for rate in sorted(fault_rates)
    ]
    options = {
        "--target": target,
        "--inputs": inputs,
        "--board": board,
        "--output": output != "values" and output,
        "--seed": seed,
    }
    report["recommended"]["command"] = _command(model, data, options, report["recommended"].pop("options"))
    report["estimated_for"] = chosen.name
    log.info("Drawing the report")
    # Beside a build, the comparison is added to its report.
    with directory.writing(report, fresh=False, only=("sweep", "faults", "recommended", "estimated_for")) as staging:
        write_table(staging / "sweep.csv", report["sweep"])
        facts = {"recommended": report["recommended"]["summary"]} | accuracy_facts(report["accuracy"])
        write_page(staging, "Fixed point against float", facts, _sections(report, tolerance), report)
    return report


Damages = dict[str, Callable[[float, np.random.Generator], Report]]


def _figures(accuracy: Report) -> Report:
    return {key: value for key, value in accuracy.items() if key in ("error", "agreement", "fixed_score", "fixed_rmse")}


def _mean(trials: list[Report]) -> Report:
    return {key: float(np.mean([trial[key] for trial in trials])) for key in _figures(trials[0])}


def _of_network(
    study: Study, widths: list[int], tolerance: float, board: Board, few_lanes: bool
) -> tuple[Report, Damages]:
    def at(weight_bits: int, bits: int) -> Quantised:
        return study.quantiser(Widths.uniform(study.network, weight_bits, bits))

    sweep, wide = [], min(widths[-1] + 4, 24)
    for bits in widths:
        log.debug("Trying %d bits", bits)
        quantised = at(bits, bits)
        variants = {
            "error_weights": at(bits, wide),
            "error_activations": at(wide, bits),
            "error_floor": quantised.with_rounding(Rounding.FLOOR),
            "error_half_even": quantised.with_rounding(Rounding.HALF_EVEN),
        }
        entry = {"bits": bits} | _figures(study.accuracy(study.judge(quantised)))
        entry |= {key: study.judge(variant).error for key, variant in variants.items()}
        try:
            plan = fit_plan(quantised.design, board, DEFAULT_LANES if few_lanes else None)
            needs = asdict(estimate(plan, board.family))
            entry |= {key: needs[key] for key in ("lut4", "dsp", "bram")} | {"interval": plan.interval}
        except CheckFailed:
            entry |= dict.fromkeys(("lut4", "dsp", "bram", "interval"))
        sweep.append(entry)
    notes = list(study.notes)
    try:
        best, options = (meet_tolerance(study.quantiser, study.judge, tolerance), ["--tolerance", f"{tolerance:g}"])
    except CheckFailed as error:
        best, options = at(widths[-1], widths[-1]), ["--bits", str(widths[-1])]
        notes.append(str(error))
    design = best.design
    summary = f"{design.weight_bits}-bit weights, {design.operand_bits}-bit activations"
    recommended = {
        "weight_bits": design.weight_bits,
        "activation_bits": design.operand_bits,
        "summary": summary,
        "options": options,
    }
    report = {"sweep": sweep, "recommended": recommended, "accuracy": study.accuracy(study.judge(best))}

    def measured(design: Any) -> Report:
        return study.accuracy(study.judge(Quantised(design, best.widths, best.fitted)))

    damages: Damages = {
        "weight bits flipped": lambda rate, rng: measured(faults.flip_weight_bits(design, rate, rng)),
        "neurons killed": lambda rate, rng: measured(faults.kill_neurons(best, rate, rng)),
    }
    return report | {"diagnosis": diagnose(study, best), "notes": notes}, damages


def _of_memory(study: MemoryStudy, widths: list[int], tolerance: float, board: Board) -> tuple[Report, Damages]:
    """A memory's neurons are one bit whatever the word length, so only its weights are swept."""
    sweep = []
    for bits in widths:
        design = study.memory.quantise(bits)
        accuracy = study.accuracy(design)
        entry = {"bits": bits, **_figures(accuracy), "unstable": len(accuracy["unstable"])}
        for key, rounding in (("error_floor", Rounding.FLOOR), ("error_half_up", Rounding.HALF_UP)):
            entry[key] = study.accuracy(study.memory.quantise(bits, rounding=rounding))["error"]
        try:
            layout = fit_layout(design, board, None)
            blocks = count_blocks(memories_of(Hopfield(design, layout.lanes, layout.target)), board.family)
            entry |= {"lut4": logic_cells(layout), "dsp": 0, "bram": blocks}
        except CheckFailed:
            entry |= dict.fromkeys(("lut4", "dsp", "bram"))
        sweep.append(entry)
    bits, _ = study.fewest_bits(tolerance)
    best = study.memory.quantise(bits)
    recommended = {"weight_bits": bits, "summary": f"{bits}-bit weights", "options": ["--bits", str(bits)]}
    damages: Damages = {
        "weight bits flipped": lambda rate, rng: study.accuracy(faults.flip_coupling_bits(best, rate, rng)),
        "neurons killed": lambda rate, rng: study.accuracy(faults.silence_neurons(best, rate, rng)),
    }
    return {"sweep": sweep, "recommended": recommended, "accuracy": study.accuracy(best)}, damages


def _of_machine(machine: BoltzmannMachine, widths: list[int], tolerance: float) -> tuple[Report, Damages]:
    bits = fewest_bits(machine, tolerance)
    return {
        "sweep": [{"bits": width, "error": machine_error(machine, width)} for width in widths],
        "recommended": {"weight_bits": bits, "summary": f"{bits}-bit weights", "options": ["--bits", str(bits)]},
        "accuracy": {"error": machine_error(machine, bits), "rows": 1 << machine.visible},
    }, {}


def _command(model: Any, data: Any, options: Report, setting: list[str]) -> str:
    words = ["neuroloom", "build", str(model) if isinstance(model, str | Path) else "MODEL"]
    words += [] if data is None else ["--data", str(data) if isinstance(data, str | Path) else "FILE"]
    for option, given in options.items():
        values = given if isinstance(given, list | tuple) else [given] if isinstance(given, str | int) else []
        words += [
            word for value in values if value or (value == 0 and option == "--target") for word in (option, str(value))
        ]
    return shlex.join([*words, *setting, "-o", "out"])


def _sections(report: Report, tolerance: float) -> list[Section]:
    sweep, accuracy, limit = report["sweep"], report["accuracy"], ("tolerance", tolerance)

    def against_bits(labels: dict[str, str]) -> dict[str, list[tuple[float, float]]]:
        return {label: [(row["bits"], row[key]) for row in sweep] for key, label in labels.items() if key in sweep[0]}

    def against_rate(key: str) -> dict[str, list[tuple[float, float]]]:
        kinds = dict.fromkeys(row["fault"] for row in report["faults"])
        return {kind: [(row["rate"], row[key]) for row in report["faults"] if row["fault"] == kind] for kind in kinds}

    score = next((key for key in ("fixed_score", "agreement") if key in sweep[0]), None)
    score_name = {"r2": "R²"}.get(accuracy.get("metric"), accuracy.get("metric", "agreement with float"))
    level = ("float", accuracy.get("float_score", 1.0))
    charts = [
        line_chart(against_bits(_APART), "bits", "error", "y", limit),
        line_chart(against_bits(_ROUNDED), "bits", "error, by rounding mode", "y", limit),
    ]
    damage = [line_chart(against_rate("error"), "fault rate", "error", "xy")] if report["faults"] else []
    if score:
        charts.append(line_chart(against_bits({score: "fixed point"}), "bits", score_name, level=level))
        damage += [line_chart(against_rate(score), "fault rate", score_name, "x", level)] if damage else []
    cost = f"Resources are estimates for the core on {report['estimated_for']}; a dash means that it does not fit."
    return [
        Section(
            "How many bits", f"Error is RMS(fixed - float) over the RMS of float about its mean. {cost}", charts, sweep
        ),
        Section(
            "Fault tolerance",
            f"The recommended design with random damage; each point is the mean of {_TRIALS} trials.",
            damage,
        ),
    ]
