"""The Hopfield engine: local fields in a ring, one weight row per flip, and a search for the next."""
