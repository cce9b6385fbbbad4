"""The shared MAC array: a fixed loop of passes, planned in advance, over a grid of multipliers."""
