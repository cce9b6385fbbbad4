"""`explore`: searches tolerance, lanes and architecture for the best trade-offs on a board."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ..boards.catalogue import find_board
from ..golden import archive
from ..golden.data.samples import Column, read_samples
from ..golden.errors import CheckFailed, InputError
from ..golden.importers import load_model
from ..golden.network import Network
from ..sim.tools import digest
from .architectures import ARCHITECTURES
from .building import build
from .charts import front_chart
from .directory import Directory, Report
from .pages import Section, write_page, write_table
from .synthesis import synth

log = logging.getLogger(__name__)

TOLERANCES = (0.1, 0.03, 0.01, 0.003)
_GOALS = ("error", "lut4", "dsp", "latency_us")


def try_setting(network: Network, rows: np.ndarray, board: str, seed: int, setting: Report, synthesise: bool) -> Report:
    """Builds one point, on whichever machine runs it, and returns only its figures."""
    with TemporaryDirectory() as folder:
        try:
            report = build(network, rows, folder, board=board, seed=seed, **setting)
            used = synth(folder) if synthesise else None
        except (CheckFailed, InputError) as error:
            return setting | {"failure": str(error)}
    clock, cycles = used["clock_mhz"] if used else find_board(board).family.clock_mhz, report["cycles"]
    resources = used["core"] if used else report["estimate"]
    return setting | {
        "lanes": report.get("array", {}).get("lanes"),
        "error": report["accuracy"]["error"],
        **{key: resources[key] for key in ("lut4", "dsp", "bram")},
        "clock_mhz": clock,
        "latency_us": cycles["latency"] / clock,
        "samples_per_s": round(clock * 1e6 / cycles["interval"]),
        "synthesised": synthesise,
    }


@contextmanager
def _workers(scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        pool = ThreadPoolExecutor(os.cpu_count())  # the long steps are programs of their own
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; install neuroloom with the extra [dask]") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler} ({error})") from None
    with client:
        yield client.get_executor()


def _mark_front(points: list[Report]) -> list[Report]:
    costs = np.array([[point[goal] for goal in _GOALS] for point in points])
    beaten = [((costs <= cost).all(axis=1) & (costs < cost).any(axis=1)).any() for cost in costs]
    return [point | {"front": not lost} for point, lost in zip(points, beaten, strict=True)]


def _promising(points: list[Report], count: int) -> list[int]:
    """Of the front: the best all-rounder, then the quickest, the smallest and the most exact, then the rest."""
    front = [index for index, point in enumerate(points) if point["front"]]
    balanced = sorted(
        front, key=lambda k: max(points[k]["error"], 1e-4) ** 0.3 * points[k]["lut4"] * points[k]["latency_us"]
    )
    extremes = [min(balanced, key=lambda k: points[k][goal]) for goal in ("latency_us", "lut4", "error")]
    return list(dict.fromkeys([balanced[0], *extremes, *balanced]))[:count]


def explore(
    model: Any,
    data: Any,
    out: Path | str,
    *,
    board: str,
    target: Any = (),
    inputs: Sequence[Column] = (),
    output: str = "values",
    tolerances: Sequence[float] = TOLERANCES,
    synthesise: int = 4,
    scheduler: str | None = None,
    seed: int = 0,
) -> Report:
    """Estimates every setting, synthesises the `synthesise` most promising, and writes the front into `out`.

    Each result is saved in `out` as it arrives, so a search that was interrupted carries on.
    """
    directory, network, chosen = Directory(out), load_model(model), find_board(board)
    if not isinstance(network, Network):
        raise InputError("explore is for feed-forward networks; for a Hopfield memory use compare")
    network = network.with_output(output)
    rows = read_samples(data, target, inputs, network.input_count, network.inputs).rows
    with TemporaryDirectory() as folder:
        archive.save(Path(folder, "model"), network)
        key = digest(Path(folder, "model").read_bytes(), rows.tobytes(), chosen.name, str(seed), version("neuroloom"))
    known = directory.entry("explored", {}).get(key, {})
    most = max((chosen.budget.dsp * dsp.products for dsp in chosen.family.target.dsps), default=8)
    lanes = [None, *(most >> halvings for halvings in (1, 2, 3) if most >> halvings)]
    settings = [
        {"tolerance": t, "arch": arch, "lanes": n}
        for t in tolerances
        for arch in ARCHITECTURES
        for n in (lanes if arch == "folded" else [None])
    ]

    with _workers(scheduler) as workers:

        def results(wanted: list[Report], routed: bool) -> list[Report]:
            names = {json.dumps([setting, routed]): setting for setting in wanted}
            jobs = {
                workers.submit(try_setting, network, rows, board, seed, s, routed): name
                for name, s in names.items()
                if name not in known
            }
            for done, job in enumerate(as_completed(jobs), 1):
                known[jobs[job]] = job.result()
                log.info("%s %d of %d", "Synthesised" if routed else "Estimated", done, len(jobs))
                with directory.writing({"explored": {key: known}}, fresh=False):
                    pass
            return [known[name] for name in names]

        tried = results(settings, False)
        # Different settings can give the same design.
        distinct = {
            tuple(p[g] for g in _GOALS): (s, p) for s, p in zip(settings, tried, strict=True) if "failure" not in p
        }
        if not distinct:
            raise CheckFailed(f"no setting fits {chosen.name}; the loosest failed because {tried[0]['failure']}")
        settings, points = map(list, zip(*distinct.values(), strict=True))
        picks = _promising(_mark_front(points), synthesise)
        for index, point in zip(picks, results([settings[index] for index in picks], True), strict=True):
            points[index] = point

    failures = [point for point in (*tried, *points) if "failure" in point]
    points = sorted(
        _mark_front([point for point in points if "failure" not in point]), key=lambda p: (-p["tolerance"], p["lut4"])
    )
    if not points:
        raise CheckFailed(f"every design failed in synthesis: {failures[-1]['failure']}")
    report = {"points": points, "failures": failures}
    with directory.writing(report, fresh=False) as staging:
        write_table(staging / "points.csv", points)
        charts = [front_chart(points, "lut4", "LUT4"), front_chart(points, "latency_us", "latency (µs)")]
        text = (
            "A point is on the front if no other is as good in error, LUTs, DSPs and latency. "
            "Build one with its tolerance, arch and lanes."
        )
        facts = {
            "designs": len(points),
            "on the front": sum(point["front"] for point in points),
            "settings that do not fit": len(failures),
        }
        write_page(
            staging,
            f"Trade-offs on {chosen.name}",
            facts,
            [Section("Error, area and latency", text, charts, points)],
            {},
        )
    return report
