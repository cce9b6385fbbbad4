"""A build directory. Files arrive whole or not at all, and files that are not ours are left alone."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..golden import archive
from ..golden.build import Build
from ..golden.errors import InputError
from ..golden.link import IDENTITY_BYTES

REPORT, DESIGN, WEIGHTS = "report.json", "design.npz", "weights.bin"
FLASH_OFFSET = 1 << 17  # where weights follow an iCE40 bitstream
Report = dict[str, Any]


def with_weights(bitstream: bytes, weights: bytes) -> bytes:
    """One image for the configuration flash."""
    return bitstream[:FLASH_OFFSET].ljust(FLASH_OFFSET, b"\xff") + weights


def identity_of(verilog: bytes) -> bytes:
    """Tells cores apart, whatever their loadable memories hold at power-up."""
    return hashlib.sha256(re.sub(rb"(?m)^ *\w+_loaded\[\d+\] = .*\n", b"", verilog)).digest()[:IDENTITY_BYTES]


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """A temporary path whose file becomes `path` if the block ends well."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".neuroloom-") as folder:
        yield Path(folder, path.name)
        os.replace(Path(folder, path.name), path)


class Directory:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and a folder is needed")

    def _our_report(self) -> Report | None:
        try:
            report = json.loads((self.path / REPORT).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return report if isinstance(report, dict) and "neuroloom" in report else None

    @cached_property
    def report(self) -> Report:
        if (report := self._our_report()) is None:
            raise InputError(f"{self.path} holds no neuroloom {REPORT}; make it with `neuroloom build`")
        return report

    def entry(self, key: str, default: Any) -> Any:
        """An entry of the report, if there is a report and it has one."""
        return (self._our_report() or {}).get(key, default)

    def file(self, name: str) -> Path:
        if not (self.path / name).is_file():
            raise InputError(f"{self.path / name} is missing; make it again with `neuroloom build`")
        return self.path / name

    @cached_property
    def build(self) -> Build:
        if "top" not in self.report:
            raise InputError(f"{self.path} holds a report but no core; make one with `neuroloom build`")
        return archive.load(self.file(DESIGN), Build)

    @property
    def verilog(self) -> bytes:
        """The core as it lies in the directory now."""
        return self.file(f"{self.build.top}.v").read_bytes()

    @cached_property
    def weights(self) -> bytes:
        """What the core's weight port takes; nothing if it has none."""
        return self.file(WEIGHTS).read_bytes() if "weights" in self.report else b""

    def spare(self, *inputs: Any) -> None:
        """Refuses to go on if a fresh run would remove a file that it reads."""
        ours = {(self.path / name).resolve() for name in self.entry("files", [])}
        for path in inputs:
            if isinstance(path, str | Path) and Path(path).resolve() in ours:
                raise InputError(f"writing into {self.path} would remove {path}; choose another -o")

    def identity(self) -> bytes | None:
        """Of the core here, if there is one."""
        path = self.path / self.entry("verilog", [""])[0]
        return identity_of(path.read_bytes()) if path.is_file() else None

    @contextmanager
    def writing(
        self, report: Report, fresh: bool, kept: Report | None = None, only: Sequence[str] = ()
    ) -> Iterator[Path]:
        """A staging folder. If the block ends well, its files and `report` move into the directory.

        `fresh` replaces all that an earlier run wrote; otherwise `report`'s entries are added. `kept`
        is an entry of the old report that survives a fresh run, with its "files". Beside a core, entries
        other than those named in `only`, if any are, stay the core's own.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path, prefix=".neuroloom-") as name:
            yield (staging := Path(name))
            old = self._our_report() or {}
            ours = {n for n in old.get("files", []) if (self.path / n).resolve().is_relative_to(self.path.resolve())}
            new = {file.relative_to(staging).as_posix() for file in staging.rglob("*") if file.is_file()}
            for file in sorted((new | {REPORT}) - ours - ({REPORT} if old else set())):
                if os.path.lexists(self.path / file):
                    raise InputError(
                        f"{self.path / file} is not neuroloom's to overwrite; move it, or choose another -o"
                    )
            if only and "top" in old:
                report = {key: report[key] for key in only}
            self.report = {"neuroloom": version("neuroloom"), **({} if fresh else old), **report}
            staying = ours & set((kept or {}).get("files", [])) if fresh else ours
            self.report["files"] = sorted(new | staying)
            (staging / REPORT).write_text(json.dumps(self.report, indent=1) + "\n")
            for file in new:
                (self.path / file).parent.mkdir(exist_ok=True)

            def move() -> None:
                for file in [*new, REPORT]:
                    os.replace(staging / file, self.path / file)
                for file in ours - new - staying:
                    (self.path / file).unlink(missing_ok=True)

            # Signals interrupt only the main thread, which then waits here, so old and new files never mix.
            with ThreadPoolExecutor(1) as mover:
                mover.submit(int).result()  # a thread is not waited for if the signal comes while it starts
                mover.submit(move).result()
