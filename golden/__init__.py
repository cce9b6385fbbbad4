"""Everything numpy: formats, the float network, the integer design and what turns one into the other."""
