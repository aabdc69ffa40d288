from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_tweedie_deviance

from insurance_monitor.config.bands import BandSettings
from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.metrics import POWERS
from insurance_monitor.modelling.challenger.arms import CLASSES, Arm
from insurance_monitor.modelling.challenger.candidate import as_candidate
from insurance_monitor.modelling.challenger.classes import fit_classes
from insurance_monitor.modelling.challenger.history import build_history
from insurance_monitor.modelling.challenger.results import ContestResult, Design, Margin, RebasingFactor
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.challenger.scoring import BASELINES, Contest
from insurance_monitor.modelling.challenger.trainer import Trainer
from insurance_monitor.modelling.challenger.tuning import tune
from insurance_monitor.modelling.challenger.verdict import decide
from insurance_monitor.simulation import Scenario, simulate
from rigs.books import YEAR_END, small_book

TRAINED_THROUGH = date(2021, 12, 31)


def rows_at(rate, rng):
    exposure = rng.uniform(0.05, 1, len(rate))
    claims = rng.poisson(rate * exposure).astype(float)
    table = pl.DataFrame({"exposure": exposure, "claims": claims, "amount": rng.gamma(claims, 100)})
    return Rows(table.with_columns(sampling_weight=1.0, amount_share=1.0), pl.DataFrame({"risk": rate}))


def history_of(experience, trained_through=TRAINED_THROUGH):
    return build_history(ActualExpected(experience, develop_book(experience)), trained_through)


@given(st.integers(0, 1_000), st.sampled_from(list(POWERS)))
def test_a_margin_is_the_difference_in_scikit_learns_deviance(seed, measure):
    rng = np.random.default_rng(seed)
    rows = rows_at(np.ones(200), rng).of(measure)
    rates, weights = (
        dict(zip("ab", rng.gamma(5, 1, (2, 1, rows.table.height)), strict=True)),
        rows.weights(measure),
    )
    a, b = (
        mean_tweedie_deviance(
            rows.totals(measure) / weights, each[0], sample_weight=weights, power=POWERS[measure]
        )
        for each in rates.values()
    )
    assert Contest(measure, rows, rates).margin("a", "b").saved == pytest.approx(b - a)


def test_equally_good_models_have_a_margin_of_unit_noise():
    multiples = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        rates = dict(zip("ab", 0.3 * rng.lognormal(0, 0.2, (2, 1, 3_000)), strict=True))
        multiples.append(
            Contest("frequency", rows_at(np.full(3_000, 0.3), rng), rates).margin("a", "b").multiple
        )
    assert np.std(multiples) == pytest.approx(1, abs=0.15)


def test_one_huge_claim_that_favours_the_leader_does_not_cost_it_the_lead():
    rate = np.tile([0.2, 0.6], 200)
    rows = rows_at(rate, np.random.default_rng(0))
    rows = Rows(rows.table.with_columns(rows.table["claims"].scatter(1, 40)), rows.features)
    contest = Contest("frequency", rows, {"true": rate[None], "flat": np.full((1, 400), 0.4)})
    assert (contest.margin("true", "flat").result, contest.margin("flat", "true").result) == (
        "win",
        "loss",
    )


def test_a_lead_that_depends_on_the_seed_is_a_draw():
    rate = np.tile([0.2, 0.6], 20_000)
    rows, flat = rows_at(rate, np.random.default_rng(0)), np.full_like(rate, 0.4)
    rates = {"steady": np.array([rate] * 4), "lucky": np.array([rate, rate, flat, flat]), "flat": flat[None]}
    contest = Contest("frequency", rows, rates)
    assert [contest.margin(name, "flat").result for name in rates] == ["win", "draw", "draw"]
    assert contest.margin("steady", "flat").worth == pytest.approx(0.5, abs=0.03)


def test_a_sample_keeps_the_totals():
    rows = rows_at(np.full(200_000, 0.2), np.random.default_rng(0))
    sample = rows.sample(10_000, 10_000)
    assert sample.table.height < 21_000
    assert sample.totals("frequency").sum() == pytest.approx(rows.totals("frequency").sum(), rel=0.02)
    assert sample.weights("frequency").sum() == pytest.approx(rows.weights("frequency").sum(), rel=0.02)


