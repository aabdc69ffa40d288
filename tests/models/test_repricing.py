"""Changes are planted in a simulated column, so the truth is known."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor.models.history import ModelHistory
from insurance_monitor.models.repricing import find_repricings
from insurance_monitor.simulation import Drift, Scenario, simulate

DAY, START = date(2024, 7, 1), pl.col("start_date")
MONTH = (START.dt.year() - 2024) * 12 + START.dt.month()


@cache
def book():
    younger = (Drift("mix", date(2023, 5, 1), 2.5),)
    return simulate(Scenario(15_000, 2022, 3, tail="short", drifts=younger), 4).experience(date(2024, 12, 31))


def history_with(factor, features=None):
    rows = book().covers.hstack(book().features)
    sold = rows.select(frequency=pl.col("frequency") * factor, severity="severity")
    features = book().features if features is None else book().features[features]
    experience = book().with_predictions(sold)
    return ModelHistory.of(type(experience)(**vars(experience) | {"features": features}), date(2022, 12, 31))


def error_against(history, factor):
    truth = book().covers.hstack(book().features).select(pl.col("frequency") * factor).to_series()
    return np.log(history.predictions()["frequency"] / truth).to_numpy()


def where(condition, factor):
    return pl.when(condition).then(factor).otherwise(1.0)


@pytest.mark.parametrize(
    "factor",
    [
        pl.lit(0.7),
        pl.lit(1.03),
        where(pl.col("fuel") == "Electric", 1.49),
        where(pl.col("driver_age").is_between(25, 39), 0.9) * 1.05,
        where((pl.col("fuel") == "Electric") & (pl.col("region") == "North"), 1.5),
    ],
)
def test_a_rebase_of_new_policies_is_carried_back_to_the_old(factor):
    history = history_with(where(START >= DAY, factor))
    (found,) = history.change_dates
    assert abs(found - DAY).days <= 7
    assert np.quantile(np.abs(error_against(history, factor)), 0.999) < 0.005
    assert history.predictions(date(2024, 1, 1))["frequency"].sum() == pytest.approx(
        book().covers["frequency"].sum(), 1e-3
    )


def test_a_refit_is_approximated_and_called_one():
    factor = (
        0.2 * (pl.col("mileage").log() - 9) + 0.006 * (pl.col("driver_age") - 45) - 0.02 * pl.col("ncd_years")
    ).exp()
    history = history_with(where(START >= DAY, factor))
    error = error_against(history, factor)
    assert history.stage("frequency").change.is_refit
    assert abs(error.mean()) < 0.005 and error.std() < 0.03


@pytest.mark.parametrize("features", [None, ["region", "fuel"]])
def test_a_change_of_mix_is_no_repricing_even_in_a_feature_that_is_not_listed(features):
    history = history_with(1.0, features)
    assert (history.change_dates, history.index("frequency")) == ([], None)


def test_a_monthly_index_is_left_in_and_a_rebase_on_top_of_it_is_found():
    history = history_with(1.005**MONTH * where(START >= DAY, 1.2))
    assert history.stage("frequency").change.factor == pytest.approx(1.2, abs=0.01)
    assert len(history.change_dates) == 1
    flat = history.unindexed("frequency", history.predictions()["frequency"]) / book().covers["frequency"]
    assert flat.std() / flat.mean() < 0.003


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(2, 22), st.sampled_from([0.8, 0.95, 1.04, 1.3])),
        max_size=4,
        unique_by=lambda x: x[0],
    )
)
def test_any_sequence_of_rebases_is_undone(rebases):
    factor = pl.lit(1.0)
    for month, size in rebases:
        factor *= where(MONTH >= month - 12, size)
    assert np.abs(error_against(history_with(factor), np.prod([size for _, size in rebases]))).mean() < 0.004


def test_a_tiny_book_or_one_start_date_has_no_repricing():
    for rows in (3, 500):
        starts = pl.Series([DAY] * rows)
        assert not find_repricings(np.linspace(1, 2, rows), starts, pl.DataFrame()).changes


def test_covers_split_at_a_date_keep_their_exposure_and_claims():
    split, covers = book().split_at(DAY)
    assert np.allclose(np.bincount(covers, split.covers["exposure"]), book().covers["exposure"])
    assert np.array_equal(covers[split.claims["cover"]], book().claims["cover"])
    on = split.covers[split.claims["cover"]]
    assert split.claims["accident_date"].is_between(on["start_date"], on["end_date"]).all()
    assert split.covers["start_date"].is_sorted() and split.features.equals(book().features[covers])


@pytest.mark.parametrize("seed", range(3))
def test_fleets_that_start_together_are_no_repricing_and_hide_none(seed):
    rng = np.random.default_rng(seed)
    fleet = np.repeat(np.arange(1500), rng.pareto(1.2, 1500).clip(0, 60).astype(int) * 5 + 1)
    starts = pl.Series(19_000 + fleet * 1095 // 1500).cast(pl.Date)
    features = pl.DataFrame(
        {"trade": rng.integers(0, 8, 1500)[fleet], "weight": rng.integers(1, 20, len(fleet))}
    )
    predicted = np.exp(rng.normal(0, 0.08, 1500)[fleet] + 0.1 * features["trade"].to_numpy())
    assert not find_repricings(predicted, starts, features).changes
    (found,) = find_repricings(predicted * np.where(starts >= DAY, 1.3, 1), starts, features).changes
    assert (abs(found.day - DAY).days <= 3, found.factor, found.rules) == (
        True,
        pytest.approx(1.3, abs=0.08),
        (),
    )


def test_policies_dated_by_month_show_a_rebase_in_its_first_month():
    known = book().rewind(date(2024, 7, 31))
    starts = known.covers["start_date"].dt.truncate("1mo")
    predicted = known.covers["frequency"].to_numpy() * np.where(starts >= DAY, 1.05, 1)
    (found,) = find_repricings(predicted, starts, known.features).changes
    assert (found.day, found.factor) == (DAY, pytest.approx(1.05, abs=0.002))


@pytest.mark.parametrize("factor", [1, 1.2])
def test_a_small_yearly_book_whose_risks_grow_shows_only_a_real_rebase(factor):
    rng, year = np.random.default_rng(0), np.repeat(np.arange(2011, 2018), 90)
    payroll = np.exp(rng.normal(0.4 * (year > 2014), 1))
    starts = pl.Series([date(each, 1, 1) for each in year])
    found = find_repricings(
        payroll * np.where(year > 2015, factor, 1), starts, pl.DataFrame({"payroll": payroll})
    )
    expected = [(date(2016, 1, 1), pytest.approx(factor, abs=0.03))] * (factor != 1)
    assert [(each.day, each.factor) for each in found.changes] == expected
