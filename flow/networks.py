"""Builds the core of a network that only infers: its formats, then its hardware."""

import logging
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..boards.family import Board
from ..boards.fitting import DoesNotFit, fit_plan
from ..golden.build import SAMPLES_KEPT, Build
from ..golden.design import Design
from ..golden.errors import CheckFailed
from ..golden.quantise.finetune import finetune
from ..golden.quantise.quantiser import Quantised, Quantiser, Widths
from ..golden.quantise.search import MAX_BITS, MIN_BITS, meet_tolerance
from ..golden.quantise.thrift import spend_tolerance
from ..hw.array.plan import Plan
from .architectures import Hardware, folded, unrolled
from .diagnosis import diagnose
from .directory import Directory, Report
from .study import Study
from .writing import write_core

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """The options of `build` that shape such a core. It has either a `tolerance`, or `bits` and `weight_bits`."""

    tolerance: float | None
    bits: int
    weight_bits: int
    epochs: int
    arch: str
    lanes: int | None
    clock: float | None
    reloadable: bool
    seed: int


def _quantise(
    study: Study, quantiser: Quantiser, board: Board | None, request: Request, most_weight_bits: int = MAX_BITS
) -> Quantised:
    log.info("Choosing formats")
    if (tolerance := request.tolerance) is not None:
        dsps = board.family.target.dsps if board and request.arch == "folded" else ()
        most_bits = dsps[-1].bits if dsps else MAX_BITS
        quantised = meet_tolerance(quantiser, study.judge, tolerance, most_bits, most_weight_bits)
    else:
        quantised = quantiser(Widths.uniform(study.network, request.weight_bits, request.bits))
    if request.epochs:
        log.info("Fine-tuning")
        tuned = finetune(quantiser, quantised, request.epochs, request.seed)
        quantised = tuned if tolerance is None or study.judge(tuned).tolerance <= tolerance else quantised
    if request.arch == "unrolled" and tolerance is not None:
        log.info("Choosing weights that need few adders")
        quantised = spend_tolerance(quantiser, study.judge, tolerance, quantised)
    return quantised


def _fit(study: Study, quantiser: Quantiser, board: Board | None, request: Request) -> tuple[Quantised, Hardware]:
    quantised = _quantise(study, quantiser, board, request)
    if request.arch == "unrolled":
        return quantised, unrolled(quantised.design, board, request.clock)
    try:
        return quantised, folded(fit_plan(quantised.design, board, request.lanes), board)
    except DoesNotFit as error:
        assert board is not None
        if board.budget.spram and not quantised.design.loadable_bits:  # the large RAM has to be loaded
            return _fit(study, study.reloadable_quantiser, board, request)
        bits, advice = _nearest_fit(study, quantiser, quantised.design, board, request.lanes)
        if bits and request.tolerance is not None:
            with suppress(CheckFailed):  # wider values may make up for the weights that there is room for
                quantised = _quantise(study, quantiser, board, request, bits)
                if study.judge(quantised).tolerance <= request.tolerance:
                    return quantised, folded(fit_plan(quantised.design, board, request.lanes), board)
        raise CheckFailed(f"{error}. {advice}") from None


def build_network(study: Study, directory: Directory, top: str, board: Board | None, request: Request) -> Report:
    quantiser = study.reloadable_quantiser if request.reloadable else study.quantiser
    (quantised, hardware), tolerance = _fit(study, quantiser, board, request), request.tolerance
    design, engine = quantised.design, hardware.engine
    rows = np.random.default_rng(request.seed).permutation(study.judge.rows)[:SAMPLES_KEPT]
    core = Build(
        *(top, board.name if board else None, study.network, design, engine.input, engine.output),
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


def _nearest_fit(
    study: Study, quantiser: Quantiser, design: Design, board: Board, lanes: int | None
) -> tuple[int, str]:
    """The most bits that fit, or 0 if none do or they are not the cause; and the advice for the user."""

    def fitted(design: Design, lanes: int | None) -> Plan | None:
        try:
            return fit_plan(design, board, lanes)
        except CheckFailed:
            return None

    if lanes is not None and (plan := fitted(design, None)):
        return 0, f"The nearest setting that works is --lanes {plan.geometry.lanes}"
    fewest, most, advice = (MIN_BITS, design.weight_bits - 1, "No width fits; use a larger board or a smaller model")
    while fewest <= most:
        bits = most if most == design.weight_bits - 1 else (fewest + most) // 2  # a near miss is the usual case
        quantised = quantiser(Widths.uniform(study.network, bits, bits))
        if fitted(quantised.design, lanes):
            advice = (
                f"The nearest setting that works is --bits {bits}, with an error of {study.judge(quantised).error:.2g}"
            )
            fewest = bits + 1
        else:
            most = bits - 1
    return most * (most >= MIN_BITS), advice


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
