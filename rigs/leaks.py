"""A simulated book with one leak planted at a time, and honest look-alikes."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.checks.leakage import check_leakage
from insurance_monitor.config.book import CheckSettings
from insurance_monitor.experience import Experience
from insurance_monitor.simulation import Scenario, simulate

AS_OF, TRAINED_THROUGH = date(2025, 12, 31), date(2021, 12, 31)


@dataclass(frozen=True)
class Case:
    experience: Experience
    given: dict = field(default_factory=dict)

    def findings(self, **settings):
        arguments = {
            "line": "motor_bi",
            "trained_through": TRAINED_THROUGH,
            "calibration_years": [2025],
            "judged": [([2024], 2025)],
            "share_developed": None,
            "first_accident_dates": self.experience.claims["accident_date"],
            "priced_at": self.experience.covers["start_date"],
        }
        return check_leakage(self.experience, CheckSettings(**settings), **arguments | self.given)

    def final(self):
        return replace(self, experience=replace(self.experience, final=True))

    def flagged(self, **settings):
        return {
            each.check: each.status for each in self.findings(**settings) if each.status in ("warn", "fail")
        }


class Planter:
    def __init__(self, seed=0, policies_per_year=10_000, **scenario):
        self.simulated = simulate(Scenario(policies_per_year, first_year=2020, years=6, **scenario), seed)
        self.book, self.rng = self.simulated.experience(AS_OF), np.random.default_rng(seed + 1_000)
        self.size, accidents = self.book.covers.height, self.simulated.accidents
        self.counts = np.bincount(accidents["cover"], minlength=self.size)
        self.costs = np.bincount(accidents["cover"], accidents["ultimate"], self.size)

    def given(self, **arguments):
        return Case(self.book, arguments)

    def feature(self, values):
        column = pl.Series("planted", values)
        kind = pl.Float32 if column.dtype != pl.String else pl.Enum(column.drop_nulls().unique().sort())
        return Case(replace(self.book, features=self.book.features.with_columns(column.cast(kind))))

    def prediction(self, **columns):
        return Case(replace(self.book, covers=self.book.covers.with_columns(**columns)))

    def with_claims_on(self, covers, feature):
        """Another set of claims, all reported at once."""
        day = self.book.covers["start_date"].gather(covers)
        claims = pl.DataFrame({"cover": covers.astype(np.uint32), "accident_date": day, "report_date": day})
        positions = claims.select(valuation_date="report_date", open=False).with_row_index("claim")
        return Case(replace(self.feature(feature).experience, claims=claims, positions=positions))

    def moved_claims(self, share):
        days = self.book.claims["accident_date"]
        moved = (days.dt.year() == 2025) & pl.Series(self.rng.random(len(days)) < share)
        return self.given(first_accident_dates=days.dt.offset_by("-4y").zip_with(moved, days))

    def leaks(self):
        """Each leak, with the check that must flag it and how."""
        rng, size, counts, costs, covers = self.rng, self.size, self.counts, self.costs, self.book.covers
        transactions = np.bincount(
            self.book.claims["cover"].gather(self.book.positions["claim"]), minlength=size
        )
        features = {
            "Claim count as a feature": counts,
            "Claim cost as a feature": costs,
            "Logarithm of cost, negated": -np.log1p(costs),
            "Claim count plus noise (SD 0.5)": counts + rng.normal(0, 0.5, size),
            "Cost plus noise (SD one mean claim)": costs + rng.normal(0, 3_500, size),
            "Claim flag, 3% flipped": (counts > 0) ^ (rng.random(size) < 0.03),
            "Count of claim transactions": transactions,
            "No-claims years reset by this year's claim": np.where(
                counts > 0, 0, self.book.features["ncd_years"]
            ),
            "A field filled in only after a claim": np.where(counts > 0, rng.random(size), np.nan),
            "Claim reference as text": [f"C{row}" if count else None for row, count in enumerate(counts)],
            "Claim count, in the last year only": np.where(covers["start_date"].dt.year() == 2025, counts, 0),
        }
        return {
            "Trained through the calibration year": (self.given(trained_through=AS_OF), "periods", "fail"),
            "Trained on its first quarter": (
                self.given(trained_through=date(2025, 3, 31)),
                "periods",
                "fail",
            ),
            "No buffer on a long-tailed line": (
                self.given(trained_through=date(2024, 12, 31)),
                "buffer",
                "warn",
            ),
            "A tenth of claims also in training": (self.moved_claims(0.1), "same_claim", "fail"),
            "Priced at the end of cover": (self.given(priced_at=covers["end_date"]), "priced_late", "fail"),
            **{name: (self.feature(values), "outcome_feature", "fail") for name, values in features.items()},
            "Predictions ten times higher where claims followed": (
                self.prediction(frequency=covers["frequency"] * np.where(counts > 0, 10, 1)),
                "outcome_prediction",
                "fail",
            ),
        }

    def controls(self):
        rng, size, covers = self.rng, self.size, self.book.covers
        rate = covers["frequency"].to_numpy()
        fleet = rng.lognormal(0, 2, size)
        chance = np.minimum(rate * rng.lognormal(0, 0.7, size), 0.6)
        features = {
            "The true claim rate as a feature": rate,
            "An earlier year's claim count": rng.poisson(rate),
            "An earlier year's claim cost": rng.poisson(rate) * rng.lognormal(8, 1, size),
            "Exposure as a feature": covers["exposure"],
            "Start date as a feature": covers["start_date"].to_physical(),
            "Pure noise": rng.normal(size=size),
            "Text with 10,000 levels": rng.integers(0, 10_000, size).astype(str),
            "A different text for every policy": np.arange(size).astype(str),
            "A field that is 95% missing": np.where(rng.random(size) < 0.05, rate, np.nan),
            "A field that is always missing": np.full(size, np.nan),
            "A constant": np.ones(size),
        }
        return {
            "The book as it is": self.given(),
            "Annual policies that straddle the end of training": self.given(
                trained_through=date(2023, 12, 31), calibration_years=[2024], judged=[([2024], 2025)]
            ).final(),
            "Quoted a month before cover": self.given(priced_at=covers["start_date"].dt.offset_by("-1mo")),
            "Fleet size, with rates from 0.002 to 5": self.with_claims_on(
                np.repeat(np.arange(size), rng.poisson(np.clip(0.1 * fleet, 0.002, 5))), fleet
            ),
            "A strong feature where cover ends at the first claim": self.with_claims_on(
                np.flatnonzero(rng.random(size) < chance), chance
            ),
            **{name: self.feature(values) for name, values in features.items()},
            "One flat prediction": self.prediction(frequency=0.1),
        }
