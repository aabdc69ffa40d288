"""The finite-sample guarantee, and the separation of fitted and ranked rows that it rests on."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import ConformalIntervals, calibrate_book
from insurance_monitor.conformal.predictor import FITTED_SHARE, Predictor
from insurance_monitor.conformal.samples import Risks, WeightedSample

CONFORMAL = ["distributional", "split", "locally_weighted"]
# Each turns a prediction and two uniform numbers into an outcome.
OUTCOMES = {
    "heavy tail": lambda mean, size, chance: mean / size**1.5,
    "zeros": lambda mean, size, chance: -np.log(size) * (chance < 0.4 * mean),
    "limit": lambda mean, size, chance: np.minimum(-mean * np.log(size), 1),
    "recoveries": lambda mean, size, chance: np.log(size) * np.select([chance < 0.1, chance < 0.7], [1, -1]),
    "count": lambda mean, size, chance: stats.poisson.ppf(size, 8 * mean * (chance < 0.9)),
}


def rows(kind, size, rng):
    mean = rng.lognormal(0, 0.5, size)
    outcome = OUTCOMES[kind](mean, rng.random(size), rng.random(size))
    return WeightedSample(Risks(mean, np.ones(size)), outcome, np.ones(size), np.arange(size))


def inside(predictor, sample, level, side="two-sided"):
    lower, upper = predictor.bounds(sample.risks, level, side)
    return (lower <= sample.outcome) & (sample.outcome <= upper)


def mean_coverage(size, level):
    """Of 600 calibrations, with three standard errors. Coverage is worked out from the true distribution."""
    rng, found = np.random.default_rng(0), []
    for _ in range(600):
        mean, new = rng.lognormal(0, 1.5, size), rng.lognormal(0, 1.5, 200)
        fitted = ConformalIntervals().calibrate(None, rng.exponential(mean), predictions=mean)
        lower, _, upper = fitted.intervals(level=level, predictions=new).to_numpy().T
        found.append(np.mean(np.exp(-lower / new) - np.exp(-upper / new)))
    return pytest.approx(np.mean(found), abs=3 * stats.sem(found))


def test_a_small_calibration_covers_exactly_its_level_and_falls_short_if_it_ranks_what_it_fitted(monkeypatch):
    assert mean_coverage(13, 0.8) == 0.8  # nine rows are ranked, and the eighth sets the bound
    monkeypatch.setattr(WeightedSample, "split", lambda sample, share: (sample, sample))
    shared = mean_coverage(9, 0.8)
    assert shared != 0.8 and shared.expected < 0.8


@pytest.mark.parametrize("kind", OUTCOMES)
@pytest.mark.parametrize("method", ["distributional", "split"])
@pytest.mark.parametrize("size", [15, 90])
def test_each_ranked_row_left_out_in_turn_is_covered_often_enough(kind, method, size):
    """Exchangeable rows are equally likely to be the new one, so this is the guarantee with no sampling error."""
    sample, target = rows(kind, size, np.random.default_rng(size)), "count" if kind == "count" else "cost"
    covered = []
    for policy in sample.split(FITTED_SHARE)[1].policy:
        new = sample.policy == policy
        made = Predictor.calibrate(target, sample.where(~new), IntervalSettings(method=method))
        covered.append([inside(made, sample.where(new), level)[0] for level in (0.5, 0.8, 0.9)])
    assert (np.mean(covered, axis=0) >= [0.5, 0.8, 0.9]).all()


def test_recoveries_that_the_fit_never_saw_count_as_misses():
    sample = rows("heavy tail", 60, np.random.default_rng(0))
    recovered = np.isin(sample.policy, sample.split(FITTED_SHARE)[1].policy[:8])
    sample = replace(sample, outcome=np.where(recovered, -1.0, sample.outcome))
    made = Predictor.calibrate("cost", sample, IntervalSettings())
    assert inside(made, sample.split(FITTED_SHARE)[1], 0.9).mean() >= 0.9


@pytest.mark.parametrize("kind", OUTCOMES)
@pytest.mark.parametrize("method", CONFORMAL)
def test_no_ranked_outcome_reaches_a_fit(kind, method):
    rng, target = np.random.default_rng(0), "count" if kind == "count" else "cost"
    sample, training = rows(kind, 300, rng), rows(kind, 300, rng)
    training = replace(
        training, risks=replace(training.risks, features=pl.DataFrame({"x": training.risks.rate}))
    )
    ranked = np.isin(sample.policy, sample.split(FITTED_SHARE)[1].policy)
    first, second = (
        Predictor.calibrate(
            target,
            replace(sample, outcome=outcome),
            IntervalSettings(method=method),
            training if method == "distributional" else None,
        )
        for outcome in (sample.outcome, np.where(ranked, 7.0, sample.outcome))
    )
    assert (first.model, first.spread) == (second.model, second.spread)
    assert first.ranks != second.ranks and first.size == ranked.sum()


@pytest.mark.parametrize("settings", [{}, {"segment": "kind"}, {"method": "locally_weighted"}])
def test_the_order_of_the_rows_changes_nothing(settings):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "kind": rng.choice(["car", "van"], 900),
            "price": rng.choice([200.0, 500.0], 900),
            "loss": rng.exponential(1_000, 900) * (rng.random(900) < 0.3),
        }
    )

    def calibrated(seed):
        training, recent = (
            part.sample(fraction=1, shuffle=True, seed=seed) for part in table.iter_slices(450)
        )
        fitted = ConformalIntervals(**settings).fit(training, "loss", predictions="price")
        return fitted.calibrate(recent, "loss", predictions="price").to_json()

    assert calibrated(1) == calibrated(2)


def test_the_parametric_baseline_ranks_nothing_and_is_never_called_conformal(book, experience, calibration):
    made = calibrate_book(experience, book.true_targets([2020]), IntervalSettings(method="parametric"))
    assert "conformal" not in json.dumps(made.to_json())
    for target, part in made.summary().targets.items():
        assert part.ranked is None and not made.parts[target].predictor.ranks["upper"].scores
        assert 0.5 * part.rows < calibration.summary().targets[target].ranked < 0.7 * part.rows
