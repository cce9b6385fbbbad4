"""Searches the grid's shapes and the loop's orders for the best plans."""

from collections.abc import Callable, Iterable
from itertools import islice

from ...golden.design import Design
from ...golden.errors import InputError
from ..target import Target
from .plan import Backend, Plan
from .schedule import Geometry, cut, order, results_per_clock

MAX_LANES = 4096
_SHORTLIST = 10
_WIDEST_DRAIN = 8


def _merit(geometry: Geometry, interval: float, latency: float) -> float:
    """Lower is better: throughput first, then latency, then area, of which drains cost the most."""
    area = geometry.lanes + geometry.rows + 5 * geometry.drain + geometry.columns / 2
    return interval**3 * latency * area**1.2


def _estimate(backend: Backend, geometry: Geometry) -> float:
    design, busy = backend.design, 0
    for index, layer in enumerate(design.layers):
        passes = -(-layer.neurons // (results_per_clock(design, geometry, index) * geometry.drain_cycles))
        reads = sum(geometry.words(design.size(source)) for source in layer.sources)
        busy += passes * max(reads, geometry.drain_cycles)
    return _merit(geometry, busy, 1.5 * busy + len(design.layers) * backend.turnaround(geometry))


def plan_geometry(backend: Backend, geometry: Geometry) -> Plan:
    """The best loop for one shape of grid."""
    layers, passes = backend.design.layers, cut(backend.design, geometry)
    # The input buffer is released after one round, and outputs must stay in step with their sample.
    first = max(index for index, layer in enumerate(layers) if 0 in layer.sources or not index) + 1
    splits = {*range(first, min(backend.design.heads))[:4], len(layers)}
    # A softmax between layers needs the memory's write port, and feedback needs both of its banks.
    pauses = {index: backend.reduction_turnaround(geometry, index) for index in backend.reduced}
    splits = {len(layers)} if pauses or backend.feeds_back else splits
    plans = [
        Plan(backend, geometry, order(passes, geometry, backend.turnaround(geometry), s, pauses))
        for s in sorted(splits)
    ]
    return min(plans, key=lambda plan: plan.interval**4 * plan.latency)


def rank_plans(
    design: Design,
    lanes: Iterable[int],
    target: Target,
    blank: bool = False,
    admits: Callable[[Geometry], bool] | None = None,
) -> list[Plan]:
    """The most promising plans for any of the given lane counts, best first, of the grids that `admits` passes."""
    backend, geometries = Backend(design, target, blank), []
    for count in lanes:
        if not 1 <= count <= MAX_LANES:
            raise InputError(f"--lanes must be from 1 to {MAX_LANES}, not {count}")
        geometries += [
            Geometry(rows, count // rows, drain)
            for rows in range(1, count + 1)
            if count % rows == 0
            for drain in range(1, (1 if backend.reduced else _WIDEST_DRAIN) + 1)
            if rows % drain == 0 and count // rows % drain == 0
        ]
    geometries.sort(key=lambda geometry: _estimate(backend, geometry))
    plans = [plan_geometry(backend, geometry) for geometry in islice(filter(admits, geometries), _SHORTLIST)]
    return sorted(plans, key=lambda plan: _merit(plan.geometry, plan.interval, plan.latency))
