import numpy as np
import pytest
from crepes import ConformalRegressor
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mean_tweedie_deviance

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.counts import CountDistribution
from insurance_monitor.conformal.predictor import FITTED_SHARE, Predictor
from insurance_monitor.conformal.ranks import NonconformityScores, Ranks, rows_needed
from insurance_monitor.conformal.residuals import Residual
from insurance_monitor.conformal.samples import Risks, WeightedSample

SCORES = ["absolute", "pearson", "tweedie", "deviance", "anscombe"]


def ranked(scores):
    return Ranks.of(NonconformityScores(np.arange(len(scores)), scores, scores), np.ones(len(scores)))


def one_risk(rate, exposure=1.0):
    return Risks(np.array([rate]), np.array([exposure]))


@pytest.mark.parametrize("power", [0, 1, 1.3, 2, 3])
@pytest.mark.parametrize("outcome", [20.0, 450.0, 90_000.0])
def test_deviance_residual_squares_to_scikit_learns_deviance(power, outcome):
    residual = Residual("deviance", power).of(np.array([outcome]), one_risk(300.0))[0]
    assert residual**2 == pytest.approx(mean_tweedie_deviance([outcome], [300.0], power=power), rel=1e-4)
    assert np.sign(residual) == np.sign(outcome - 300)


def test_anscombe_residual_has_its_textbook_poisson_and_gamma_forms():
    outcome, risk = np.array([9.0]), one_risk(4.0)
    poisson = 1.5 * (9 ** (2 / 3) - 4 ** (2 / 3)) / 4 ** (1 / 6)
    assert Residual("anscombe", 1).of(outcome, risk)[0] == pytest.approx(poisson, rel=1e-5)
    assert Residual("anscombe", 2).of(outcome, risk)[0] == pytest.approx(3 * (2.25 ** (1 / 3) - 1), rel=1e-5)


@given(
    st.sampled_from(SCORES), st.floats(0, 3), st.floats(0.01, 1e5), st.floats(0.01, 3), st.floats(0.01, 1e3)
)
def test_every_residual_inverts(score, power, rate, exposure, ratio):
    residual, risk, outcome = (
        Residual(score, power),
        one_risk(rate, exposure),
        np.array([ratio * rate * exposure]),
    )
    assert residual.outcome_at(residual.of(outcome, risk), risk) == pytest.approx(outcome, rel=1e-6)


@given(st.integers(1, 30_000), st.sampled_from([500, 800, 900, 950, 975, 990, 995, 999]))
def test_threshold_is_the_exact_finite_sample_rank(size, per_mille):
    rank = -(-(size + 1) * per_mille // 1_000)
    ranks = ranked(np.arange(size, 0.0, -1))
    assert ranks.threshold(per_mille / 1_000) == (rank if rank <= size else np.inf)
    assert (size >= rows_needed(per_mille / 1_000)) == (rank <= size)


@given(st.floats(0.01, 0.9999))
def test_a_level_between_the_kept_ranks_errs_wide_by_at_most_half_a_point(level):
    found = ranked(np.arange(1.0, 100_001)).threshold(level)
    assert level * 100_001 - 1e-6 <= found <= (level + 0.005) * 100_001 + 1


@given(st.integers(0, 10**6), st.sampled_from([0.5, 0.9, 0.95]))
def test_ranges_of_scores_leave_just_the_weight_that_the_rank_allows(seed, level):
    rng = np.random.default_rng(seed)
    low, length = rng.random(40), rng.choice([0, 0.01, 1], 40)
    threshold = Ranks.of(NonconformityScores(np.arange(40), low, low + length), np.ones(40)).threshold(level)

    def above(at):
        return np.clip((low + length - at) / np.maximum(length, 1e-300), 0, 1).sum()

    assert above(threshold) - 1e-6 <= 40 - np.ceil(41 * level) < above(threshold - 1e-5)


def test_split_conformal_agrees_with_crepes_on_the_ranked_rows():
    rng = np.random.default_rng(0)
    mean = rng.uniform(500, 5_000, 777)
    sample = WeightedSample(Risks(mean, np.ones(777)), rng.gamma(6, mean / 6), np.ones(777), np.arange(777))
    _, rows = sample.split(FITTED_SHARE)
    peer = ConformalRegressor().fit(rows.outcome - rows.risks.rate, sigmas=rows.risks.rate**0.75)
    found = Predictor.calibrate("cost", sample, IntervalSettings(method="split")).bounds(sample.risks, 0.9)
    expected = peer.predict_int(mean, sigmas=mean**0.75, confidence=0.9, y_min=0)
    np.testing.assert_allclose(np.transpose(found), expected, rtol=1e-7, atol=1e-4)


@pytest.mark.parametrize("size", [0.3, 5.0, 1e6])
@pytest.mark.parametrize("above", [0.5, 0.07, 0.001])
def test_count_bounds_are_scipys_negative_binomial_quantiles(size, above):
    mean = np.geomspace(1e-4, 3_000, 300)
    expected = stats.nbinom.isf(above, size, size / (size + mean))
    np.testing.assert_array_equal(CountDistribution(mean, size).upper(np.full(300, above)), expected)
