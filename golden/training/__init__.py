"""Trainers for the classic networks. Each gives a plain `Network`, so none needs hardware of its own."""
