from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.simulation import Scenario, simulate


def test_one_policys_hundreds_of_small_claims_do_not_narrow_everyones_intervals():
    book = simulate(Scenario(policies_per_year=15_000, years=3))
    experience, targets = book.experience(date(2018, 12, 31)), book.true_targets([2018])
    dearest = experience.covers["severity"].gather(targets.units["cover"]).arg_max()
    cluster = targets.claims.head(300).with_columns(
        unit=pl.lit(dearest, pl.UInt32), amount=pl.int_range(50, 350) * 1.0
    )
    dear_risk = experience.covers.top_k(1, by="severity")
    clean, clustered = (
        calibrate_book(experience, each, IntervalSettings()).intervals(dear_risk, "severity")["upper"][0]
        for each in (targets, replace(targets, claims=pl.concat([targets.claims, cluster])))
    )
    assert clustered == pytest.approx(clean, rel=0.15)
