"""Simulated accidents, and the path each claim takes from report to settlement."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from insurance_monitor.arrays import EPOCH, days
from insurance_monitor.experience import exposure_from_dates
from insurance_monitor.simulation.scenario import DriftKind, Scenario


@dataclass(frozen=True)
class _Tail:
    days_to_report: float
    days_to_settle: float
    size_spread: float
    first_estimate_share: float
    estimate_spread: float


TAILS = {"short": _Tail(20, 70, 0.9, 0.9, 0.25), "long": _Tail(150, 380, 1.1, 0.52, 0.45)}
DELAY_ELASTICITY = 0.25
PARETO_SHARE = 0.05
PERSISTENCE = 0.8  # of weather, from one month to the next
PARTS: dict[DriftKind, pl.Expr] = {
    "segment": pl.col("fuel") == "Electric",
    "cell": (pl.col("fuel") == "Diesel") & (pl.col("region") == "Scotland"),
}


def simulate_accidents(policies: pl.DataFrame, scenario: Scenario, rng: np.random.Generator) -> pl.DataFrame:
    """One row a claim: ``cover``, its three dates, its ``size`` as first judged and its ``ultimate``."""
    tail = TAILS[scenario.tail]
    cover, day = _accident_days(policies, scenario, rng)
    count = len(cover)
    log_size = rng.normal(0, tail.size_spread, count)
    size = (
        policies["pred_severity"].to_numpy()[cover]
        * _relative_sizes(log_size, tail.size_spread, scenario.pareto_index)
        * scenario.prices(day)
        * scenario.multiplier("severity", day)
        / (1 - scenario.nil_share)
    )
    slowness = np.exp(DELAY_ELASTICITY * log_size - (DELAY_ELASTICITY * tail.size_spread) ** 2 / 2)
    delay = rng.exponential(tail.days_to_report, count) * slowness * scenario.multiplier("reporting", day)
    reported = day + delay.astype(np.int32)
    settled = reported + 1 + (rng.gamma(2, tail.days_to_settle / 2, count) * slowness).astype(np.int32)
    return pl.DataFrame(
        {
            "cover": cover.astype(np.uint32),
            "accident_date": day,
            "report_date": reported,
            "settlement_date": settled,
            "size": size,
            "ultimate": np.round(size * (rng.random(count) >= scenario.nil_share), 2),
        }
    ).with_columns(pl.col("^.*_date$").cast(pl.Date))


def _relative_sizes(log_size: np.ndarray, spread: float, pareto_index: float | None) -> np.ndarray:
    """Lognormal, or spliced to a Pareto tail, with a mean of 1."""
    if pareto_index is None:
        return np.exp(log_size - spread**2 / 2)
    splice = -ndtri(PARETO_SHARE)
    threshold, beyond = np.exp(spread * splice), ndtr(-log_size / spread) / PARETO_SHARE
    mean = np.exp(spread**2 / 2) * ndtr(splice - spread)
    mean += PARETO_SHARE * threshold * pareto_index / (pareto_index - 1)
    return np.where(beyond < 1, threshold * beyond ** (-1 / pareto_index), np.exp(log_size)) / mean


def handled_on(day: np.ndarray, reported: np.ndarray, scenario: Scenario) -> np.ndarray:
    """When a step that would have been taken on ``day`` is taken, at the scenario's speed of handling."""
    stretch = scenario.multiplier("new_settlement", reported) * (1 + scenario.slowdown) ** scenario.years_in(
        reported
    )
    day = reported + (day - reported) * stretch
    for drift in sorted(scenario.drifts, key=lambda drift: drift.start):
        if drift.kind == "settlement":
            day += np.maximum(day - np.maximum(reported, (drift.start - EPOCH).days), 0) * (drift.size - 1)
    return np.round(day).astype(np.int32)


