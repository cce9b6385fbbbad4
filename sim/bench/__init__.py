"""The cocotb tests that `verify` runs: those of `streams` for every core, and those of its own kind."""
