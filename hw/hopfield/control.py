"""The controllers that feed the fields with flips, one for the deterministic modes and one for the stochastic."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from ...golden.hopfield.design import HEADER, TIE_BITS, HopfieldDesign, Mode, Outcome
from ..activation import saturate
from ..memories import from_bits
from ..pipeline import delay, every, register, shape_of
from .bursts import Burst
from .fields import Fields, ring
from .layout import Layout
from .noise import PHASE, Thresholds


class _Control:
    """What every mode shares: the fields, and each replica's energy a clock after its search."""

    answer: Any
    counts: Any
    done: Any
    outcome: Any

    def __init__(self, m: Module, layout: Layout, images: Any, writes: Any, threshold: Any) -> None:
        design = layout.design
        m.submodules.fields = self.fields = Fields(layout, images, threshold, PHASE, writes)
        result, base = self.fields.result, design.start
        self.start_energy = -int(base @ design.weights @ base) // 2 - int(base @ design.bias)
        self.energy = energy = Signal(shape_of(design.energy_format), name="energy", reset_less=True)
        earlier = ring(m, "energies", energy, result.valid, design.replicas, layout.target).as_signed()
        # A burst reports the cost of undoing its flip.
        self.cost = Mux(result.found, Mux(result.down ^ result.burst, result.pull, -result.pull), 0)
        with m.If(result.valid):
            m.d.sync += energy.eq(Mux(result.init, self.start_energy, earlier) + self.cost)
        self.searched = register(m, result.valid & ~result.burst, "searched", reset=True)
        self.found = register(m, result, "found")

    def next_token(self, m: Module, valid: Value, flip: Value, found: Any) -> Any:
        """The register that makes the move `found`; the caller fills in the rest."""
        token = Signal(self.fields.token.shape(), name="next_token", reset_less=True)
        m.d.sync += [token.flip.eq(flip), *(token[name].eq(found[name]) for name in ("fold", "lane", "down"))]
        m.d.comb += [
            self.fields.token.eq(token),
            self.fields.token.valid.eq(register(m, valid, "next_valid", reset=True)),
        ]
        return token


