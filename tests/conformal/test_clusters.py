from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book, judge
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


def test_a_policys_claims_share_one_row_in_calibrating_and_in_judging(book, experience, calibration):
    settings, targets = IntervalSettings(), book.true_targets([2020])
    cover = targets.units["cover"].gather(targets.claims["unit"])
    copies = [targets.claims.filter(cover % 7 == 0)] * 20
    repeated = replace(targets, claims=pl.concat([targets.claims, *copies]))
    made = calibrate_book(experience, repeated, settings)
    assert made.summary().targets["severity"].ranked == calibration.summary().targets["severity"].ranked
    once, often = (
        judge(calibration, experience, each, settings).targets["severity"][0].overall
        for each in (targets, repeated)
    )
    assert (often.rows, often.coverage) == (cover.n_unique(), pytest.approx(once.coverage))
