from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development import develop_book, develop_targets, look_back
from insurance_monitor.documents import to_json
from insurance_monitor.simulation import Scenario, simulate

YEAR_END = date(2023, 12, 31)


@pytest.fixture(scope="module")
def book():
    return simulate(Scenario(policies_per_year=50_000, years=8, inflation=0.07))


def run(experience, **options):
    """Targets for judging add up to the ultimates that give the model no weight."""
    settings = DevelopmentSettings(**options)
    development = develop_book(experience, settings)
    targets, _ = develop_targets(experience, development, settings, [experience.as_of.year], trend_to=None)
    return to_json(development.as_evidence().result()), targets


@pytest.mark.parametrize("as_of", [YEAR_END, date(2023, 12, 5), date(2023, 6, 30), date(2023, 1, 31)])
@pytest.mark.parametrize(
    "options", [{}, {"grain": "year"}, {"large_loss_cap": 2e4, "window": 4, "exclude_diagonals": [2020]}]
)
def test_the_earned_part_is_developed_on_any_date(book, as_of, options):
    figures, targets = run(book.experience(as_of), **options)
    truth = book.accidents.filter(pl.col("accident_date").is_between(date(2023, 1, 1), as_of))
    year = figures["years"][-1]
    selected = develop_book(book.experience(as_of), DevelopmentSettings(**options)).amounts.ultimates[-1]
    assert selected == pytest.approx(truth["ultimate"].sum(), rel=0.25 if as_of.month == 1 else 0.12)
    assert targets.costs().sum() / targets.draws == pytest.approx(year["ultimate"])


def test_completed_claims_have_the_true_distribution_and_trend(book):
    figures, targets = run(book.experience(YEAR_END))
    bound = np.quantile(targets.claims["amount"], 0.9)
    assert (book.true_targets([2023]).claims["amount"] <= bound).mean() == pytest.approx(0.9, abs=0.02)
    assert figures["trend"]["rate"] == pytest.approx(0.07, abs=0.025)


def test_one_valuation_needs_a_pattern(book):
    whole = book.experience(YEAR_END)
    latest = whole.latest.select(whole.positions.columns).with_columns(valuation_date=YEAR_END)
    experience = replace(whole, positions=latest, history_start=YEAR_END)
    figures, targets = run(experience)
    assert figures["years"][-1]["ultimate"] is None
    assert "amount" not in targets.claims.columns
    year = run(experience, pattern=[0.4, 0.8, 0.95, 1])[0]["years"][-1]
    assert year["ultimate"] == pytest.approx(year["reported"] / 0.4)


def test_final_amounts_without_report_dates_are_exact(book):
    whole = book.experience(date(2023, 12, 5))
    figures, targets = run(
        replace(whole, claims=whole.claims.with_columns(report_date="accident_date"), final=True)
    )
    assert all(year["ultimate"] == year["reported"] for year in figures["years"])
    assert (targets.draws, targets.provisional) == (1, False)


@pytest.mark.parametrize("policies", [1, 30, 300])
@pytest.mark.parametrize("as_of", [date(2017, 12, 31), date(2020, 1, 3), YEAR_END])
def test_tiny_books_give_finite_targets(policies, as_of):
    _, targets = run(simulate(Scenario(policies_per_year=policies), 3).experience(as_of))
    assert np.isfinite(targets.counts()).all()


def test_actual_development_is_near_expected(book):
    previous = develop_book(book.experience(date(2023, 6, 30))).result()
    experience = book.experience(YEAR_END)
    total = look_back(experience, develop_book(experience), previous).total
    assert total.actual == pytest.approx(total.expected, rel=0.15)
