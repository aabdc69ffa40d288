"""Ultimates, the A/E table and targets when handling, the calendar or one claim changes, against simulated truth.

A change moves no accident, so each book is set against the same book without it.
"""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development import ActualExpected, develop_book, develop_targets, large_claims
from insurance_monitor.development.changes import Evidence, find_changes
from insurance_monitor.documents import from_json, to_json
from insurance_monitor.periods import month_ends
from insurance_monitor.report.wording.development import development_findings, reason_for_selection
from insurance_monitor.simulation import Drift, Scenario, simulate
from tests.drift.books import detect, failing

START, END = date(2022, 1, 1), date(2022, 12, 31)
MONTHS = month_ends(date(2017, 1, 1), date(2030, 1, 1))
VALUED = pl.col("valuation_date")


@cache
def book(*changes, **more):
    drifts = tuple(Drift(kind, START, size) for kind, size in changes)
    return simulate(Scenario(10_000, years=6, frequency=0.5, drifts=drifts, **more), seed=3)


def develop(known, **selections):
    return develop_book(known, DevelopmentSettings(**selections))


@cache
def unchanged(as_of=END):
    return develop(book().experience(as_of))


def found(development):
    return [test.check for test in development.handling.changes]


def reserves_times(known, factor):
    reserve = pl.col("incurred") - pl.col("paid")
    return replace(known, positions=known.positions.with_columns(incurred=pl.col("paid") + reserve * factor))


@pytest.mark.parametrize(
    ("kind", "size", "check"),
    [
        ("reserving", 1.35, "reserving"),
        ("reserving", 0.7, "reserving"),
        ("settlement", 1.6, "settlement"),
        ("settlement", 0.6, "settlement"),
        ("new_settlement", 1.6, "settlement"),
    ],
)
def test_a_change_in_handling_is_found_and_taken_out(kind, size, check):
    known = book((kind, size)).experience(END)
    development, usual = develop(known), unchanged().amounts.ultimates[-1]
    [change] = development.handling.changes
    assert (change.check, change.since) == (check, START)
    assert development.amounts.ultimates[-1] == pytest.approx(usual, rel=0.03)
    assert develop(known, restate=False).amounts.ultimates[-1] != pytest.approx(usual, rel=0.04)
    assert development.paid.ultimates[-1] == pytest.approx(unchanged().paid.ultimates[-1], rel=0.1)
    assert ActualExpected(known, development).level("severity", START, END).value == pytest.approx(
        1, abs=0.07
    )
    assert list(failing(detect(known))) == [("development", None)]

    targets, _ = develop_targets(known, development, development.settings, [2022], trend_to=None)
    truth = book().true_targets([2022]).claims["amount"]
    assert (truth <= targets.claims["amount"].quantile(0.9)).mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("change", [("reserving", 0.7), ("settlement", 1.6)])
def test_a_true_rise_in_severity_gets_through(change):
    alerts = failing(detect(book(change, ("severity", 1.3)).experience(END)))
    assert set(alerts) == {("development", None), ("severity", None)}
    assert alerts["severity", None].advice.change == pytest.approx(0.3, abs=0.1)


def test_estimates_that_lag_inflation_are_restated():
    inflating = book(inflation=0.07, priced_inflation=True, estimate_lag=1.0, slowdown=0.07)
    development = develop(inflating.experience(END))
    assert [(test.check, test.gradual) for test in development.handling.changes] == [
        ("reserving", True),
        ("settlement", True),
    ]
    assert development.amounts.ultimates[-1] == pytest.approx(
        inflating.true_targets([2022]).claims["amount"].sum(), rel=0.08
    )


def test_a_revaluation_on_the_last_day_needs_no_settlement_to_show():
    known = book().experience(END)
    marked = known.latest.filter("open").select(known.positions.columns).with_columns(valuation_date=END)
    positions = pl.concat([known.positions.filter(~(pl.col("open") & (VALUED == END))), marked])
    known = replace(known, positions=positions.sort("claim", "valuation_date"))
    development = develop(reserves_times(known, pl.when(VALUED == END).then(1.3).otherwise(1.0)))
    assert found(development) == ["reserving"]
    assert development.amounts.ultimates[-1] == pytest.approx(unchanged().amounts.ultimates[-1], rel=0.04)


