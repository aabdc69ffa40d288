from dataclasses import astuple, replace
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book, compare, judge
from insurance_monitor.conformal.results import WidthRange
from insurance_monitor.experience import Targets, place_on_units
from insurance_monitor.report.wording.coverage import (
    coverage_findings,
    coverage_in_a_sentence,
    width_findings,
)
from insurance_monitor.simulation import Drift, simulate

SETTINGS = IntervalSettings()


def inflated(targets, factor, **changes):
    return replace(targets, claims=targets.claims.with_columns(pl.col("amount") * factor), **changes)


def failures(findings):
    return [finding.segment for finding in findings if finding.status == "fail"]


def drifted(book, calibration, kind, size):
    other = simulate(replace(book.scenario, drifts=(Drift(kind, date(2021, 1, 1), size),)), seed=4)
    known = other.experience(date(2021, 12, 31))
    segments = {name: known.features[name] for name in ("fuel", "region")}
    return judge(calibration, known, other.true_targets([2021]), SETTINGS, segments=segments)


def test_figures_match_a_direct_count_on_every_row(book, experience, calibration):
    targets = book.true_targets([2021])
    rows = experience.covers[targets.units["cover"]].with_columns(exposure=targets.units["exposure"])
    intervals, cost = calibration.intervals(rows, "cost", 0.99), targets.costs()[0]
    inside, fuel = cost <= intervals["upper"].to_numpy(), experience.features["fuel"]
    result = judge(calibration, experience, targets, SETTINGS, segments={"fuel": fuel}).targets["cost"][1]
    assert result.overall.rows == sum(row.rows for row in result.deciles) == len(cost)
    assert result.overall.coverage == pytest.approx(inside.mean())
    assert result.overall.width == pytest.approx(intervals["upper"].mean(), rel=0.01)
    assert result.claimants == pytest.approx(inside[cost > 0].mean())
    for row in result.segments["fuel"]:
        members = (fuel.gather(targets.units["cover"]) == row.group).to_numpy()
        assert (row.rows, row.coverage) == pytest.approx((members.sum(), inside[members].mean()))


def test_a_stable_book_passes_in_every_segment(book, calibration):
    findings = coverage_findings(drifted(book, calibration, "frequency", 1.0))
    assert [finding.status for finding in findings] == ["pass"] * 11


@pytest.mark.parametrize(
    ("kind", "size", "segment"),
    [("frequency", 1.35, None), ("severity", 1.4, None), ("segment", 3.0, "fuel=Electric")],
)
def test_one_cause_gives_one_failure(book, calibration, kind, size, segment):
    assert failures(coverage_findings(drifted(book, calibration, kind, size))) == [segment]


def test_over_coverage_only_warns(book, calibration):
    whole = coverage_findings(drifted(book, calibration, "severity", 0.5))[0]
    assert (whole.status, whole.segment) == ("warn", None)


def test_development_error_widens_the_band_and_excuses_a_shortfall(book, experience, calibration):
    settled = inflated(book.true_targets([2021]), 1.3)
    sure, unsure = (
        judge(calibration, experience, targets, SETTINGS)
        for targets in (settled, replace(settled, amount_error=0.2, provisional=True))
    )
    assert (failures(coverage_findings(sure)), failures(coverage_findings(unsure))) == ([None], [])
    assert unsure.provisional and "provisional" in coverage_findings(unsure)[0].message
    narrow, wide = (each.targets["severity"][0].overall for each in (sure, unsure))
    assert wide.coverage_low < narrow.coverage_low < narrow.coverage_high < wide.coverage_high


