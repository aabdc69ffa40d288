"""Simulated motor policies, priced by a model that is exactly right until a drift begins."""

from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import EPOCH
from insurance_monitor.simulation.scenario import Scenario

FEATURES = ["driver_age", "vehicle_age", "ncd_years", "mileage", "region", "fuel"]
REGIONS = ["East", "London", "Midlands", "North", "Scotland", "South", "Wales"]
FUELS = ["Diesel", "Electric", "Petrol"]
YOUNG_SHARE = 0.12
MEAN_SEVERITY = 3_500.0
# Book averages of the relativities below, so that the scenario's frequency is the book's.
MEAN_FREQUENCY_RELATIVITY = 0.925
MEAN_SEVERITY_RELATIVITY = 0.945


def simulate_policies(scenario: Scenario, rng: np.random.Generator) -> pl.DataFrame:
    """Annual policies that start evenly through each year, in order of start date."""
    size = scenario.policies_per_year * scenario.years
    first, last = ((date(scenario.first_year + n, 1, 1) - EPOCH).days for n in (0, scenario.years))
    start = np.sort(rng.integers(first, last, size, dtype=np.int32))
    if scenario.growth:
        rate, place = np.log1p(scenario.growth) * scenario.years, (start - first) / (last - first)
        start = (first + (last - first) * np.log1p(place * np.expm1(rate)) / rate).astype(np.int32)
    cancelled = rng.random(size) < scenario.cancellation_share
    young = rng.random(size) < YOUNG_SHARE * scenario.multiplier("mix", start)
    age = np.where(young, rng.integers(18, 25, size), 25 + 60 * rng.beta(1.5, 2.4, size)).astype(np.int16)
    vehicle_age = np.minimum(rng.gamma(2.2, 3.0, size), 25).astype(np.int16)
    ncd = np.minimum(rng.integers(0, 10, size), age - 17).astype(np.int16)
    mileage = np.round(rng.lognormal(9.0, 0.45, size), -2)
    region = rng.choice(len(REGIONS), size, p=[0.12, 0.16, 0.17, 0.2, 0.09, 0.2, 0.06]).astype(np.uint8)
    fuel = rng.choice(len(FUELS), size, p=[0.33, 0.12, 0.55]).astype(np.uint8)

    log_frequency = (
        0.065 * np.clip(30 - age, 0, None)
        + 0.015 * np.clip(age - 68, 0, None)
        - 0.07 * ncd
        + 0.35 * (np.log(mileage) - 9.0)
        + np.array([-0.05, 0.35, 0.05, 0.1, -0.2, -0.05, -0.15])[region]
        + np.array([0.05, -0.05, 0.0])[fuel]
    )
    log_severity = (
        0.02 * np.clip(30 - age, 0, None)
        - 0.025 * vehicle_age
        + np.array([0.0, 0.2, 0.0, -0.05, -0.1, 0.08, -0.08])[region]
        + np.array([0.03, 0.2, 0.0])[fuel]
    )
    start_date = pl.Series(start).cast(pl.Date)
    renewal = start_date.dt.offset_by("1y").to_physical().to_numpy()
    return pl.DataFrame(
        {
            "policy_id": "P" + pl.int_range(100_000_000, 100_000_000 + size, eager=True).cast(pl.String),
            "start_date": start_date,
            "end_date": pl.Series(
                np.where(cancelled, start + rng.integers(14, 350, size, dtype=np.int32), renewal - 1)
            ).cast(pl.Date),
            "driver_age": age,
            "vehicle_age": vehicle_age,
            "ncd_years": ncd,
            "mileage": mileage,
            "region": pl.Series(REGIONS, dtype=pl.Enum(REGIONS)).gather(region),
            "fuel": pl.Series(FUELS, dtype=pl.Enum(FUELS)).gather(fuel),
            "pred_frequency": np.exp(log_frequency) * (scenario.frequency / MEAN_FREQUENCY_RELATIVITY),
            "pred_severity": np.exp(log_severity) * (MEAN_SEVERITY / MEAN_SEVERITY_RELATIVITY),
        }
    )
