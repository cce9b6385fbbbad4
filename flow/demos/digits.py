"""Handwritten digits (scikit-learn's copy of the UCI set) on a 64-32-10 ReLU network."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from ..building import build

log = logging.getLogger(__name__)


def train_digits() -> tuple[Any, np.ndarray, np.ndarray]:
    """The trained model, and the rows and labels that training did not see."""
    rows, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(rows, labels, test_size=0.4, random_state=0)
    perceptron = MLPClassifier((32,), alpha=0.05, learning_rate_init=0.005, max_iter=1000, random_state=0)
    return make_pipeline(MaxAbsScaler(), perceptron).fit(train, train_labels), test, test_labels


def make(out: Path, board: str) -> None:
    log.info("Training on scikit-learn's digits")
    model, rows, labels = train_digits()
    build(model, rows, out, target=labels, board=board, name="digits")
