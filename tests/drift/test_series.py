import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from insurance_monitor.checks.drift.breaks import find_steps

from insurance_monitor.checks.drift.series import AMOUNTS, RatioSeries, scan

MONTHS = np.arange(48)


def counts(seed, factor):
    season = 1 + 0.2 * np.cos(2 * np.pi * MONTHS / 12)
    actual = np.random.default_rng(seed).poisson(1_000 * season * factor) * 1.0
    return RatioSeries(actual, np.full(48, 1_000.0), np.full(48, 1 / 1_000), 12)


@given(st.integers(0, 1_000), st.integers(18, 40))
def test_a_step_is_found_and_sized_through_the_season(seed, onset):
    steps = find_steps(counts(seed, 1 + 0.3 * (onset <= MONTHS)), bar=4.5)
    assert steps.onsets[0] == onset
    assert steps.scans[0].change(onset).value == pytest.approx(0.3, abs=0.09)


@pytest.mark.parametrize("month", [46, 47])
def test_one_storm_is_no_step(month):
    assert not find_steps(counts(0, 1 + (month == MONTHS)), bar=4).onsets


def test_two_thin_months_without_cost_are_no_fall():
    series = RatioSeries((MONTHS < 46) * 1.0, np.ones(48), np.full(48, 0.5), 12, AMOUNTS)
    assert scan(series).step_z[46] > -3.5