def test_a_target_whose_development_is_too_uncertain_is_shown_and_not_tested(book, experience, calibration):
    def judged(**errors):
        return judge(calibration, experience, inflated(book.true_targets([2021]), 30, **errors), SETTINGS)

    # Misses move 1.5 times as fast as amounts, so the limit of a half is an error of a third in them.
    tested, counts_only = judged(amount_error=0.33), judged(amount_error=0.34)
    assert failures(coverage_findings(tested)) == [None] and not tested.undeveloped
    assert {each.target for each in counts_only.verdicts} == {"count"}
    assert set(counts_only.targets) == {"count", *counts_only.undeveloped} == {"count", "severity", "cost"}
    assert "intervals are not yet tested" in coverage_in_a_sentence(counts_only, "2021")
    (finding,) = coverage_findings(judged(count_error=0.51))
    assert finding.status == "too_little_data"
    assert "development is still too uncertain" in finding.message and "too few" not in finding.message
    unsure = replace(calibration, count_error=0.51)
    assert not judge(unsure, experience, book.true_targets([2021]), SETTINGS).verdicts


def test_a_hard_winter_is_not_a_failure(book, calibration):
    seasonal = simulate(replace(book.scenario, season=0.5), seed=5)
    known = seasonal.experience(date(2021, 2, 28))
    units = known.units([2021])
    claims = place_on_units(seasonal.accidents.filter(pl.col("accident_date") <= known.as_of), units)
    winter = Targets(units, claims.select("unit", draw=pl.lit(0, pl.UInt32), amount="ultimate"))
    judged = judge(calibration, known, winter, SETTINGS, season=0.4)
    overall = judged.targets["count"][0].overall
    assert 1 - overall.coverage > 1.15 * (1 - overall.attainable)
    assert failures(coverage_findings(judge(calibration, known, winter, SETTINGS)))
    assert judged.partial and not failures(coverage_findings(judged))


def test_rare_and_missing_labels_are_pooled(book, experience, calibration):
    number = np.arange(experience.covers.height) % 10_000
    labels = pl.Series(number).cast(pl.String).set(pl.Series(number < 3_000), None)
    judged = judge(
        calibration, experience, book.true_targets([2021]), SETTINGS, segments={"postcode": labels}
    )
    table = judged.targets["count"][0].segments["postcode"]
    assert len(table) == 30 and [row.group for row in table[-2:]] == ["(missing)", "(other)"]


@pytest.fixture(scope="module")
def comparisons(book, experience):
    """Runs whose claims cost these multiples of the truth, each compared with the one before."""
    targets = book.true_targets([2020])

    def run(factors):
        made = [calibrate_book(experience, inflated(targets, factor), SETTINGS) for factor in factors]
        return [compare(new, old, experience, targets, SETTINGS) for old, new in pairwise(made)]

    return run


@pytest.mark.parametrize(
    ("factors", "status", "test"),
    [
        ([1, 1.1], "pass", "jump"),
        ([1, 1.5], "fail", "jump"),
        ([1, 0.6], "warn", "jump"),
        ([1, 1.5, 1.5, 1.5], "pass", "jump"),
        ([1, 1.12, 1.25, 1.4], "fail", "creep"),
    ],
)
def test_width_jumps_and_creep(comparisons, factors, status, test):
    history = comparisons(factors)
    (finding,) = width_findings(history)
    assert (finding.status, finding.figures["test"]) == (status, test)
    assert history[-1].targets["severity"].width_change == pytest.approx(
        factors[-1] / factors[-2] - 1, abs=1e-4
    )


def test_new_reference_rows_do_not_look_like_creep(comparisons):
    history = comparisons([1, 1, 1])
    for target, compared in history[-1].targets.items():
        doubled = WidthRange(*(2 * width for width in astuple(compared.reference.new)))
        moved = replace(compared.reference, rows="others", new=doubled, in_force=doubled)
        history[-1].targets[target] = replace(compared, reference=moved)
    assert width_findings(history)[0].status == "pass"


def test_business_mix_moves_the_mean_width_but_not_the_reference(book):
    younger = simulate(replace(book.scenario, drifts=(Drift("mix", date(2020, 7, 1), 6),)), seed=6)
    known, targets = younger.experience(date(2021, 12, 31)), younger.true_targets([2021])
    old, new = (calibrate_book(known, each, SETTINGS) for each in (younger.true_targets([2019]), targets))
    assert new.summary().targets["cost"].width > 2 * old.summary().targets["cost"].width
    assert width_findings([compare(new, old, known, targets, SETTINGS)])[0].status == "pass"
