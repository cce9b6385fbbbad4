"""A compiled design and its state."""

import ctypes
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

from ...golden import archive
from ..tools import cache_folder, digest, filling
from .flatten import flatten
from .program import Program, compile_circuit

log = logging.getLogger(__name__)

_MOST_OPTIMISED = 2_500_000  # characters of assembly; past this, optimising costs more than most runs take


@dataclass(frozen=True, eq=False)
class _Compiled:
    program: Program
    code: np.ndarray


def _target(level: int) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(opt=level, jit=True)


def _compile(sources: Mapping[str, bytes], read: str, top: str) -> _Compiled:
    ours = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = digest(*sources.values(), read, top, *ours, metadata.version("llvmlite"), llvm.get_default_triple())
    cached = cache_folder("simulators") / key
    with filling(cached) as folder:
        if folder:
            log.info("Compiling the simulator")
            program = compile_circuit(flatten(sources, read, top))
            code = _target(int(len(program.assembly) <= _MOST_OPTIMISED)).emit_object(
                llvm.parse_assembly(program.assembly)
            )
            archive.save(
                folder / "machine.npz", _Compiled(replace(program, assembly=""), np.frombuffer(code, np.uint8))
            )
    return archive.load(cached / "machine.npz", _Compiled, Program)


class Machine:
    """The design that the Yosys commands `read` make of `sources`.

    `step(address)` is one clock: it leaves the outputs as they were just before the edge. Flip-flops
    with no initial value start as `power_up` draws them, or at 0.
    """

    def __init__(
        self, sources: Mapping[str, bytes], read: str, top: str, power_up: np.random.Generator | None = None
    ) -> None:
        compiled = _compile(sources, read, top)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target(0))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(compiled.code.tobytes()))
        self._engine.finalize_object()
        self.step = ctypes.CFUNCTYPE(None, ctypes.c_size_t)(self._engine.get_function_address("step"))
        self.state, self.ports, unknown = (
            compiled.program.state.copy(),
            dict(compiled.program.ports),
            compiled.program.unknown,
        )
        if power_up:
            self.state[: len(unknown)] |= unknown & power_up.integers(0, 256, len(unknown), np.uint8)

    def reset(self, clocks: int = 1) -> None:
        self.state[self.ports["rst"]] = 1
        for _ in range(clocks):
            self.step(self.state.ctypes.data)
        self.state[self.ports["rst"]] = 0
