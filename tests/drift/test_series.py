"""The one model, on series whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm

from insurance_monitor.checks.drift.distribution import SCORES, Distribution
from insurance_monitor.checks.drift.posterior import fit
from insurance_monitor.checks.drift.prior import PASSING, STEP, Prior, noises
from insurance_monitor.checks.drift.series import AMOUNTS, SYMMETRIC, RatioSeries
from insurance_monitor.checks.drift.verdicts import score

MONTHS = np.arange(48)
PRIOR = Prior(0.05, unseen=12, climate="usual", ahead=1, set_for=-3)


def counts(seed, factor, usual=1_000):
    season = 1 + 0.2 * np.cos(2 * np.pi * MONTHS / 12)
    actual = np.random.default_rng(seed).poisson(usual * season * factor) * 1.0
    return RatioSeries(actual, np.full(48, usual * 1.0), np.full(48, 1 / usual), 12)


@settings(max_examples=10)
@given(st.integers(0, 1_000), st.integers(18, 40))
def test_a_step_is_found_and_sized_through_the_season(seed, onset):
    fitted = fit(counts(seed, 1 + 0.3 * (onset <= MONTHS)), PRIOR)[1]
    cause = fitted.cause(1)
    assert (fitted.changes.kind[cause], fitted.changes.first[cause]) == (STEP, onset)
    assert fitted.level().change[0] == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize(
    ("factor", "level", "trend"),
    [
        (1.08 ** ((MONTHS + 0.5) / 12), 1.08**5 - 1, 0.08),
        ((1 + 0.3 * (MONTHS >= 20)) * (1 + 0.2 * (MONTHS >= 38)), 0.56, 0),
        (1 - 0.5 * ((MONTHS >= 36) & (MONTHS < 42)), 0, 0),
        (1 + (MONTHS == 46), 0, 0),
    ],
    ids=["a trend", "two steps", "a lull that has ended", "one bad month"],
)
def test_a_step_a_trend_and_a_passing_spell_are_told_apart(factor, level, trend):
    fitted = fit(counts(0, factor), PRIOR)[1]
    assert fitted.level().change[0] == pytest.approx(level, abs=0.05)
    assert np.expm1(fitted.slope().median) == pytest.approx(trend, abs=0.015)


def test_the_latest_month_alone_is_never_sure():
    assert score(fit(counts(0, 1 + (MONTHS == 47)), PRIOR)[1].level(1), 0.05, 1) < 0


def test_two_thin_months_without_cost_are_no_fall():
    series = RatioSeries((MONTHS < 46) * 1.0, np.ones(48), np.full(48, 0.5), 12, AMOUNTS)
    assert score(fit(series, PRIOR)[0].level(-1), 0.05, -1) < 0


def test_sparse_counts_are_pooled_without_bias():
    logs = [counts(seed, 1.0, usual=0.6).around(np.zeros(48))[0].mean() for seed in range(400)]
    assert np.mean(logs) == pytest.approx(0, abs=0.03)


def test_the_largest_of_many_is_shrunk_towards_nothing():
    series = RatioSeries(25 * (1 + 0.3 * (MONTHS >= 40)), np.full(48, 25.0), np.full(48, 1 / 25), 12)
    alone, picked = (fit(series, Prior(0.1, rivals=rivals))[1].level().median for rivals in (1, 1_000))
    assert alone > 0.15 and picked < 0.05


def test_bayes_factors_are_those_of_scipys_normal_density():
    size, prior = 8, Prior(0.05)
    y = np.random.default_rng(0).normal(0.2 * (np.arange(size) >= 5), 0.05)
    fitted = fit(RatioSeries(1 + y, np.ones(size), np.full(size, 0.0025), 4, SYMMETRIC), prior)[0]
    each, (log_noise, covariances, *_), (log_base, variances) = (
        fitted.changes,
        noises(size, 4, "sheltered"),
        prior.bases(),
    )

    years = (np.arange(size) + 0.5 - size) / 4

    def likelihood(n):
        change = each.variance[n] * np.outer(each.paths[n], each.paths[n]) + 0.0025 * np.eye(size)
        return sum(
            np.exp(a + b)
            * multivariate_normal.pdf(y, cov=noise + level + slope * np.outer(years, years) + change)
            for a, noise in zip(log_noise, covariances, strict=True)
            for b, (level, slope, _) in zip(log_base, variances, strict=True)
        )

    chosen = [
        *np.flatnonzero(each.kind == STEP)[6:10],
        *np.flatnonzero(each.kind == PASSING)[-5:],
        each.kind.argmax() - 1,
    ]
    assert fitted.log_factors[chosen] == pytest.approx(
        [np.log(likelihood(n) / likelihood(0)) for n in chosen], abs=0.02
    )


def test_distributions_add_as_normals_do():
    parts = [Distribution(tuple(mean + spread * SCORES)) for mean, spread in ((0.1, 0.03), (-0.02, 0.04))]
    assert Distribution.of_sum(parts).change == pytest.approx(
        np.expm1(norm.ppf([0.5, 0.05, 0.95], 0.08, 0.05)), abs=0.001
    )
