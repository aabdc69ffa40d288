"""Simulated gamma losses whose skew grows with their mean, and a pricing model for them."""

import numpy as np
from catboost import CatBoostRegressor


def gamma_book(rows, seed):
    """Vehicle age, driver age, mileage, no-claims years and area; and the losses."""
    rng = np.random.default_rng(seed)
    ages = rng.integers(0, 16, rows), rng.integers(18, 81, rows)
    mileage = rng.uniform(3_000, 25_000, rows)
    features = np.column_stack([*ages, mileage, rng.integers(0, 9, rows), rng.integers(0, 6, rows)])
    mean, shape = gamma_truth(features)
    return features, rng.gamma(shape, mean / shape)


def gamma_truth(features):
    """Each loss's mean and shape. Dearer risks are also more variable."""
    vehicle_age, age, mileage, ncd, area = features.T
    young, old = np.clip(25 - age, 0, 10), np.clip(vehicle_age - 8, 0, 7)
    far = np.clip((mileage - 15_000) / 10_000, 0, 1)
    driver = 0.025 * young - 0.005 * (age - 45) - 0.045 * ncd
    mean = np.exp(7.2 + driver + 0.018 * old + 0.15 * far + 0.11 * area + 0.004 * young * old)
    return mean, np.clip(2 / (1 + 1.2 * (mean / np.median(mean)) ** 0.7), 0.4, 6)


def gamma_model(features, losses, trees=500):
    """The pricing model: trained on the first 30,000 rows, and stopped early on the next 10,000."""
    model = CatBoostRegressor(
        loss_function="Tweedie:variance_power=1.5",
        iterations=trees,
        learning_rate=0.05,
        depth=6,
        l2_leaf_reg=3,
        random_seed=42,
        early_stopping_rounds=50,
        verbose=False,
        allow_writing_files=False,
    )
    return model.fit(
        features[:30_000], losses[:30_000], eval_set=(features[30_000:40_000], losses[30_000:40_000])
    )
