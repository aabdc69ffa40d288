"""A finalist as one CatBoost model of the raw features, which a book file can name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from insurance_monitor.modelling.challenger.arms import COPYING, Refit
from insurance_monitor.modelling.challenger.classes import ClassModel
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.training import fit_rate, predict_rate, rescale


@dataclass(frozen=True)
class Candidate:
    """``gap`` is how far the model's rates lie from the finalist's, on average, as a share of them."""

    model: Any
    gap: float


def as_candidate(refits: Sequence[Refit], rows: Rows) -> Candidate | None:
    """Trees on raw features are joined exactly; bands, classes and products are copied by a fresh model.

    There is none where the finalist is a constant.
    """
    from catboost import sum_models, to_regressor

    if not any(refit.stages for refit in refits):
        return None
    names = dict.fromkeys(column.feature for refit in refits for column in refit.columns)
    features, weights = rows.features[list(names)], rows.weights("frequency")
    rates = np.prod([refit.rates(rows.features) for refit in refits], axis=0)
    first = refits[0]
    if len(refits) > 1 or first.banded or isinstance(first.stages[0], ClassModel):
        model = fit_rate(features, rates * weights, weights, "Poisson", 0, **COPYING)
    else:
        model = to_regressor(sum_models(list(first.stages)))
        for key, value in first.stages[0].get_metadata().items():  # they name the loss, and so the scale
            model.get_metadata()[key] = value
        rescale(model, first.level)
    gaps = np.abs(predict_rate(model, features) / rates - 1)
    return Candidate(model, float(np.average(gaps, weights=weights)))
