"""An XGBoost JSON or UBJSON file as a pricing model."""

import json
import re
from itertools import pairwise
from math import exp
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import InputError
from insurance_monitor.models.booster import Booster, library, unknown_scale

LOG_LINKS = ("count:poisson", "reg:gamma", "reg:tweedie")
PLAIN = ("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:quantileerror")
MARGIN_KEY = "base_margin"
# Judgements: how far from balance the first tree may start by the luck of subsampling, and how far shows an offset.
BALANCED, OFFSET = 0.15, 0.4


class XGBoostFile(Booster):
    """It is given no exposure, so one trained with log exposure as `base_margin` predicts the annual rate."""

    takes_new_levels = False

    def __init__(self, name: str, content: bytes, null_label: str | None = None) -> None:
        unreadable = InputError(
            f"{name} is not an XGBoost model. Save it with model.save_model(path), and not with dump_model. "
            "A LightGBM model must be saved as .txt, and a CatBoost model as .cbm."
        )
        if not content.startswith(b"{") or b"learner" not in content:
            raise unreadable
        xgboost = library("xgboost", name)
        try:
            self._model = xgboost.Booster(model_file=bytearray(content))
        except (xgboost.core.XGBoostError, UnicodeError):
            raise unreadable from None
        learner = json.loads(self._model.save_raw("json"))["learner"]
        objective = learner["objective"]["name"]
        if objective not in LOG_LINKS + PLAIN:
            raise unknown_scale(name, f"the objective '{objective}'")
        forest = learner["gradient_booster"].get("gbtree", learner["gradient_booster"])["model"]
        if not forest.get("trees") or learner["learner_model_param"]["num_target"] != "1":
            raise InputError(f"{name} is not trees with one output. Put its predictions in a policy column.")
        super().__init__(name, learner["feature_names"], _levels(name, learner, forest), null_label)
        self._rounds = (0, int(learner["attributes"].get("best_iteration", -1)) + 1)
        self._has_offset = objective in LOG_LINKS and _has_offset(name, learner, forest, content)

    def _predict(self, matrix: pl.DataFrame) -> NDArray[np.floating]:
        margin = np.zeros(matrix.height) if self._has_offset else None
        # Predicting in place gets a dart model with a margin wrong.
        rows = library("xgboost", self.name).DMatrix(
            matrix.cast(pl.Float32).to_numpy(order="c"), base_margin=margin
        )
        return self._model.predict(rows, iteration_range=self._rounds, validate_features=False)


def _levels(name: str, learner: dict[str, Any], forest: dict[str, Any]) -> dict[str, list[Any]]:
    levels = {}
    stored = dict(enumerate(forest.get("cats", {}).get("enc", [])))
    for n, (feature, kind) in enumerate(
        zip(learner["feature_names"], learner["feature_types"], strict=False)
    ):
        if kind != "c":
            continue
        values, offsets = stored.get(n, {}).get("values"), stored.get(n, {}).get("offsets")
        if not values:
            raise InputError(
                f"{name} does not hold the levels of '{feature}'. Train it on a data frame with XGBoost 3.1 or "
                "later, or put its predictions in a policy column."
            )
        # XGBoost counts a level's characters and stores that many bytes, which garbles the levels after it too.
        if offsets and not all(0 <= byte < 128 for byte in values):
            raise InputError(
                f"{name} has levels of '{feature}' with letters such as é, which XGBoost does not store whole. "
                "Spell them in plain ASCII, or put its predictions in a policy column."
            )
        levels[feature] = [bytes(values[a:b]).decode() for a, b in pairwise(offsets)] if offsets else values
    return levels


def _has_offset(name: str, learner: dict[str, Any], forest: dict[str, Any], content: bytes) -> bool:
    """Whether training began from a `base_margin`, in which case the file's `base_score` was never used.

    The file does not say. But a `base_score` that XGBoost estimates is the mean target, so a first tree that began
    there has nothing to correct at its root.
    """
    if (stated := learner["attributes"].get(MARGIN_KEY)) in ("yes", "no"):
        return stated == "yes"
    settings = learner["learner_model_param"]
    if json.loads(settings["base_score"]) in (1, [1]):  # its logarithm adds nothing either way
        return False
    # Poisson's second derivative is inflated by this factor.
    damping = exp(float(learner["objective"].get("poisson_regression_param", {}).get("max_delta_step", 0)))
    imbalance = abs(forest["trees"][0]["base_weights"][0]) * damping
    # Older releases, which wrote the score with no brackets, did not take the mean.
    is_mean = settings["boost_from_average"] == "1" and re.search(
        rb"base_score.{3,10}\[\d", content, re.DOTALL
    )
    if stated is None and (imbalance < BALANCED or (imbalance > OFFSET and is_mean)):
        return imbalance > OFFSET
    raise InputError(
        f"{name} does not show whether it was trained with a base_margin, which changes every prediction. Say so "
        f'with booster.set_attr({MARGIN_KEY}="yes") or "no", and save it again.'
    )
