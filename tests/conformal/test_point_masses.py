import json

import numpy as np
import pytest

from insurance_monitor.conformal import ConformalIntervals

CASES = {
    "limit": lambda size, chance: np.minimum(size, 6_000),
    "benefit": lambda size, chance: np.where(chance < 0.85, 1_204.0, size),
    "only a benefit": lambda size, chance: np.full(len(size), 1_204.0),
    "fixed recovery": lambda size, chance: np.select([chance < 0.2, chance < 0.5], [-1_128.0, 0], size),
}


def claims(name, rows, seed):
    rng = np.random.default_rng(seed)
    predicted = np.sort(3_000 * rng.lognormal(0, 0.4, rows))
    return predicted, CASES[name](predicted * rng.exponential(size=rows), rng.random(rows))


def calibrated(name):
    predicted, amounts = claims(name, 8_000, 1)
    fitted = ConformalIntervals(target="severity").calibrate(None, amounts, predictions=predicted)
    return ConformalIntervals.from_json(json.loads(json.dumps(fitted.to_json(), allow_nan=False)))


@pytest.mark.parametrize("name", CASES)
def test_every_decile_holds_after_saving_and_loading(name):
    predicted, amounts = claims(name, 100_000, 2)
    lower, _, upper = calibrated(name).intervals(predictions=predicted).to_numpy().T
    assert ((lower <= amounts) & (amounts <= upper)).reshape(10, -1).mean(axis=1).min() > 0.87


def test_a_bound_stops_at_the_limit():
    upper = calibrated("limit").intervals(level=0.99, predictions=[3_000, 9_000])["upper"]
    assert upper.to_list() == pytest.approx([6_000, 6_000])


def test_point_masses_keep_the_key_that_format_1_gave_them():
    assert [mass["amount"] for mass in calibrated("limit").to_json()["model"]["heaps"]] == [6_000]
