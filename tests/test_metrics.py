import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score

from insurance_monitor import metrics
from insurance_monitor.errors import InputError

rows = st.lists(
    st.tuples(st.integers(0, 3), st.sampled_from([0.05, 0.1, 0.2, 0.7]), st.floats(0.1, 1)), min_size=2
).filter(lambda given: any(row[0] for row in given))


def book(rng, size=4_000):
    rate, exposure = rng.lognormal(-2, 0.6, size), rng.uniform(0.2, 1, size)
    counts = rng.poisson(rate * exposure)
    return counts, rng.gamma(counts * 0.5, 2_000), rate, exposure


def test_gini_of_a_yes_no_outcome_follows_from_the_area_under_the_roc_curve():
    counts, _, rate, _ = book(np.random.default_rng(0))
    claimed, tied = counts > 0, rate.round(1)
    expected = (2 * roc_auc_score(claimed, tied) - 1) * (1 - claimed.mean())
    assert metrics.gini(claimed, tied).value == pytest.approx(expected)


@given(rows)
def test_gini_equals_the_sum_over_all_pairs(given):
    actual, rate, exposure = np.array(given).T
    pairs = actual @ np.sign(rate[:, None] - rate) @ exposure / actual.sum() / exposure.sum()
    assert metrics.gini(actual, rate, exposure).value == pytest.approx(pairs, abs=1e-12)


@pytest.mark.parametrize("outcome", [0, 1], ids=["counts", "amounts"])
def test_the_standard_error_of_gini_is_its_spread_over_samples(outcome):
    rng = np.random.default_rng(1)
    found = [metrics.gini(sample[outcome], *sample[2:]) for sample in (book(rng) for _ in range(400))]
    assert np.mean([g.error for g in found]) == pytest.approx(np.std([g.value for g in found]), rel=0.1)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_deviance_matches_scikit_learn(power):
    _, cost, rate, exposure = book(np.random.default_rng(3))
    expected = mean_tweedie_deviance((cost + 1) / exposure, rate, sample_weight=exposure, power=power)
    assert metrics.deviance(cost + 1, rate, exposure, power) == pytest.approx(expected)


@given(rows, st.sampled_from([1, 1.5]))
def test_the_split_adds_up_and_rescaling_leaves_discrimination_alone(given, power):
    actual, rate, exposure = np.array(given).T
    split, scaled = (metrics.deviance_split(actual, rate * k, exposure, power) for k in (1, 2))
    assert split.deviance == pytest.approx(split.uncertainty - split.discrimination + split.miscalibration)
    assert min(split.discrimination, split.miscalibration) >= -1e-9
    assert scaled.discrimination == pytest.approx(split.discrimination)


@pytest.mark.parametrize(("levels", "bins"), [([0.1], 1), ([0.1, 0.2, 0.3], 3), (np.arange(1, 301), 10)])
def test_equal_predictions_share_a_bin(levels, bins):
    table = metrics.lift_table(np.ones(300), np.resize(levels, 300))
    assert table["exposure"].to_list() == [300 / bins] * bins
    assert table["lift"].to_list() == [1] * bins


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([1, np.nan], [1, 2]), "1 missing"),
        (([1, 2], [1]), "one length"),
        (([1, 2], [1, 2], [1, -1]), "zero or more"),
        (([0, 0], [1, 2]), "positive total"),
        (([], []), "no exposure"),
    ],
)
def test_unusable_rows_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        metrics.gini(*columns)