@pytest.mark.parametrize("size", [1.3, 0.75])
@pytest.mark.parametrize("day", [date(2022, 10, 31), date(2022, 9, 30), date(2022, 6, 15)])
def test_a_real_jump_in_the_cost_of_open_claims_counts_once(day, size):
    jumped = book().revalued(day, size, size)
    development = develop(jumped.experience(END))
    assert not found(development)
    assert development.amounts.ultimates[-1] == pytest.approx(
        jumped.true_targets([2022]).claims["amount"].sum(), rel=0.1
    )


@pytest.mark.parametrize(("reserves", "payments"), [(1.3, 1), (0.75, 1), (1.6, 1.2)])
@pytest.mark.parametrize("day", [date(2022, 10, 31), date(2022, 9, 30)])
def test_a_marking_is_taken_out_as_far_as_payments_do_not_follow(day, reserves, payments):
    [change] = develop(book().revalued(day, reserves, payments).experience(END)).handling.changes
    assert (change.check, change.since) == ("reserving", day.replace(day=1))
    assert change.size == pytest.approx(np.log(reserves / payments), abs=0.06)


def test_a_review_of_most_claims_at_each_year_end_is_no_change():
    positions, is_open = book().positions, pl.col("open")
    waits = is_open & ~pl.col("claim").is_first_distinct() & (pl.col("claim") % 4 > 0)
    reviewed = pl.when(waits).then(pl.date(VALUED.dt.year(), 12, 31)).otherwise(VALUED)
    positions = positions.filter(~is_open | (reviewed < VALUED.max().over("claim")))
    positions = positions.with_columns(valuation_date=reviewed).unique(
        ["claim", "valuation_date"], keep="last", maintain_order=True
    )
    assert not develop(replace(book(), positions=positions).experience(date(2022, 6, 30))).handling.bases


def test_files_left_open_after_payment_move_no_ultimate():
    known = book().experience(END)
    left_open = pl.col("open") | ((VALUED >= START) & (pl.col("claim") % 2 == 0))
    development = develop(replace(known, positions=known.positions.with_columns(open=left_open)))
    assert "settlement" in found(development)
    assert development.amounts.ultimates[-1] == pytest.approx(unchanged().amounts.ultimates[-1], rel=0.04)


def test_a_book_without_case_reserves_raises_no_alert():
    known = book(case_reserves=False).experience(END)
    lumps = known.positions.with_columns(pl.col("incurred", "paid") * ~pl.col("open"))
    for positions in (known.positions, lumps, lumps.drop("paid")):
        assert not failing(detect(replace(known, positions=positions)))


@pytest.mark.parametrize(
    "dates",
    [
        MONTHS[3::4],
        MONTHS[5::6],
        MONTHS[11:48:12] + MONTHS[48:],
        MONTHS[:48] + MONTHS[53::6],
        [*MONTHS[11:60:12], date(2022, 9, 30)],
        [
            date(2017, 2, 10) + timedelta(int(n))
            for n in np.random.default_rng(1).integers(30, 200, 40).cumsum()
        ],
    ],
    ids=[
        "four-monthly",
        "half-yearly",
        "yearly then monthly",
        "monthly then half-yearly",
        "a late extract",
        "irregular",
    ],
)
@pytest.mark.parametrize("as_of", [date(2022, 10, 31), END])
def test_any_valuation_calendar(dates, as_of):
    known = book().valued_on(dates).experience(as_of)
    development = develop(known)
    assert not found(development)
    np.testing.assert_allclose(development.amounts.ultimates, unchanged(as_of).amounts.ultimates, rtol=0.08)
    assert development.amounts.reported.sum() == pytest.approx(known.latest["incurred"].sum())


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(2017, 2021), st.sampled_from(MONTHS[61:71]), st.sampled_from([-1e7, 1e6, 99_999_999]))
def test_one_mistyped_valuation_moves_nothing_and_is_listed(year, day, amount):
    known = book().mistyped(year, day, amount).experience(END)
    development = develop(known)
    np.testing.assert_allclose(development.amounts.ultimates, unchanged().amounts.ultimates, rtol=0.005)
    assert (amount, day) in large_claims(known, development.months.cap).select("peak", "peak_date").rows()


