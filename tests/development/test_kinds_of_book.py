"""Books that are valued, dated or filled in other ways than the simulator's own."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.valuations import ValuationCalendar
from insurance_monitor.documents import to_json
from insurance_monitor.report.wording.development import development_findings
from insurance_monitor.simulation import Scenario, simulate

YEAR_END = date(2023, 12, 31)
AMOUNTS = pl.col("incurred", "paid")


@pytest.fixture(scope="module")
def book():
    return simulate(Scenario(policies_per_year=30_000, years=7), seed=2)


@pytest.fixture(scope="module")
def whole(book):
    return book.experience(YEAR_END)


@pytest.fixture(scope="module")
def truth(book):
    return book.true_targets([2023]).claims["amount"]


def develop(experience):
    development = develop_book(experience)
    targets, _ = develop_targets(experience, development, development.settings, [2023], trend_to=None)
    return to_json(development.result())["years"], targets, development


def valued(experience, dates):
    positions = experience.positions.with_columns(valuation_date=dates)
    positions = positions.unique(["claim", "valuation_date"], keep="last", maintain_order=True)
    return replace(experience, positions=positions)


def year_end(column):
    return pl.date(pl.col(column).dt.year(), 12, 31)


def test_yearly_valuations_with_true_report_dates_before_the_first(whole, truth):
    start, reported = date(2017, 12, 31), pl.col("report_date")
    seen = pl.when(reported > start).then(year_end("report_date")).otherwise(reported)
    yearly = valued(whole, year_end("valuation_date"))
    years, _, _ = develop(
        replace(yearly, claims=whole.claims.with_columns(report_date=seen), history_start=start)
    )
    assert years[-1]["ultimate_count"] == pytest.approx(len(truth), rel=0.05)
    assert years[-1]["ultimate"] == pytest.approx(truth.sum(), rel=0.15)


def test_two_years_of_snapshots(whole, truth):
    start = date(2021, 12, 31)
    snapshots = valued(whole, pl.col("valuation_date").clip(lower_bound=start))
    years, _, development = develop(replace(snapshots, history_start=start))
    assert np.isnan(development.yearly["incurred"].triangle.values[0, :4]).all()
    assert years[-1]["ultimate"] == pytest.approx(truth.sum(), rel=0.15)


def test_year_only_dates(whole, truth):
    claims = whole.claims.with_columns(
        year_end(name).alias(name) for name in ("accident_date", "report_date")
    )
    years, _, _ = develop(replace(valued(whole, year_end("valuation_date")), claims=claims, dated=False))
    assert years[-1]["ultimate"] == pytest.approx(truth.sum(), rel=0.15)


def test_a_cost_model_alone(whole, truth):
    years, targets, development = develop(replace(whole, covers=whole.covers.drop("frequency", "severity")))
    assert years[-1]["ultimate"] == pytest.approx(truth.sum(), rel=0.15)
    assert targets.costs().sum() / targets.draws == pytest.approx(development.amounts.own[-1])


def test_a_frequency_model_alone(whole, truth):
    years, targets, _ = develop(
        replace(whole, covers=whole.covers.drop("cost", "severity"), positions=whole.positions.drop(AMOUNTS))
    )
    assert years[-1]["ultimate"] is None
    assert targets.claims.height / targets.draws == pytest.approx(len(truth), rel=0.05)


def test_no_claims(whole):
    years, targets, development = develop(whole.with_claims(pl.Series([False] * whole.claims.height)))
    assert {year["ultimate_count"] for year in years} == {0}
    assert targets.claims.is_empty()
    assert {finding.status for finding in development_findings(development)} == {"too_little_data"}


def test_a_newest_year_with_no_claims_falls_back_on_the_model(whole, truth):
    years, _, _ = develop(whole.with_claims(whole.claims["accident_date"].dt.year() < 2023))
    assert years[-1]["method"] == "blended with expected claims"
    assert 0.2 * truth.sum() < years[-1]["ultimate"] < truth.sum()


def test_a_year_with_no_claims_keeps_its_place(whole):
    years, _, _ = develop(whole.with_claims(whole.claims["accident_date"].dt.year() != 2020))
    assert [year["reported"] > 0 for year in years] == [year != 2020 for year in range(2017, 2024)]
    assert years[-1]["ultimate"] == pytest.approx(develop(whole)[0][-1]["ultimate"], rel=0.1)


def test_negative_amounts_are_named(whole):
    years, _, development = develop(replace(whole, positions=whole.positions.with_columns(-AMOUNTS)))
    assert (years[-1]["ultimate"], years[-1]["method"]) == (None, "not developed")
    assert "amount_sign" in [finding.check for finding in development_findings(development)]


def test_completed_claims_stop_at_a_policy_limit(whole, truth):
    capped = whole.positions.with_columns(AMOUNTS.clip(upper_bound=6_000))
    _, targets, development = develop(replace(whole, positions=capped))
    amounts = targets.claims["amount"]
    assert amounts.max() == 6_000
    assert (amounts == 6_000).mean() == pytest.approx((truth >= 6_000).mean(), abs=0.04)
    assert amounts.sum() / targets.draws == pytest.approx(development.amounts.own[-1], rel=1e-3)


def test_a_short_history_on_a_long_tail_is_flagged_and_its_range_is_wide(book):
    development = develop_book(book.experience(date(2017, 12, 31)))
    [year] = to_json(development.result())["years"]
    assert year["upper"] > 1.2 * year["ultimate"]
    assert "tail" in [finding.check for finding in development_findings(development)]


@pytest.mark.parametrize("every", ["1mo", "3mo"])
@pytest.mark.parametrize("seed", range(4))
def test_a_new_books_thin_first_valuations_do_not_make_its_calendar_irregular(every, seed):
    book = simulate(Scenario(4_000, years=7, frequency=0.6), seed).experience(YEAR_END)
    period_end = pl.col("valuation_date").dt.truncate(every).dt.offset_by(every) - pl.duration(days=1)
    assert Aggregator(Calendar(valued(book, period_end))).positions == ValuationCalendar(int(every[0]))
