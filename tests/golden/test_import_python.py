import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn import linear_model, preprocessing
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from neuroloom import InputError, Network, load_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = load_wine(return_X_y=True)
NAMES = np.array(["barolo", "grignolino", "barbera"])[Y]
SMALL = {"hidden_layer_sizes": (7, 5), "max_iter": 30, "random_state": 0}


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.StandardScaler(),
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.MinMaxScaler((-1, 2), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
        PCA(4, whiten=True),
    ],
)
@pytest.mark.parametrize("labels", [NAMES, Y == 1])
def test_pipelines(step, labels):
    model = make_pipeline(step, MLPClassifier(activation="tanh", **SMALL)).fit(X, labels)
    network, rows = load_model(model), X * 1.3
    np.testing.assert_allclose(network(rows), model.predict_proba(rows), atol=1e-9)
    assert np.array_equal(
        np.array(network.classes)[network.with_output("class")(rows)[:, 0].astype(int)], model.predict(rows).astype(str)
    )


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (MLPRegressor(activation="logistic", **SMALL), "predict"),
        (TransformedTargetRegressor(MLPRegressor(**SMALL), transformer=preprocessing.StandardScaler()), "predict"),
        (linear_model.Ridge(), "predict"),
        (linear_model.LogisticRegression(), "predict_proba"),
        (linear_model.Perceptron(), "decision_function"),
    ],
)
def test_estimators(estimator, method):
    model = make_pipeline(preprocessing.StandardScaler(), estimator).fit(X, Y)
    np.testing.assert_allclose(load_model(model)(X), getattr(model, method)(X).reshape(len(X), -1), atol=1e-9)


@pytest.mark.parametrize("labels", [NAMES, (Y == 1).astype(int)])
@pytest.mark.parametrize("estimator", [MLPClassifier(**SMALL), linear_model.LogisticRegression()])
def test_skl2onnx_exports(tmp_path, estimator, labels):
    model = make_pipeline(preprocessing.StandardScaler(), estimator).fit(X, labels)
    (path := tmp_path / "m.onnx").write_bytes(to_onnx(model, X[:1].astype(np.float32)).SerializeToString())
    np.testing.assert_allclose(load_model(path)(X), model.predict_proba(X), atol=1e-4)
    assert load_model(path).classes == tuple(map(str, model.classes_))


def test_refusals():
    with pytest.raises(InputError, match="DecisionTreeClassifier"):
        load_model(DecisionTreeClassifier().fit(X, Y))
    with pytest.raises(InputError, match="not fitted"):
        load_model(MLPClassifier())
    with pytest.raises(InputError, match=r"layer2.*inputs by neurons"):
        Network.from_arrays([np.ones((3, 4)), np.ones((5, 2))])