class Recall(_Control):
    """Reaches the given state by bursts of flips, then lets it settle."""

    def __init__(self, m: Module, layout: Layout, images: Any, writes: Any, start: Value, given: Any) -> None:
        super().__init__(m, layout, images, writes, signed(1))
        design, fields = layout.design, self.fields
        m.submodules.burst = self._burst = burst = Burst(layout)
        self._settled = Signal(name="settled")
        m.d.comb += self._settled.eq(fields.settled)
        self.outcome = Signal(2, name="outcome", reset_less=True)
        self._goal = goal = Signal(fields.captured.shape(), reset_less=True)
        self._fresh = fresh = Signal(reset_less=True)
        with m.If(start):
            m.d.sync += [goal.eq(given.as_value()), fresh.eq(1)]
        with m.Elif(burst.valid):
            m.d.sync += fresh.eq(0)
        lit = Cat(level != 0 for level in given[: design.size]) if layout.graded else given[: design.size].as_value()
        first_mask = lit ^ from_bits(design.start[None])[0]
        if design.mode is Mode.SYNC:
            again, mask = self._in_step(m, layout, burst, start, goal)
        else:
            again, mask = self._in_turn(m, layout, start, goal)
        m.d.comb += [
            burst.load.eq(start | again),
            burst.mask.eq(Mux(again, mask, first_mask)),
            burst.goal.eq(-1 if layout.graded else goal),
        ]
        with m.If(burst.valid if design.mode is Mode.ASYNC else 1):
            m.d.comb += [
                fields.token[name].eq(getattr(burst, name))
                for name in ("valid", "flip", "fold", "lane", "down", "last")
            ]
            m.d.comb += [fields.token.burst.eq(1), fields.token.init.eq(fresh)]
        m.d.comb += fields.token.capture.eq(1)

    def _in_step(self, m: Module, layout: Layout, burst: Burst, start: Value, goal: Any) -> tuple[Value, Value]:
        """Each round starts at once, and is taken back a clock later if the run turns out to be over."""
        wanted, settled = self.fields.captured.as_value(), self._settled
        previous = Signal(len(wanted), reset_less=True)
        rounds = Signal(range(layout.design.limit + 1), reset_less=True)
        still, cycles = register(m, ~wanted.any(), "still"), register(m, wanted == previous, "cycles")
        judged, spent = (
            register(m, settled, "judged", reset=True),
            register(m, rounds == layout.design.limit, "spent"),
        )
        over = judged & (still | cycles | spent)
        m.d.comb += burst.cancel.eq(over)
        with m.If(judged):
            m.d.sync += self.outcome.eq(Mux(still, Outcome.CONVERGED, Mux(cycles, Outcome.TWO_CYCLE, Outcome.LIMIT)))
        with m.If(start):
            m.d.sync += [previous.eq(0), rounds.eq(0)]
        with m.Elif(settled):
            m.d.sync += [previous.eq(wanted), rounds.eq(rounds + 1)]
        with m.If(settled | over):
            m.d.sync += goal.eq(goal.as_value() ^ wanted)
        self.done = delay(m, over, layout.closing_latency - 3, "over", reset=True)
        self.answer, self.counts = goal.as_value(), burst.valid & (rounds != 0)
        return settled, wanted

    def _in_turn(self, m: Module, layout: Layout, start: Value, goal: Any) -> tuple[Value, Value]:
        """Graded neurons climb to their input a level per burst. Then one search follows another."""
        design, settled, found = layout.design, self._settled, self.found
        arrived = every(m, "climb", design.top, settled)
        height = Signal(range(design.top + 1), reset_less=True)
        sweeps = Signal(range(design.limit), reset_less=True)
        sweep_ends = self.searched & ~found.found
        with m.If(start):
            m.d.sync += [height.eq(1), sweeps.eq(0)]
        with m.If(settled):
            m.d.sync += height.eq(height + 1)
        with m.If(sweep_ends):
            m.d.sync += [sweeps.eq(sweeps + 1), self.outcome.eq(Mux(found.flip, Outcome.LIMIT, Outcome.CONVERGED))]
        self.done = sweep_ends & (~found.flip | register(m, sweeps == design.limit - 1, "spent"))
        self.answer, self.counts = self.fields.captured.as_value(), self.searched & found.found
        self.next_token(m, (settled & arrived) | (self.searched & ~self.done), self.counts, found)
        return settled & ~arrived, Cat(level > height for level in goal) if layout.graded else Const(0)


class Storing(Recall):
    """Also stores patterns and reads out weights, as the header before the state asks."""

    def __init__(self, m: Module, layout: Layout, images: Any, writes: Any, start: Value, given: Any) -> None:
        super().__init__(m, layout, images, writes, start, given[len(HEADER) :])
        burst, lesson, settled = self._burst, self.fields.lesson, self.fields.settled
        store, read, plane = given[0], given[1], given[2:6].as_value()
        blank, stores, sums = (Signal(name=name, reset_less=True) for name in ("blank", "stores", "sums"))
        planes, turns = Signal.like(lesson.planes, reset_less=True), settled & stores
        with m.If(start):
            m.d.sync += [blank.eq(store | read), stores.eq(store), sums.eq(0), planes.eq(1 << plane)]
        with m.Elif(turns):
            m.d.sync += [stores.eq(0), sums.eq(1), self._fresh.eq(1)]
        m.d.comb += [lesson.eq(Cat(blank, stores, sums, planes, self._goal)), self._settled.eq(settled & ~blank)]
        with m.If(turns | (start & store)):
            m.d.comb += [burst.load.eq(1), burst.mask.eq(-1)]
        with m.If(sums):
            m.d.comb += burst.goal.eq(0)
        self.done |= delay(m, settled & blank & ~stores, layout.timing.fixed - 1, "taught", reset=True)
        self.answer = Mux(blank, Mux(sums, self._goal.as_value(), self.fields.captured.as_value()), self.answer)
        self.outcome, self.energy = Mux(blank, 0, self.outcome), Mux(blank, 0, self.energy)


