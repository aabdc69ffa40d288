"""Simulated ways of pricing a book, some of which slip from January 2025, and the premium alerts that they raise."""

from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.checks.drift import plain_segments
from insurance_monitor.checks.premium.slippage import Sales, find_slips
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.experience import Experience, days_covered, exposure_from_dates
from insurance_monitor.periods import month_ends
from insurance_monitor.simulation import Scenario
from insurance_monitor.simulation.policies import FEATURES, simulate_policies
from insurance_monitor.workflows.demo_perils import premiums

FIRST_YEAR, YEARS = 2021, 5
START = pl.col("start_date")
MONTH = (START.dt.year() - FIRST_YEAR) * 12 + START.dt.month() - 1
SINCE = (MONTH - 47).clip(0)


def _campaigns(rng):
    """Monthly moves of 1.5%, of which half carries over to the next month."""
    moves = rng.normal(0, 0.015, 12 * YEARS)
    return pl.lit(pl.Series(np.exp(np.convolve(moves, 0.5 ** np.arange(12))[: len(moves)]))).gather(MONTH)


PRICING = {
    "Stable": lambda rng: 1.0,
    "Stable, with campaigns": _campaigns,
    "Stable, 12% off every first quarter": lambda rng: 1 - 0.12 * (START.dt.month() <= 3),
    "Stable, no refund on cancellation": lambda rng: 1 / exposure_from_dates(),
    "10% off": lambda rng: 1 - 0.1 * (SINCE > 0),
    "10% off, with campaigns": lambda rng: (1 - 0.1 * (SINCE > 0)) * _campaigns(rng),
    "1% more off each month": lambda rng: 0.99**SINCE,
    "20% off electric cars": lambda rng: 1 - 0.2 * ((SINCE > 0) & (pl.col("fuel") == "Electric")),
}


def priced(pricing, policies_per_year, seed):
    rng = np.random.default_rng(seed)
    policies = simulate_policies(Scenario(policies_per_year, FIRST_YEAR, YEARS), rng)
    return policies.with_columns(premium=pl.lit(premiums(policies, rng)) * PRICING[pricing](rng))


def alerts_by_month(policies, last):
    """The premium alerts that are open after each monthly run from January 2025."""
    segments, alerts = plain_segments(policies.select(FEATURES)), []
    for as_of in month_ends(date(2025, 1, 1), last):
        sold = policies.filter(as_of >= START).with_columns(exposure=exposure_from_dates())
        calendar = Calendar(Experience(as_of, sold, *[pl.DataFrame()] * 3))
        cost = sold["pred_frequency"] * sold["pred_severity"] * sold["exposure"]
        terms = sold.select(days_covered()).to_series()
        sales = Sales(calendar, terms.to_numpy(), sold["premium"].to_numpy(), cost.to_numpy())
        own = {name: labels.head(sold.height) for name, labels in segments.items()}
        alerts = [slip for slip in find_slips(sales, own, DriftSettings(), alerts) if slip.status == "fail"]
        yield alerts


def months_with_an_alert(pricing, policies_per_year, seed, last):
    months = alerts_by_month(priced(pricing, policies_per_year, seed), last)
    return [number for number, alerts in enumerate(months, start=1) if alerts]
