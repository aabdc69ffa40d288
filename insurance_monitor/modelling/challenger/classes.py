"""Claim frequency from a class-weighted model of 0, 1 and 2 or more claims."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from insurance_monitor.arrays import Floats
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.training import DEFAULTS, catboost_frame, fit_trees


@dataclass(frozen=True)
class ClassModel:
    """``log_odds`` are the classes' own, before weighting, for a row of the typical ``exposure``."""

    model: Any
    log_odds: Floats
    claims_in_class: Floats
    exposure: float

    def rates(self, features: pl.DataFrame) -> Floats:
        """Leaving the class weights out of the offset is the correction p ∝ q / w (Elkan, 2001)."""
        scores = self.model.predict(catboost_frame(features), prediction_type="RawFormulaVal")
        return (softmax(scores + self.log_odds, axis=1) * self.claims_in_class).sum(axis=1) / self.exposure


def fit_classes(features: pl.DataFrame, rows: Rows, seed: int, **parameters: Any) -> ClassModel:
    """Classes are weighted by the inverse root of their share, a judgement.

    The odds of k claims go as exposure to the k, as for Poisson counts.
    """
    from catboost import CatBoostClassifier

    claims, sampling_weight = rows.column("claims"), rows.column("sampling_weight")
    claims_or_more, label = np.unique(np.minimum(claims, 2), return_inverse=True)
    sizes = np.bincount(label, sampling_weight)
    class_weights = np.sqrt(sizes.max() / sizes)
    typical = float(np.average(rows.column("exposure"), weights=rows.weights("frequency")))
    odds = (rows.column("exposure")[:, None] / typical) ** claims_or_more
    log_odds = np.log(sizes / np.average(odds, axis=0, weights=sampling_weight))

    model = CatBoostClassifier(loss_function="MultiClass", random_seed=seed, **DEFAULTS | parameters)
    baseline = np.log(odds * class_weights) + log_odds
    fit_trees(model, catboost_frame(features), label, sampling_weight * class_weights[label], baseline)
    return ClassModel(model, log_odds, np.bincount(label, claims * sampling_weight) / sizes, typical)
