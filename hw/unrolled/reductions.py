"""The winner and the softmax of scores that are all there at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from amaranth import Const, Mux, Value

from ...golden.design import Softmax
from ..activation import TransferLogic
from ..reductions import divide
from ..target import Target
from .adders import Adders
from .timeline import LOGIC, Timed, Timeline, adder_delay

T = TypeVar("T")


def _tournament(match: Callable[[T, T], T], players: Sequence[T]) -> T:
    half = len(players) // 2
    return match(_tournament(match, players[:half]), _tournament(match, players[half:])) if half else players[0]


def best_and_index(timeline: Timeline, scores: Sequence[Timed]) -> tuple[Timed, Timed]:
    """The first wins a tie. Synthesis drops whichever of the two is not read."""

    def match(left: tuple[Timed, Timed], right: tuple[Timed, Timed]) -> tuple[Timed, Timed]:
        beats = timeline.logic(lambda a, b: b > a, (left[0], right[0]), adder_delay(len(left[0].value)))
        best, index = (timeline.logic(Mux, (beats, b, a), LOGIC) for a, b in zip(left, right, strict=True))
        return best, index

    return _tournament(match, [(score, Timed(Const(index))) for index, score in enumerate(scores)])


def softmax(timeline: Timeline, unit: Softmax, scores: Sequence[Timed], target: Target) -> list[Timed]:
    (best, _), exponential = best_and_index(timeline, scores), TransferLogic(unit.exponential, target)
    bits = max(len(best.value), *(len(score.value) for score in scores)) + 1
    behind = [timeline.logic(lambda a, b: a - b, (best, score), adder_delay(bits), bits) for score in scores]
    look_up = partial(exponential.build, name="exponential")
    powers = [
        timeline.pipelined(lambda m, v: look_up(m, v).as_unsigned(), [gap], exponential.latency) for gap in behind
    ]
    adders = Adders(timeline, powers, [unit.exponential.format] * len(powers))
    inverse = timeline.logic(lambda total: ~total, [adders.total(adders.operands).timed], LOGIC)

    def break_tie(share: Value, wins: Value) -> Value:
        return share + (wins & ~share[-1])

    results = []
    for power, gap in zip(powers, behind, strict=True):
        share = timeline.pipelined(partial(divide, bits=unit.bits), (power, inverse), unit.bits)
        wins = timeline.logic(lambda value: ~value.any(), [gap], 2 * LOGIC)
        results.append(timeline.logic(break_tie, (share, wins), adder_delay(unit.bits), unit.bits))
    return results
