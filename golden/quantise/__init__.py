"""Turns a float network into an integer design, from calibration rows."""
