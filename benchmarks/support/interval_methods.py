"""Our methods and the peers', each as (model, training, calibration) -> (features, level) -> bounds."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from insurance_monitor.conformal import ConformalIntervals
from rigs.absent import need_libraries

warnings.filterwarnings("ignore", module="insurance_conformal|mapie|crepes")


class Known(RegressorMixin, BaseEstimator):
    """A model whose prediction is the first column, so that no method is charged for model time."""

    fitted_ = True

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0]


def ours(fit=True, **settings):
    def calibrate(model, training, calibration):
        fitted = ConformalIntervals(model, **settings)
        (fitted.fit(*training) if fit else fitted).calibrate(*calibration)
        return lambda X, level: _ends(fitted.intervals(X, level))

    return calibrate


def peer_pearson(model, training, calibration):
    from insurance_conformal import InsuranceConformalPredictor

    fitted = InsuranceConformalPredictor(model, tweedie_power=1.5).calibrate(*calibration)
    return lambda X, level: _ends(fitted.predict_interval(X, alpha=1 - level))


def peer_locally_weighted(model, training, calibration):
    from insurance_conformal import LocallyWeightedConformal

    quiet = {"allow_writing_files": False}
    fitted = LocallyWeightedConformal(model, spread_model_params=quiet).fit(*training).calibrate(*calibration)
    return lambda X, level: _ends(fitted.predict_interval(X, alpha=1 - level))


def mapie(model, training, calibration):
    from mapie.regression import SplitConformalRegressor

    def bounds(X, level):
        fitted = SplitConformalRegressor(Known(), confidence_level=level)
        fitted.conformalize(model.predict(calibration[0])[:, None], calibration[1])
        return np.maximum(fitted.predict_interval(model.predict(X)[:, None])[1][:, :, 0], 0).T

    return bounds


def crepes(model, training, calibration):
    """Normalised by the Tweedie standard deviation, with one quantile a decile."""
    from crepes import ConformalRegressor

    predicted = model.predict(calibration[0])
    edges = np.quantile(predicted, np.arange(1, 10) / 10)
    fitted = ConformalRegressor().fit(
        calibration[1] - predicted, sigmas=predicted**0.75, bins=np.digitize(predicted, edges)
    )

    def bounds(X, level):
        new = model.predict(X)
        return fitted.predict_int(
            new, sigmas=new**0.75, bins=np.digitize(new, edges), confidence=level, y_min=0
        ).T

    return bounds


def _ends(frame):
    return frame["lower"].to_numpy(), frame["upper"].to_numpy()


def peers():
    need_libraries("insurance_conformal", "mapie", "crepes")
    return {
        "IC, Tweedie-Pearson": peer_pearson,
        "IC, locally weighted": peer_locally_weighted,
        "MAPIE, absolute": mapie,
        "crepes, normalised and by decile": crepes,
    }
