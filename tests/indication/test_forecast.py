"""The forecast of a total, against closed forms and against what simulated books went on to cost."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor.checks.drift.distribution import SCORES, Distribution
from insurance_monitor.checks.drift.results import Part, Spread
from insurance_monitor.errors import InputError, StoreError
from insurance_monitor.forecasting.results import Covers, Surge, Variability
from insurance_monitor.forecasting.total import Peril, forecast
from insurance_monitor.metrics import Z_90
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.results.reading import read_result
from insurance_monitor.simulation import simulate
from insurance_monitor.workflows.forecast import forecast_book
from rigs.books import SMALL, cli, make_book

YEAR = [1 / 12] * 12


def peril(cost=1e7, level=0.0, error=1e-6, weather=0.0, dispersion=1.0, residuals=(), surges=()):
    part = Part(
        "cost", (), Distribution(tuple(level + error * SCORES)), level, 0.0, spread=Spread(weather=weather)
    )
    varied = Variability(dispersion, 0.0, 0.0, 0.0, [1.0] * 12, list(surges), 5.0, False, list(residuals))
    return Peril(date(2025, 12, 31), [part], varied, Covers([cost], YEAR))


@settings(max_examples=10)
@given(st.floats(-0.3, 0.3), st.floats(0.005, 0.04), st.floats(0, 0.04), st.floats(1_000, 10_000))
def test_independent_errors_add_in_quadrature(level, error, weather, dispersion):
    made = forecast({"": peril(1e7, level, error, weather, dispersion)})
    mean = 1e7 * np.exp(level)
    assert made.expected == pytest.approx(mean)
    assert (made.upper - made.lower) / 2 == pytest.approx(
        Z_90 * mean * np.sqrt(error**2 + weather**2 + dispersion / mean), rel=0.04
    )
    assert made.sources["weather"] == pytest.approx(Z_90 * mean * weather, rel=0.04, abs=1)


def test_perils_that_move_together_have_a_wider_total():
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=(2, 2_400))
    together, apart = (
        forecast({"a": peril(weather=0.05, residuals=shared), "b": peril(weather=0.05, residuals=other)})
        for other in (shared, own)
    )
    assert together.expected == sum(each.expected for each in together.perils.values())
    assert together.upper - together.lower == pytest.approx(2 * Z_90 * 2 * 5e5, rel=0.04)
    assert apart.upper - apart.lower == pytest.approx(2 * Z_90 * 2**0.5 * 5e5, rel=0.04)
    assert together.sources["dependence"] == pytest.approx(Z_90 * (2 - 2**0.5) * 5e5, rel=0.15)


def test_past_storms_raise_the_total_and_stretch_its_top():
    storms = [Surge(date(year, 9, 1), date(year, 9, 3), 0.2) for year in range(2021, 2025)]
    made = forecast({"": peril(surges=storms)}, 0.995)
    assert made.expected == pytest.approx(1e7 * (1 + 0.8 * 0.8 / 5))
    assert made.upper - made.expected > 4 * (made.expected - made.lower)
    with pytest.raises(InputError, match=r"at most 0\.995"):
        forecast({"": peril()}, 0.999)


def test_a_book_with_inflation_is_forecast_and_later_judged(tmp_path):
    simulated = simulate(replace(SMALL, years=7, inflation=0.08), seed=1)
    policies = simulated.policies.with_columns(premium=pl.col("pred_frequency") * pl.col("pred_severity") * 2)
    book = make_book(tmp_path, book=simulated, policies=policies)
    with pytest.raises(StoreError, match="Complete a `run`"):
        book.store and forecast_book(book)
    summary = run_month(book, date(2023, 12, 31))
    coming = policies.with_row_index("cover").filter(pl.col("start_date").dt.year() == 2024)
    coming.write_csv(tmp_path / "coming.csv")
    made = cli("forecast", book.path, tmp_path / "coming.csv", "--json")
    truth = simulated.accidents.join(coming, on="cover")["ultimate"].sum()
    assert made["lower"] < truth < made["upper"] < 1.25 * made["expected"]
    assert made["expected"] / made["model"] == pytest.approx(1.08**5, rel=0.1)
    assert made["loss_ratio"]["expected"] == pytest.approx(made["expected"] / coming["premium"].sum())
    renewed = forecast_book(book).forecast
    assert (renewed.expected, renewed.upper) == (
        summary["forecast"]["expected"],
        summary["forecast"]["upper"],
    )
    assert renewed.model == pytest.approx(made["model"], rel=0.06)

    later = run_month(book, date(2025, 12, 31))
    with book.store.read() as records:
        (judged,) = read_result(book.store.objects, records.runs()[-1]["result"]).figures.outlook.judged
    assert (judged.actual, judged.held, judged.provisional) == (
        pytest.approx(truth / made["model"], rel=0.02),
        True,
        False,
    )
    page = Path(later["report"]).read_text()
    assert "Earlier forecasts against what happened" in page
    assert "present premiums" in page and "too few storms" in page
