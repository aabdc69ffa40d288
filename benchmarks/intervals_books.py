"""Simulated data that the interval benchmarks share."""

import numpy as np
from catboost import CatBoostRegressor


def gamma_book(rows, seed):
    """Features, losses, and each loss's true mean and shape. Dearer risks are also more variable."""
    rng = np.random.default_rng(seed)
    vehicle_age, age = rng.integers(0, 16, rows), rng.integers(18, 81, rows)
    mileage, ncd, area = rng.uniform(3_000, 25_000, rows), rng.integers(0, 9, rows), rng.integers(0, 6, rows)
    young, old = np.clip(25 - age, 0, 10), np.clip(vehicle_age - 8, 0, 7)
    far = np.clip((mileage - 15_000) / 10_000, 0, 1)
    mean = np.exp(
        7.2
        + 0.025 * young
        - 0.005 * (age - 45)
        + 0.018 * old
        + 0.15 * far
        - 0.045 * ncd
        + 0.11 * area
        + 0.004 * young * old
    )
    shape = np.clip(2 / (1 + 1.2 * (mean / np.median(mean)) ** 0.7), 0.4, 6)
    return (
        np.column_stack([vehicle_age, age, mileage, ncd, area]),
        rng.gamma(shape, mean / shape),
        mean,
        shape,
    )


def gamma_model(features, losses):
    """The pricing model: trained on the first 30,000 rows, and stopped early on the next 10,000."""
    model = CatBoostRegressor(
        loss_function="Tweedie:variance_power=1.5",
        iterations=500,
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
