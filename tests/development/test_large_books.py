"""What keeps a large book quick changes no figure, or none that matters."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor.arrays import BLOCK, increments, starts_of_runs, tally
from insurance_monitor.development import develop_book
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.simulation import Drift, Scenario, simulate

AS_OF = date(2025, 12, 31)


def test_a_tally_over_several_blocks_is_the_plain_sum():
    rng, rows, expected = np.random.default_rng(0), 2 * BLOCK + 7, np.zeros((200, 3))
    row, column, weights = rng.integers(0, 200, rows, np.uint8), rng.integers(0, 3, rows), rng.random(rows)
    np.add.at(expected, (row, column), weights)
    assert tally(row, column, weights, expected.shape) == pytest.approx(expected)


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-9, 9))))
def test_increments_add_back_to_each_claims_last_total(rows):
    claim, total = np.array(sorted(rows), int).reshape(-1, 2).T
    moved = increments(total * 1.0, starts_of_runs(claim))
    assert {each: moved[claim == each].sum() for each in claim} == dict(sorted(rows))


def test_exposure_earned_over_several_blocks_is_each_years_own():
    book = simulate(Scenario(BLOCK // 2, 2021, 5, frequency=0.001), seed=1).experience(AS_OF)
    by_year = Calendar(book).earned(1.0).reshape(5, 12).sum(axis=1)
    assert by_year == pytest.approx([book.units([year])["exposure"].sum() for year in book.accident_years])


def test_a_sample_of_the_reserves_finds_the_same_new_basis(monkeypatch):
    drifts = (Drift("reserving", date(2024, 7, 1), 1.35),)
    book = simulate(Scenario(20_000, 2019, 7, frequency=0.3, drifts=drifts), seed=2).experience(AS_OF)
    whole = develop_book(book)
    monkeypatch.setattr("insurance_monitor.development.reserving.MOST_TESTED", 30_000)
    sampled = develop_book(book)
    every, some = (each.handling.tests["reserving"] for each in (whole, sampled))
    assert some.significant and some.error > every.error
    assert sampled.amounts.ultimates == pytest.approx(whole.amounts.ultimates, rel=0.03)
