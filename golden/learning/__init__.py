"""Learning on the chip: the integer design, its golden model, and the same rules in float."""