class Annealing(_Control):
    """Starts every replica from the built-in state, and follows the temperature schedule."""

    def __init__(self, m: Module, layout: Layout, images: Any, writes: Any, start: Value, given: Any) -> None:
        design, samples = layout.design, layout.design.mode is Mode.BOLTZMANN
        m.submodules.noise = noise = Thresholds(
            layout, images["temperatures"], None if writes is None else writes.temperatures
        )
        cost_bits = design.field_format.bits
        super().__init__(m, layout, images, writes, signed(cost_bits + 1 if samples else len(noise.threshold) + 1))
        # Extra replicas make the ring longer than the loop, so each result waits for its turn.
        wait = layout.period - layout.loop_latency
        result, launches = self.fields.result, self._launch(m, layout, noise.primed)
        arrives = delay(m, result.valid, wait, "arrives", reset=True)
        searched, launch = register(m, arrives, "searched", reset=True), register(m, launches, "launch", reset=True)
        found, energy = delay(m, self.found, wait, "found"), delay(m, self.energy, wait, "energy")
        in_sweep = searched & found.found if samples else Const(0)
        closes = found.tag.closing & ~in_sweep
        proceeds = searched & ~closes
        token = self.next_token(m, launch | proceeds, ~launch & found.found, found)
        m.d.comb += [
            noise.start.eq(start),
            noise.seed.eq(given[0]),
            noise.hold.eq(saturate(given[1], noise.hold.shape())),
            noise.take.eq(launches | (arrives & ~result.found if samples else arrives)),
        ]
        m.d.sync += [token.init.eq(launch), token.tag.eq(Mux(in_sweep, found.tag.as_value(), noise.phase.as_value()))]
        if samples:
            self._sample(m, design, noise, token, in_sweep)
        else:
            self.energy = lowest = Signal.like(energy, name="lowest")
            threshold = Mux(noise.coins[:TIE_BITS].any() | noise.threshold.any(), noise.threshold, -1)
            improves = proceeds & (energy < lowest)
            with m.If(launch | improves):
                m.d.sync += lowest.eq(Mux(launch, self.start_energy, energy))
            m.d.sync += [token.capture.eq(launch | improves), token.threshold.eq(threshold)]
        self.done, self.outcome = searched & closes & found.tag.ends, Outcome.LIMIT
        self.answer, self.counts = self.fields.captured.as_value(), proceeds & found.found

    @staticmethod
    def _launch(m: Module, layout: Layout, primed: Value) -> Value:
        """A pulse for each replica, `folds` clocks apart."""
        launching = Signal()
        active = primed | launching
        gap_ends = every(m, "gap", layout.folds, active)
        m.d.sync += launching.eq(active & ~(gap_ends & every(m, "launched", layout.design.replicas, active & gap_ends)))
        return primed | (launching & register(m, gap_ends, "due"))

    def _sample(self, m: Module, design: HopfieldDesign, noise: Thresholds, token: Any, in_sweep: Value) -> None:
        """A demon pays for each flip, and is drawn afresh at the start of each sweep."""
        demon = Signal(max(design.energy_format.bits, len(noise.threshold)) + 1, reset_less=True)
        coins = Signal(32, reset_less=True)
        with m.If(register(m, noise.take, "drawn")):
            m.d.sync += [demon.eq(noise.threshold), coins.eq(noise.coins)]
        with m.Elif(self.fields.result.valid):
            m.d.sync += demon.eq(demon - self.cost)
        budget = Mux(in_sweep, demon, noise.threshold)
        m.d.sync += [token.threshold.eq(saturate(budget, token.threshold.shape())), token.capture.eq(1)]
        m.d.comb += self.fields.allowed.eq(
            Cat(Cat(coins[tap] for tap in taps).xor() for taps in design.coin_taps.tolist())
        )
