"""Each correction is measured as it stands and switched off, so that none stays without a need."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import ConformalIntervals, judge, sizes
from insurance_monitor.conformal.ranks import NonconformityScores
from insurance_monitor.conformal.regression import SlopePrior
from insurance_monitor.conformal.results import CoverageRow, IntervalPerformance, LevelCoverage
from insurance_monitor.conformal.shortfalls import coverage_verdicts, miss_counts

RISKS = np.exp(0.5 * stats.norm.ppf((np.arange(200) + 0.5) / 200))


@pytest.fixture
def on_and_off(monkeypatch):
    def measure_twice(measure, switches):
        on = measure()
        for name, value in switches.items():
            monkeypatch.setattr(f"insurance_monitor.conformal.{name}", value)
        return on, measure()

    return measure_twice


def true_coverage(truth, rows, repeats, strays=0):
    """By repeat and decile, of 90% intervals. ``truth`` gives the outcome's distribution at a prediction."""
    rng, found = np.random.default_rng(0), []
    for _ in range(repeats):
        predicted = rng.lognormal(0, 0.5, rows)
        outcome = truth(predicted).rvs(random_state=rng)
        predicted[:strays] = 1e-6
        fitted = ConformalIntervals(target="severity").calibrate(None, outcome, predictions=predicted)
        lower, _, upper = fitted.intervals(predictions=RISKS).to_numpy().T
        found.append(np.diff(truth(RISKS).cdf([lower, upper]), axis=0).reshape(10, -1).mean(axis=1))
    return np.array(found)


def worst_decile(*args, **keywords):
    return np.abs(true_coverage(*args, **keywords) - 0.9).max(axis=1).mean()


def lognormal(mean):
    return stats.lognorm(1.2, scale=mean)


def test_priors_hold_the_slopes_of_a_small_calibration(on_and_off):
    vague = {name: (SlopePrior(0.0, 10.0),) * 3 for name in ("sizes.LOCATION", "sizes.SPREAD")}
    on, off = on_and_off(lambda: worst_decile(lognormal, 60, 40), vague)
    assert on < 0.9 * off


def test_curvature_follows_a_skew_that_grows_with_the_mean(on_and_off):
    straight = {
        f"sizes.{name}": [prior._replace(curve_sd=0.0) for prior in getattr(sizes, name)]
        for name in ("LOCATION", "SPREAD")
    }
    on, off = on_and_off(lambda: worst_decile(lambda m: stats.gamma(1 / m, scale=m * m), 40_000, 3), straight)
    assert on < 0.8 * off


def test_clipping_keeps_huge_claims_from_setting_a_slope(on_and_off):
    def error():
        return worst_decile(lambda mean: stats.lomax(0.9, scale=mean), 2_000, 30)

    on, off = on_and_off(error, {"regression.OUTCOME_CLIP": np.inf})
    assert on < 0.9 * off


def test_a_few_stray_predictions_do_not_bend_the_fit():
    assert worst_decile(lognormal, 2_000, 10, strays=3) < 0.025


def test_a_limit_needs_its_point_mass(on_and_off):
    rng = np.random.default_rng(0)
    predicted = np.sort(rng.lognormal(8, 0.4, 20_000))
    outcome = np.minimum(rng.exponential(predicted), 5_000)

    def lowest_decile():
        fitted = ConformalIntervals(target="severity").calibrate(None, outcome, predictions=predicted)
        return fitted.coverage(None, outcome, predictions=predicted)["coverage"].min()

    on, off = on_and_off(lowest_decile, {"point_masses.MAX_POINT_MASSES": 0})
    assert off < 0.87 < on


def test_a_few_fleets_do_not_make_every_count_overdispersed():
    rng, found = np.random.default_rng(0), []
    for _ in range(9):
        mean = np.r_[rng.lognormal(-1, 0.5, 3_000), rng.uniform(50, 300, 10)]
        counts = rng.poisson(mean * np.r_[np.ones(3_000), rng.gamma(2, 0.5, 10)])
        found.append(
            ConformalIntervals(target="count").calibrate(None, counts, predictions=mean).predictor.model.size
        )
    assert np.median(found) > 10  # unweighted moments give about 2.5


@pytest.mark.parametrize("target", ["severity", "count"])
def test_a_share_of_the_misses_below_shortens_an_interval_far_from_zero(target):
    counts = np.random.default_rng(0).poisson(400, 5_000)
    outcome = counts if target == "count" else counts + np.linspace(0, 1, 5_000)
    fitted = ConformalIntervals(target=target).calibrate(None, outcome, predictions=np.full(5_000, 400))
    lower, _, upper = fitted.intervals(predictions=[400]).row(0)
    assert upper - lower == pytest.approx(2 * 1.645 * 20, rel=0.1)  # from zero it would be 426


def test_ties_earn_safe_risks_no_credit_to_spend_on_risky_ones(on_and_off):
    rng = np.random.default_rng(0)
    frequency = np.resize([0.01] * 9 + [2.0], 30_000)
    outcome = rng.gamma(rng.poisson(frequency), 1_000)

    def risky():
        fitted = ConformalIntervals().calibrate(None, outcome, predictions=1_000 * frequency)
        return fitted.coverage(None, outcome, predictions=1_000 * frequency)["coverage"][-1]

    def at_best(row, miss_rates):
        return NonconformityScores(row, -miss_rates[1], -miss_rates[1])

    on, off = on_and_off(risky, {"scores._scores_at": at_best})
    assert on == pytest.approx(0.9, abs=0.015) and off < 0.8


def test_amounts_that_development_could_have_overstated_do_not_fail(
    on_and_off, book, experience, calibration
):
    true = book.true_targets([2021])
    high = replace(true, claims=true.claims.with_columns(pl.col("amount") * np.exp(0.25)), amount_error=0.1)
    on, off = on_and_off(
        lambda: judge(calibration, experience, high, IntervalSettings()).verdicts[0].outcome,
        {"judgement.MISS_ELASTICITY": 1.0},
    )
    assert on != off == "too_narrow"


def test_borrowed_strength_finds_a_segment_whose_misses_have_doubled(on_and_off):
    def row(name, rows, coverage):
        return CoverageRow(name, rows, 1.0, coverage, 0.0, 1.0, 0.9, 0.0, 1 - coverage, 1.0, 1.0)

    fuel = {"fuel": (row("Electric", 250, 0.8), row("Other", 4_750, 0.9))}
    table = LevelCoverage(
        0.9, row("all", 5_000, 0.895), (), fuel, None, IntervalPerformance(0.9, None, 1.0), False
    )
    on, off = on_and_off(
        lambda: list(coverage_verdicts(list(miss_counts(table, "cost", 5_000, 0.0))))[1].outcome,
        {"shortfalls.BORROWED_STRENGTH": 1},
    )
    assert (on, off) == ("too_narrow", "doubtful")


def test_training_outcomes_that_the_model_has_chased_still_help(on_and_off):
    def error():
        rng, found = np.random.default_rng(0), []
        for _ in range(8):
            mean, later = rng.lognormal(0, 0.5, 10_000), rng.lognormal(0, 0.5, 400)
            noise = rng.exponential(size=10_000)
            fitted = ConformalIntervals().fit({"x": mean}, mean * noise, predictions=mean * noise**0.1)
            fitted.calibrate(None, rng.exponential(later), predictions=later)
            upper = fitted.intervals(side="upper", predictions=[0.5, 2])["upper"]
            found.append(abs(np.log(upper[1] / upper[0] / 4)))
        return np.mean(found)

    on, off = on_and_off(error, {"sizes._projection": lambda values, columns: values})
    assert on < 0.7 * off
