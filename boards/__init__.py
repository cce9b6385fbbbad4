"""Boards: their budgets and primitives, the synthesis tools, and the host end of the link."""
