"""The test of any core that learns. Its weights carry over from one test to the next, and so do golden's."""

from ...golden.design import Design
from ..driver import Mismatch
from .scenario import Bench, scenario


@scenario
async def all_weights(bench: Bench) -> None:
    """After many updates, with stalls and with inference mixed in."""
    design = bench.build.design
    assert not isinstance(design, Design)
    bench.core.stall(bench.rng, 0.3, 0.3)
    await bench.check(bench.pick(4 * bench.job.allowance))
    bench.core.stall(bench.rng, 0, 0)
    try:
        await bench.check(design.read_packets())
    except Mismatch as error:
        raise Mismatch(f"reading the weights, {error}") from None
