"""`verify`: the cocotb regression of the Verilog in a build directory."""

import json
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..golden import archive
from ..golden.build import Build
from ..golden.data.sheet import open_sheet
from ..golden.errors import CheckFailed, InputError
from ..sim.job import JOB_VARIABLE, Job
from ..sim.runner import check_simulator, run_cocotb
from .directory import Directory, Report

_FOLDER = "verify"
_WORK_PER_TEST = 160_000  # lanes times clocks; about a second of Icarus


def verify(
    directory: Path | str,
    *,
    data: Any = None,
    sim: str | None = None,
    seed: int = 0,
    rows: int | None = None,
    effort: float = 1,
    waves: bool = False,
) -> Report:
    """Checks the Verilog as it lies in `directory` against the golden model, and raises on any mismatch.

    `rows` is how many real rows to use, drawn from `data` or from those that the build kept. By default
    the design's size sets it, so that the run takes seconds. `effort` scales the generated tests.
    """
    folder = Directory(directory)
    if not 0 < effort <= 1e4:
        raise InputError(f"--effort must be above 0, not {effort}")
    build, adders = folder.build, folder.report.get("unrolled", {}).get("adders", 0)
    work_per_sample = (clocks := build.sample_clocks) * (build.lanes + adders // 2 + 16)
    allowance = int(np.clip(_WORK_PER_TEST // work_per_sample, 2, 64) * effort) + 1
    simulator = check_simulator(sim, long_run=work_per_sample > _WORK_PER_TEST)
    kind = "hopfield" if build.timing else "learning" if build.step_interval else "network"
    real = build.samples if data is None else _read_codes(build, data)
    if not len(real) or (rows is not None and rows < 1):
        raise InputError("there are no rows to verify with; give at least one complete row")
    real = np.random.default_rng(seed).permutation(real)[: rows or allowance * (2 if data is None else 8)]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        archive.save(
            work / "job.npz",
            Job(
                build,
                real,
                np.frombuffer(folder.weights, np.uint8),
                clocks if build.timing else build.longest,
                allowance,
                seed,
            ),
        )
        (source := work / f"{build.top}.v").write_bytes(folder.verilog)
        environment = {JOB_VARIABLE: str(work / "job.npz"), "COCOTB_MAX_FAILURES": "1"}
        junit = run_cocotb(
            [source],
            build.top,
            [f"neuroloom.sim.bench.{name}" for name in (kind, *["weights"] * bool(build.step_interval), "streams")],
            work,
            simulator,
            environment,
            waves,
        )
        outcomes, faults = _read_outcomes(junit)
        entry = {
            "simulator": simulator,
            "seed": seed,
            "passed": not faults,
            "samples": {outcome["test"]: outcome["samples"] for outcome in outcomes},
            "coverage": {} if faults else json.loads((work / "coverage.json").read_text()),
            "junit": f"{_FOLDER}/{junit.name}",
        }
        with folder.writing({"verification": entry}, fresh=False) as staging:
            (staging / _FOLDER).mkdir()
            for file in (junit, work / "simulation.log"):
                shutil.copy(file, staging / _FOLDER)
            for dump in (*work.glob("*.fst"), *work.glob("*.vcd")):
                entry["waves"] = f"{_FOLDER}/waves{dump.suffix}"
                shutil.copy(dump, staging / str(entry["waves"]))
    if faults:
        command = ["neuroloom", "verify", str(directory), "--sim", simulator, "--seed", str(seed)]
        command += ["--data", str(data)] if isinstance(data, str | Path) else []
        command += ["--effort", str(effort)] if effort != 1 else []
        command += ["--rows", str(rows)] if rows else []
        raise CheckFailed(f"{faults[0]}. Repeat it, with waves: {shlex.join(command)} --waves")
    return entry


def _read_codes(build: Build, data: Any) -> np.ndarray:
    sheet, design = open_sheet(data), build.design
    coding = design.features
    blocks = [rows[~np.isnan(rows).any(axis=1)] for rows, _ in sheet.blocks(build.columns.locate(sheet))]
    codes = np.vstack([np.empty((0, coding.count), np.int64), *map(coding.encode, blocks)])
    return design.packets(codes)


def _read_outcomes(junit: Path) -> tuple[list[Report], list[str]]:
    """The tests' own records, and a line for each that did not pass."""
    path = junit.with_name("outcomes.jsonl")
    outcomes = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    recorded = {outcome["test"]: outcome["faults"] for outcome in outcomes}
    cases = list(ElementTree.parse(junit).iter("testcase"))
    faults = [] if cases else ["no test ran"]
    for case in cases:
        name, problem = (case.attrib["name"], next((c for c in case if c.tag in ("failure", "error", "skipped")), None))
        if problem is not None or recorded.get(name) != []:
            crash = "it did not finish" if problem is None else problem.get("message", problem.tag).partition("\n")[0]
            faults.append(f"test {name}: {(recorded.get(name) or [crash])[0]}")
    return outcomes, faults
