"""Reads tables of samples as people really save them."""
