"""The Hopfield network: its float model, learning rules, integer design and exact dynamics."""
