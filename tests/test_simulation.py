from datetime import date

import polars as pl
import pytest

from insurance_monitor.simulation import Drift, Scenario, simulate

YEARS = range(2019, 2023)


def actual_over_expected(book, years=YEARS):
    truth = book.true_targets(years)
    covers = book.experience(date(2025, 12, 31)).covers[truth.units["cover"]]
    exposure = truth.units["exposure"]
    return (
        truth.counts().sum() / (exposure * covers["frequency"]).sum(),
        truth.costs().sum() / (exposure * covers["cost"]).sum(),
    )


def test_the_model_is_right_until_a_drift():
    counts, cost = actual_over_expected(simulate(Scenario(policies_per_year=100_000)))
    assert counts == pytest.approx(1, abs=0.02)
    assert cost == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("kind", "size", "expected"),
    [
        ("frequency", 1.3, (1.3, 1.3)),
        ("severity", 1.3, (1, 1.3)),
        ("segment", 2, (1.11, 1.13)),
        ("ranking", 0, (1, 0.97)),
        ("mix", 2, (1, 1)),
        ("reporting", 3, (1, 1)),
        ("reserving", 2, (1, 1)),
    ],
)
def test_each_drift_moves_only_what_it_names(kind, size, expected):
    book = simulate(Scenario(policies_per_year=60_000, drifts=(Drift(kind, date(2018, 1, 1), size),)))
    assert actual_over_expected(book) == pytest.approx(expected, rel=0.04)


def test_a_long_tail_has_a_factor_near_two_and_a_half_at_twelve_months():
    book = simulate(Scenario(policies_per_year=100_000))
    known = book.experience(date(2022, 12, 31)).latest.filter(pl.col("accident_date").dt.year() == 2022)
    assert book.true_targets([2022]).costs().sum() / known["incurred"].sum() == pytest.approx(2.5, abs=0.25)


def test_a_seed_gives_one_book():
    small = Scenario(policies_per_year=500)
    assert simulate(small, 3).claims.equals(simulate(small, 3).claims)
    assert not simulate(small, 3).claims.equals(simulate(small, 4).claims)
