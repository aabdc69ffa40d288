"""A simulated book: as extracts, as it stood on a date, and as it turns out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.experience import Experience, Targets, exposure_from_dates, place_on_units
from insurance_monitor.simulation.claims import simulate_accidents, simulate_positions
from insurance_monitor.simulation.policies import FEATURES, simulate_policies
from insurance_monitor.simulation.scenario import Scenario


@dataclass(frozen=True)
class SimulatedBook:
    """Claims run on until all are settled, so the book holds its own future."""

    scenario: Scenario
    policies: pl.DataFrame
    accidents: pl.DataFrame
    positions: pl.DataFrame

    @property
    def claims(self) -> pl.DataFrame:
        """The claims extract in the standard columns."""
        accidents = self.accidents[self.positions["claim"]]
        return self.positions.select(
            claim_id="C" + (pl.col("claim") + 10_000_000).cast(pl.String),
            policy_id=self.policies["policy_id"].gather(accidents["cover"]),
            accident_date=accidents["accident_date"],
            report_date=accidents["report_date"],
            valuation_date="valuation_date",
            paid="paid",
            incurred="incurred",
            status=pl.when("open").then(pl.lit("open")).otherwise(pl.lit("closed")),
        )

    def experience(self, as_of: date) -> Experience:
        """What was known on ``as_of``, without going through files."""
        covers = self.policies.select(
            "start_date",
            "end_date",
            exposure=exposure_from_dates(),
            frequency="pred_frequency",
            severity="pred_severity",
            cost=pl.col("pred_frequency") * pl.col("pred_severity"),
        )
        features = self.policies.select(FEATURES).with_columns(pl.selectors.numeric().cast(pl.Float32))
        claims = self.accidents.select("cover", "accident_date", "report_date")
        return Experience(date.max, covers, features, claims, self.positions).rewind(as_of)

    def true_targets(self, years: Iterable[int]) -> Targets:
        """What those accident years cost in the end."""
        years = list(years)
        units = self.experience(date(max(years), 12, 31)).units(years)
        claims = place_on_units(self.accidents, units)
        return Targets(units, claims.select("unit", draw=pl.lit(0, pl.UInt32), amount="ultimate"))


def simulate(scenario: Scenario | None = None, seed: int = 0) -> SimulatedBook:
    """The same scenario and seed always give the same book."""
    scenario = scenario or Scenario()
    rng = np.random.default_rng(seed)
    policies = simulate_policies(scenario, rng)
    accidents = simulate_accidents(policies, scenario, rng)
    return SimulatedBook(scenario, policies, accidents, simulate_positions(accidents, scenario, rng))
