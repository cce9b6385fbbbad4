"""Runs the benchmarks: `make bench`, or `make bench ONLY="array quantiser"`. Each prints Markdown tables."""

import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"no benchmark is called {unknown.pop()}; choose from {', '.join(NAMES)}")
    warnings.filterwarnings("ignore", module="sklearn")
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            import_module(f"bench_{name}").main(Path(folder))
