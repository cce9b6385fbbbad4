"""Optimisation problems, their files, and their encoding as a Hopfield energy."""