def _accident_days(
    policies: pl.DataFrame, scenario: Scenario, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw accidents at a ceiling rate, then thin them to the rate of their day."""
    start, end = (policies[name].to_physical().to_numpy() for name in ("start_date", "end_date"))
    calendar = np.arange(start[0], end.max() + 1, dtype=np.int32)
    month = calendar.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    noise = rng.normal(0, scenario.monthly_noise, month[-1] - month[0] + 1)
    if scenario.weather:
        shocks = rng.normal(0, scenario.weather * np.sqrt(1 - PERSISTENCE**2), len(noise) + 24)
        noise += np.convolve(shocks, PERSISTENCE ** np.arange(25), "valid") - scenario.weather**2 / 2
    season = 1 + scenario.season * np.cos(2 * np.pi * (month % 12) / 12)
    level = season * np.exp(noise)[month - month[0]] * scenario.multiplier("frequency", calendar)
    power = scenario.multiplier("ranking", calendar)

    predicted = policies["pred_frequency"].to_numpy()
    relativity = predicted / scenario.frequency
    parts = [
        (policies.select(rule).to_series().to_numpy(), scenario.multiplier(kind, calendar))
        for kind, rule in PARTS.items()
    ]
    powers, power_of_day = np.unique(power, return_inverse=True)
    # Flattening the relativities must not move the book's level.
    level = level * np.array([relativity.mean() / (relativity**p).mean() for p in powers])[power_of_day]
    ceiling = np.maximum(relativity ** powers[0], relativity ** powers[-1]) * level.max()
    for inside, factor in parts:
        ceiling *= np.where(inside, factor.max(), 1.0)

    exposure = policies.select(exposure_from_dates()).to_series().to_numpy()
    cover = np.repeat(np.arange(len(start)), rng.poisson(scenario.frequency * ceiling * exposure))
    day = rng.integers(start[cover], end[cover] + 1, dtype=np.int32)
    at = day - calendar[0]
    rate = relativity[cover] ** power[at] * level[at]
    for inside, factor in parts:
        rate *= np.where(inside[cover], factor[at], 1.0)
    kept = rng.random(len(cover)) * ceiling[cover] < rate
    return cover[kept], day[kept]


def simulate_positions(
    accidents: pl.DataFrame, policies: pl.DataFrame, scenario: Scenario, rng: np.random.Generator
) -> pl.DataFrame:
    """Case estimates that start low and noisy, and close in on the ultimate at each review."""
    tail = TAILS[scenario.tail]
    reported, settled = (accidents[n].to_physical().to_numpy() for n in ("report_date", "settlement_date"))
    steps = 2 + rng.poisson(np.minimum((settled - reported) / 130, 6))
    claim = np.repeat(np.arange(len(steps)), steps)
    step = np.arange(len(claim)) - np.repeat(np.cumsum(steps) - steps, steps)
    closed = step == steps[claim] - 1
    jitter = np.where((step == 0) | closed, 0, rng.uniform(-0.45, 0.45, len(claim)))
    progress = (step + jitter) / (steps[claim] - 1)
    day = reported[claim] + np.floor(progress * (settled - reported)[claim]).astype(np.int32)
    day = handled_on(day, reported[claim], scenario)

    first_error = rng.normal(np.log(tail.first_estimate_share), tail.estimate_spread, len(steps))
    happened = days(accidents["accident_date"])
    inflation, drift = np.log([scenario.prices(happened), scenario.multiplier("severity", happened)])
    standard = (policies["pred_severity"].gather(accidents["cover"]) / accidents["size"]).log().to_numpy()
    first_error += scenario.standard_reserves * (standard + inflation) - scenario.estimate_lag * (
        inflation + drift
    )
    error = (first_error[claim] + rng.normal(0, 0.1, len(claim))) * (1 - progress)
    ultimate = accidents["ultimate"].to_numpy()[claim]
    estimate = accidents["size"].to_numpy()[claim] * np.exp(error)
    paid = np.minimum(ultimate, estimate) * 0.8 * progress**2
    incurred = paid + (estimate - paid) * scenario.multiplier("reserving", day) * scenario.case_reserves
    return pl.DataFrame(
        {
            "claim": claim.astype(np.uint32),
            "valuation_date": pl.Series(day).cast(pl.Date),
            "open": ~closed,
            "incurred": np.where(closed, ultimate, np.round(incurred, 2)),
            "paid": np.where(closed, ultimate, np.round(paid, 2)),
        }
    ).filter((np.diff(claim, append=-1) != 0) | (np.diff(day, append=-1) != 0))
