"""`build`: from a float model and sample rows to Verilog."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..boards.catalogue import find_board
from ..boards.family import Board
from ..boards.fitting import DoesNotFit, fit_plan
from ..golden.build import SAMPLES_KEPT, Build
from ..golden.data.samples import Column
from ..golden.design import Design
from ..golden.errors import CheckFailed, InputError
from ..golden.formats import Rounding
from ..golden.hopfield.boltzmann import BoltzmannMachine
from ..golden.hopfield.memory import Memory
from ..golden.importers import load_model
from ..golden.network import Network
from ..golden.quantise.finetune import finetune as tune
from ..golden.quantise.quantiser import Quantised, Quantiser, Widths
from ..golden.quantise.search import DEFAULT_TOLERANCE, MAX_BITS, MIN_BITS, check_bits, check_tolerance, meet_tolerance
from ..golden.quantise.thrift import spend_tolerance
from ..hw.array.plan import Plan
from ..hw.names import check_module_name, module_name
from .architectures import ARCHITECTURES, Hardware, check_unrollable, folded, unrolled
from .diagnosis import diagnose
from .directory import Directory, Report
from .learners import Lesson, build_learner
from .machines import build_machine, fewest_bits
from .memories import MemoryStudy, write_memory
from .study import Study
from .synthesis import check_clock
from .writing import write_core

log = logging.getLogger(__name__)

_USUAL_BITS = 8


def build(
    model: Any,
    data: Any,
    out: Path | str,
    *,
    target: Any = (),
    inputs: Sequence[Column] = (),
    tolerance: float | None = None,
    bits: int | None = None,
    weight_bits: int | None = None,
    rounding: str = Rounding.HALF_UP,
    finetune: int = 0,
    board: str | Path | None = None,
    arch: str = "folded",
    lanes: int | None = None,
    clock: float | None = None,
    output: str = "values",
    name: str | None = None,
    reloadable: bool = False,
    learn: str | None = None,
    momentum: float = 0.0,
    dither: bool = True,
    seed: int = 0,
) -> Report:
    """Chooses fixed-point formats for `model`, writes its core into `out`, and returns the report.

    `model` is a file, a fitted scikit-learn estimator or a `Network`. `data` is a file, an array or a
    DataFrame; `target` names its label columns, or is an array of labels.
    """
    if weight_bits is not None:
        check_bits(weight_bits, "--weight-bits", fewest=1)
        bits = _USUAL_BITS if bits is None else bits
    if bits is not None and tolerance is not None:
        raise InputError("--bits and --weight-bits fix the widths, and --tolerance searches for them; give only one")
    if rounding not in list(Rounding) or finetune < 0:
        raise InputError(f"--rounding must be one of {', '.join(Rounding)}, and --finetune at least 0")
    if arch not in ARCHITECTURES:
        raise InputError(f"unknown architecture {arch!r}; choose from {', '.join(ARCHITECTURES)}")
    if (lanes is not None or reloadable) if arch == "unrolled" else clock is not None:
        raise InputError("--lanes and --reloadable are for --arch folded, and --clock is for --arch unrolled")
    check_clock(clock)
    if learn and (arch != "folded" or output != "values" or reloadable or finetune or weight_bits or tolerance):
        raise InputError("--learn goes with --bits, --lanes, --momentum and --board; the other settings do not apply")
    if not learn and (momentum or not dither):
        raise InputError("--momentum and --no-dither go with --learn")
    stem = Path(model).stem if isinstance(model, str | Path) else ""
    top = module_name(stem) if name is None else check_module_name(name)
    directory, chosen = Directory(out), find_board(board) if board else None
    directory.spare(model, data)
    if bits is None:
        tolerance = check_tolerance(DEFAULT_TOLERANCE if tolerance is None else tolerance)
    else:
        check_bits(bits)
    log.info("Reading the model")
    loaded = load_model(model)
    if not isinstance(loaded, Network) and (arch, output, finetune) != ("folded", "values", 0):
        raise InputError("--arch, --output and --finetune do not apply to the Hopfield engine; --lanes folds it")
    if learn and isinstance(loaded, Network):
        study = Study(loaded, data, target, inputs, output, seed)
        return build_learner(study, directory, top, chosen, Lesson(learn, bits, momentum, lanes, dither), seed)
    if learn:
        if not isinstance(loaded, Memory) or learn != "hebb" or momentum or not dither:
            raise InputError("of the Hopfield engine's networks only a memory learns, by --learn hebb alone")
        memory = MemoryStudy(loaded, data, target, inputs, seed)
        return write_memory(memory, loaded.learner(bits), directory, top, chosen, lanes)
    if isinstance(loaded, BoltzmannMachine):
        return build_machine(
            loaded,
            directory,
            top,
            chosen,
            lanes,
            weight_bits or bits or fewest_bits(loaded, tolerance or DEFAULT_TOLERANCE),
        )
    if isinstance(loaded, Memory):
        memory = MemoryStudy(loaded, data, target, inputs, seed)
        chosen_bits = weight_bits or bits or memory.bits_for(tolerance or DEFAULT_TOLERANCE)
        return write_memory(memory, loaded.quantise(chosen_bits, reloadable), directory, top, chosen, lanes)
    if arch == "unrolled":
        check_unrollable(loaded, chosen)
    study = Study(loaded, data, target, inputs, output, seed, Rounding(rounding))

    def fitted(quantiser: Quantiser) -> tuple[Quantised, Hardware]:
        log.info("Choosing formats")
        if tolerance is not None:
            dsps = chosen.family.target.dsps if chosen and arch == "folded" else ()
            quantised = meet_tolerance(quantiser, study.judge, tolerance, dsps[-1].bits if dsps else MAX_BITS)
        else:
            assert bits is not None
            quantised = quantiser(Widths.uniform(study.network, weight_bits or bits, bits))
        if finetune:
            log.info("Fine-tuning")
            tuned = tune(quantiser, quantised, finetune, seed)
            quantised = tuned if tolerance is None or study.judge(tuned).tolerance <= tolerance else quantised
        if arch == "unrolled":
            if tolerance is not None:
                log.info("Choosing weights that need few adders")
                quantised = spend_tolerance(quantiser, study.judge, tolerance, quantised)
            return quantised, unrolled(quantised.design, chosen, clock)
        try:
            return quantised, folded(fit_plan(quantised.design, chosen, lanes), chosen)
        except DoesNotFit as error:
            assert chosen is not None
            if chosen.budget.spram and not quantised.design.loadable_bits:  # the large RAM has to be loaded
                return fitted(study.reloadable_quantiser)
            raise CheckFailed(f"{error}. {_nearest_fit(study, quantiser, quantised.design, chosen, lanes)}") from None

    quantised, hardware = fitted(study.reloadable_quantiser if reloadable else study.quantiser)
    design, engine = quantised.design, hardware.engine
    rows = np.random.default_rng(seed).permutation(study.judge.rows)[:SAMPLES_KEPT]
    core = Build(
        *(top, chosen.name if chosen else None, study.network, design, engine.input, engine.output),
        *(engine.latency, engine.interval, hardware.lanes, study.samples.columns, study.output_names),
        samples=design.input.encode(rows),
        probe=hardware.probe,
    )
    details = {
        "accuracy": study.accuracy(study.judge(quantised)) | ({"tolerance": tolerance} if tolerance else {}),
        "layers": _describe_layers(design, study),
        **hardware.details,
        "diagnosis": diagnose(study, quantised),
        "notes": study.notes,
    }
    return write_core(directory, core, engine, details, hardware.weights)


def _nearest_fit(study: Study, quantiser: Quantiser, design: Design, board: Board, lanes: int | None) -> str:
    def fitted(design: Design, lanes: int | None) -> Plan | None:
        try:
            return fit_plan(design, board, lanes)
        except CheckFailed:
            return None

    if lanes is not None and (plan := fitted(design, None)):
        return f"The nearest setting that works is --lanes {plan.geometry.lanes}"
    fewest, most, advice = (MIN_BITS, design.weight_bits - 1, "No width fits; use a larger board or a smaller model")
    while fewest <= most:
        bits = (fewest + most) // 2
        quantised = quantiser(Widths.uniform(study.network, bits, bits))
        if fitted(quantised.design, lanes):
            advice = (
                f"The nearest setting that works is --bits {bits}, with an error of {study.judge(quantised).error:.2g}"
            )
            fewest = bits + 1
        else:
            most = bits - 1
    return advice


def _describe_layers(design: Design, study: Study) -> list[Report]:
    return [
        {
            "name": layer.name,
            "inputs": layer.weights.shape[1],
            "neurons": layer.neurons,
            "activation": dense.reduction or dense.function.kind,
            "weight_bits": 1 if (np.abs(layer.weights) == 1).all() else layer.weight_format.bits,
            "sum_bits": bounds.format.bits,
            "output_bits": layer.format.bits,
        }
        for layer, dense, bounds in zip(design.layers, study.network.layers, design.bounds, strict=True)
    ]