def test_one_huge_claim_stays_in_its_own_year():
    known = book().mistyped(2018, END, 1e8).experience(END)
    moved = develop(known).amounts.ultimates - unchanged().amounts.ultimates
    assert moved[1] == pytest.approx(1e8, rel=0.01)
    assert np.abs(np.delete(moved / unchanged().amounts.ultimates, 1)).max() < 0.01


def test_the_methods_part_as_each_is_broken():
    result = develop(book(("reserving", 1.35)).experience(END)).result()
    newest = {each.method: each.ultimates[-1] / unchanged().amounts.ultimates[-1] for each in result.methods}
    assert newest.pop("incurred_chain_ladder") > 1.2
    assert list(newest.values()) == pytest.approx([1] * 4, abs=0.1)
    assert max(map(abs, result.methods[0].back_tests)) < 0.15
    assert result.at_equal_age[-1].average_reserve > 1.2 * result.at_equal_age[-2].average_reserve
    assert "Since January 2022, the level of case reserves has risen 3" in reason_for_selection(result)
    assert to_json(from_json(type(result), to_json(result))) == to_json(result)


def test_the_actuary_can_overrule_and_the_table_follows():
    known, ours = book().experience(END), unchanged()
    by_method = {each.method: each.ultimates for each in ours.methods}

    def level(development):
        return ActualExpected(known, development).level("cost", START, END).value

    paid = develop(known, method="paid_chain_ladder")
    assert paid.amounts.ultimates.tolist() == by_method["paid_chain_ladder"]
    figure = 1.3 * ours.amounts.own[-1]
    given_ = develop(known, ultimates={2022: figure, 2023: figure})
    assert (given_.result().years[-1].ultimate, given_.given) == (figure, [2022])
    assert level(given_) == pytest.approx(1.3 * level(ours))
    assert [each.check for each in development_findings(given_)].count("given_ultimates") == 2
    # Bornhuetter-Ferguson leans on the model, so it is no evidence about it.
    assert level(develop(known, method="bornhuetter_ferguson")) == level(ours)


def test_targets_for_judging_do_not_follow_the_model():
    known = book().experience(date(2022, 4, 30))
    dearer = pl.when(pl.col("start_date") >= date(2021, 7, 1)).then(2.0).otherwise(1.0)
    repriced = replace(known, covers=known.covers.with_columns(pl.col("severity", "cost") * dearer))
    before, after = (develop(each, trend=0.0).amounts for each in (known, repriced))
    assert after.ultimates[-1] > 1.1 * before.ultimates[-1]
    assert after.own[-1] == pytest.approx(before.own[-1], rel=0.05)


@pytest.mark.parametrize("rate", [-0.06, 0.06])
def test_a_trend_in_frequency_is_measured_and_carried_into_targets(rate):
    known = book().experience(END)
    drift = (1 + rate) ** ((pl.col("start_date") - START).dt.total_days() / 365)
    known = replace(known, covers=known.covers.with_columns(pl.col("frequency", "cost") / drift))
    development = develop(known)
    assert development.frequency_trend.rate == pytest.approx(rate, abs=0.015)
    targets, _ = develop_targets(known, development, development.settings, [2022], trend_to=date(2023, 6, 30))
    assert targets.counts().sum() / targets.draws == pytest.approx(
        development.counts.ultimates[-1] * (1 + rate), rel=0.02
    )


def test_noise_is_seldom_a_change_and_a_step_is_placed():
    rng, period = np.random.default_rng(0), np.arange(60).repeat(20)

    def fit(values):
        return find_changes(Evidence.of(0 * period, period, values - values.mean(), np.ones(1200), 60), 12)

    assert sum(fit(rng.normal(size=1200)).significant for _ in range(200)) <= 2
    step = fit(rng.normal(size=1200) + (period >= 48))
    assert (step.onset, step.gradual, step.size) == (48, False, pytest.approx(1, abs=0.2))
