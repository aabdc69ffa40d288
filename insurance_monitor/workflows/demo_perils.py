"""Simulated books with premium and perils, for `up`, the tests and the benchmarks."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from insurance_monitor.experience import exposure_from_dates
from insurance_monitor.simulation import Drift, Scenario, SimulatedBook
from insurance_monitor.simulation.claims import simulate_accidents, simulate_positions
from insurance_monitor.simulation.policies import FEATURES, simulate_policies

LOSS_RATIO = 0.65
PRICE_SPREAD = 0.1  # of the log of each policy's premium about its technical price
BOOK_FILE = """\
# A simulated book with perils: no real policy or claim is in it.
name = {name}
currency = "£"
target_loss_ratio = {target}

[policies]
source = "policies.parquet"
features = {features}

[claims]
source = "claims.parquet"

[model]
trained_through = {year}-12-31
"""
PERIL = """
[perils.{name}]
line = "{line}"
claims.filter.peril = ["{name}"]
policies.columns.premium = "{name}_premium"
model.frequency = "{name}_frequency"
model.severity = "{name}_severity"
"""


@dataclass(frozen=True)
class Peril:
    """``frequency`` and ``severity`` multiply the scenario's. From its date, a ``discount`` is a share off premiums."""

    frequency: float = 1.0
    severity: float = 1.0
    long_tail: bool = False
    take_up: float = 1.0
    drifts: tuple[Drift, ...] = ()
    discount: tuple[date, float] = (date.max, 0.0)


def premiums(
    policies: pl.DataFrame, rng: np.random.Generator, discount: tuple[date, float] = (date.max, 0.0)
) -> pl.Series:
    """Scattered about the price that gives ``LOSS_RATIO``, and refunded in proportion on cancellation."""
    scatter = rng.lognormal(-(PRICE_SPREAD**2) / 2, PRICE_SPREAD, policies.height)
    cost = pl.col("pred_frequency") * pl.col("pred_severity") * exposure_from_dates()
    kept = 1 - discount[1] * (pl.col("start_date") >= discount[0])
    return policies.select(premium=(cost / LOSS_RATIO * kept * pl.Series(scatter)).round(2)).to_series()


def simulate_perils(
    scenario: Scenario, perils: Mapping[str, Peril], seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One policy extract with each peril's columns, blank where it was not bought, and one claims extract."""
    rng = np.random.default_rng(seed)
    shared = simulate_policies(scenario, rng)
    policies, claims = shared.drop("pred_frequency", "pred_severity"), []
    for name, peril in perils.items():
        own = replace(scenario, tail="long" if peril.long_tail else "short", drifts=peril.drifts)
        bought = pl.Series(rng.random(shared.height) < peril.take_up)
        priced = shared.with_columns(
            pl.col("pred_frequency") * peril.frequency, pl.col("pred_severity") * peril.severity
        )
        covers = priced.filter(bought)
        accidents = simulate_accidents(covers, own, rng)
        book = SimulatedBook(own, covers, accidents, simulate_positions(accidents, covers, own, rng))
        claims.append(book.claims.with_columns(claim_id=f"{name}-" + pl.col("claim_id"), peril=pl.lit(name)))
        columns = priced["pred_frequency"], priced["pred_severity"], premiums(priced, rng, peril.discount)
        policies = policies.with_columns(
            column.set(~bought, None).alias(f"{name}_{column.name.removeprefix('pred_')}")
            for column in columns
        )
    return policies, pl.concat(claims)


def write_perils(
    scenario: Scenario, perils: Mapping[str, Peril], folder: Path, name: str = "motor", seed: int = 0
) -> Path:
    """The two extracts and a book file, whose models were trained on the first two years."""
    folder.mkdir(parents=True, exist_ok=True)
    for table, rows in zip(("policies", "claims"), simulate_perils(scenario, perils, seed), strict=True):
        rows.write_parquet(folder / f"{table}.parquet")
    text = BOOK_FILE.format(
        name=json.dumps(name), target=LOSS_RATIO, features=json.dumps(FEATURES), year=scenario.first_year + 1
    )
    for peril, own in perils.items():
        text += PERIL.format(name=peril, line="motor_bi" if own.long_tail else "motor_damage")
    (path := folder / "monitor.toml").write_text(text, encoding="utf-8")
    return path