def test_class_weights_and_exposure_leave_the_rates_true():
    rows = rows_at(np.tile([0.1, 0.4], 25_000), np.random.default_rng(1))
    model = fit_classes(rows.features, rows, seed=0, iterations=60, learning_rate=0.3)
    assert model.rates(rows.features.head(2)) == pytest.approx([0.1, 0.4], rel=0.06)


@pytest.mark.parametrize("as_of", [YEAR_END, date(2023, 8, 17)])
def test_a_true_model_balances_on_claims_that_are_far_from_ultimate(as_of):
    experience = simulate(Scenario(30_000, 2018, 6, frequency=0.5, season=0.25, monthly_noise=0)).experience(
        as_of
    )
    history = history_of(experience)
    assert history.tuning[-1].test_end < history.tests[0].test_start
    assert (as_of - history.tests[-1].test_end).days < 31
    for fold in history.tests:
        for measure in history.measures:
            rows = history.rows.between(*fold.test).of(measure)
            assert rows.ae_ratio(measure, rows.column(measure)) == pytest.approx(1, abs=0.07)


def test_nothing_learnt_depends_on_the_test_year():
    history = history_of(small_book().experience(YEAR_END))
    tested = pl.col("start") >= history.tests[0].test_start
    spoilt = history.rows.table.with_columns(
        pl.when(tested).then(7.0).otherwise(name).alias(name) for name in ("claims", "amount")
    )
    learnt = []
    for each in (history, replace(history, rows=Rows(spoilt, history.rows.features))):
        time_left = iter([True, True, False])
        trainer = Trainer(each, [fold.train_end for fold in each.tuning], BandSettings())
        designs, trials = tune(trainer, each.rows.between(*each.tuning[-1].test), time_left.__next__)
        [refit] = Trainer(each, [each.tests[0].train_end], BandSettings()).refits(
            Arm("cost", "Tweedie", True), designs["cost"], 0
        )
        learnt.append((trials, designs, refit.rates(history.rows.features).tolist()))
    assert learnt[0] == learnt[1]
    assert learnt[0][0] == 2


def test_a_finalist_that_is_no_plain_model_is_copied_closely():
    history = history_of(small_book().experience(YEAR_END))
    refits = Trainer(history, [YEAR_END], BandSettings()).refits(Arm("frequency", CLASSES, True), Design(), 0)
    assert 0 < as_candidate(refits, history.rows).gap < 0.02


@pytest.mark.parametrize(
    ("as_of", "trained_through", "message"),
    [
        (date(2020, 12, 31), date(2019, 1, 1), "18 whole months"),
        (YEAR_END, date(2023, 9, 30), "after trained_through"),
    ],
)
def test_too_short_a_history_is_refused(as_of, trained_through, message):
    with pytest.raises(TooLittleDataError, match=message):
        history_of(small_book().experience(as_of), trained_through)


def result(multiple=0.0, worth=0.1, **others):
    margins = {
        rival: Margin(lead, worth, 1, 0, lead, "win" if lead >= 2 else "draw")
        for rival, lead in (dict.fromkeys(BASELINES, multiple) | others).items()
    }
    return ContestResult("finalist", margins, RebasingFactor(1, 1, 1), [], [], Design(), [], [])


@pytest.mark.parametrize(
    ("changed", "indicated", "expected"),
    [
        ({"frequency": result(1.9)}, {}, ("keep", [], {})),
        ({"frequency": result(5, worth=0.01)}, {}, ("keep", [], {})),
        ({"frequency": result(5, champion=-1)}, {}, ("keep", [], {})),
        ({"frequency": result(15, constant=-6)}, {}, ("replace", ["frequency"], {})),
        ({}, {"severity": 0.8, "cost": 0.8}, ("rebase", [], {"severity": 0.8})),
        (
            {"frequency": result(3), "cost": result(3)},
            {"frequency": 1.1, "severity": 1.2},
            ("replace", ["frequency"], {"severity": 1.2}),
        ),
        ({"cost": result(3)}, {"severity": 1.2}, ("replace", ["cost"], {})),
    ],
)
def test_the_verdict_asks_for_the_least_change_that_the_evidence_supports(changed, indicated, expected):
    verdict = decide(dict.fromkeys(POWERS, result()) | changed, ["frequency", "severity"], 0.05, indicated)
    assert (verdict.action, verdict.replace, verdict.factors) == expected
