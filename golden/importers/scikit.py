"""Reads fitted scikit-learn estimators and pipelines."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import compose, decomposition, linear_model, neural_network, preprocessing, svm
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..functions import Function
from ..network import Network
from .tracer import Tensor, Tracer, concatenate

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_LINEAR_MODELS = (
    *(linear_model.LinearRegression, linear_model.Ridge, linear_model.RidgeCV, linear_model.ElasticNet),
    *(linear_model.ElasticNetCV, linear_model.LassoCV, linear_model.SGDRegressor, linear_model.HuberRegressor),
    *(linear_model.BayesianRidge, linear_model.LogisticRegression, linear_model.Perceptron),
    *(linear_model.SGDClassifier, linear_model.RidgeClassifier, svm.LinearSVC, svm.LinearSVR),
)
_FUNCTIONS = {"identity": "linear", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}


def from_sklearn(estimator: Any) -> Network:
    """A network that gives `predict_proba`, else `decision_function`, else `predict`."""
    if not isinstance(estimator, BaseEstimator):
        raise InputError(f"a {type(estimator).__name__} is not a model; pass a file, a Network or an estimator")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(f"this {type(estimator).__name__} is not fitted; call fit() first") from None
    tracer = Tracer([(1, estimator.n_features_in_)])
    network = tracer.finish([_call(tracer, estimator, tracer.inputs[0])], getattr(estimator, "classes_", ()))
    return replace(network, inputs=tuple(map(str, getattr(estimator, "feature_names_in_", ()))))


def _call(tracer: Tracer, step: Any, x: Tensor) -> Tensor:
    name = type(step).__name__
    if step in (None, "passthrough"):
        return x
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            x = _call(tracer, inner, x)
        return x
    if hasattr(step, "best_estimator_"):
        return _call(tracer, step.best_estimator_, x)
    if isinstance(step, compose.TransformedTargetRegressor) and isinstance(step.transformer_, _SCALERS):
        gain, shift = _scaling(step.transformer_)
        return (_call(tracer, step.regressor_, x) - shift) / gain
    if isinstance(step, _SCALERS):
        gain, shift = _scaling(step)
        if getattr(step, "clip", False):
            limits = tuple(map(float, getattr(step, "feature_range", (-1, 1))))
            return tracer.apply(Function("satlin", limits), x * gain + shift, name)
        return x * gain + shift
    if isinstance(step, decomposition.PCA):
        gain = 1 / np.sqrt(step.explained_variance_) if step.whiten else np.ones(1)
        return tracer.matmul(x - step.mean_, step.components_.T, name) * gain
    if isinstance(step, neural_network.MLPClassifier | neural_network.MLPRegressor):
        return _perceptron(tracer, step, x)
    if isinstance(step, _LINEAR_MODELS):
        sums = tracer.matmul(x, np.atleast_2d(step.coef_).T, name) + np.ravel(step.intercept_)
        if isinstance(step, linear_model.LogisticRegression):
            return _probabilities(tracer, sums, name)
        return concatenate([np.zeros((1, 1)), sums], 1) if is_classifier(step) and sums.shape[1] == 1 else sums
    raise InputError(f"scikit-learn's {name} is not supported; use scalers, PCA, linear models and MLPs")


def _scaling(scaler: Any) -> tuple[np.ndarray, np.ndarray]:
    """The gain and shift of a scaler, without its clipping."""
    if isinstance(scaler, preprocessing.MinMaxScaler):
        return scaler.scale_, scaler.min_
    ones = np.ones(scaler.n_features_in_)
    centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    gain = ones if scaler.scale_ is None else 1 / scaler.scale_
    return gain, 0 * ones if centre is None else -centre * gain


def _probabilities(tracer: Tracer, sums: Tensor, name: str) -> Tensor:
    return tracer.softmax(concatenate([np.zeros((1, 1)), sums], 1) if sums.shape[1] == 1 else sums, name)


def _perceptron(tracer: Tracer, mlp: Any, x: Tensor) -> Tensor:
    for index, (weights, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True), 1):
        name = f"layer{index}"
        x = tracer.matmul(x, weights, name) + bias
        kind = mlp.activation if index < len(mlp.coefs_) else mlp.out_activation_
        if kind == "softmax" or (index == len(mlp.coefs_) and is_classifier(mlp) and len(bias) == 1):
            return _probabilities(tracer, x, name)
        if kind not in _FUNCTIONS:
            raise InputError(f"the output activation {kind!r} is not supported")
        x = tracer.apply(Function(_FUNCTIONS[kind]), x, name)
    return x
