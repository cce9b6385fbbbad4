"""A core that trains its own weights."""
