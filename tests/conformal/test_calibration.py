import json
import os
import subprocess
import sys
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import (
    Calibration,
    calibrate_book,
    calibration_years,
    compare,
    judge,
)
from insurance_monitor.errors import InputError
from insurance_monitor.report.wording.coverage import calibration_findings, coverage_findings, width_findings
from insurance_monitor.simulation import Scenario, simulate

SETTINGS = IntervalSettings()
FORMAT_1 = Path(__file__).with_name("calibration_format_1.json")


@pytest.fixture(scope="module")
def thin():
    return simulate(Scenario(8_000, first_year=2016, years=7, tail="short"))


@pytest.mark.parametrize(
    ("as_of", "after", "years"),
    [
        (date(2022, 12, 31), date(2016, 12, 31), [2020, 2021, 2022]),
        (date(2022, 12, 30), date(2016, 12, 31), [2019, 2020, 2021]),
        (date(2022, 12, 31), date(2020, 12, 31), [2021, 2022]),
        (date(2022, 12, 31), date(2021, 1, 1), [2022]),
        (date(2022, 12, 31), date(2022, 6, 30), []),
    ],
)
def test_window_widens_by_whole_years_the_model_has_not_seen(thin, as_of, after, years):
    assert calibration_years(thin.experience(as_of), SETTINGS, after=after) == years


def test_only_the_thin_target_takes_the_wider_window_and_says_so(thin):
    made = calibrate_book(thin.experience(date(2022, 12, 31)), thin.true_targets(range(2020, 2023)), SETTINGS)
    assert {name: each.years for name, each in made.summary().targets.items()} == {
        "cost": (2022,),
        "severity": (2020, 2021, 2022),
        "count": (2022,),
    }
    assert ["2020 to 2022" in finding.message for finding in calibration_findings(made)] == [True]


def test_point_is_the_models_expected_value_and_a_quote_is_one_row(calibration):
    rows = pl.DataFrame({"exposure": [0.5], "frequency": [0.4], "severity": [3_000]})
    for target, point in {"cost": 600, "severity": 3_000, "count": 0.2}.items():
        quote = calibration.quote(target, 0.99, exposure=0.5, frequency=0.4, severity=3_000)
        assert quote == calibration.intervals(rows, target, 0.99).row(0)
        assert quote.point == pytest.approx(point)
        assert calibration.intervals(rows.clear(), target).is_empty()


def test_severity_bound_is_the_true_quantile(calibration):
    """A tenth of claims are nil, and the rest lognormal with σ = 0.9."""
    true = 3_000 / 0.9 * np.exp(0.9 * 1.2206 - 0.9**2 / 2)
    assert calibration.quote("severity", side="upper", severity=3_000).upper == pytest.approx(true, rel=0.05)


def test_repeating_a_draw_adds_no_evidence(book, experience, calibration):
    once = book.true_targets([2020])
    copies = pl.concat(once.claims.with_columns(draw=pl.lit(n, pl.UInt32)) for n in range(4))
    pooled = calibrate_book(experience, replace(once, claims=copies, draws=4), SETTINGS)
    for target, figures in calibration.summary().targets.items():
        assert pooled.summary().targets[target].rows == figures.rows
        assert pooled.summary().targets[target].width == pytest.approx(figures.width, rel=0.02)


@pytest.mark.parametrize(
    ("dropped", "amounts", "expected"),
    [
        (["severity", "cost"], False, ("count",)),
        (["frequency", "severity"], True, ("cost",)),
        ([], False, ("count",)),
    ],
)
def test_each_kind_of_book_gets_the_targets_it_supports(book, experience, dropped, amounts, expected):
    experience = replace(experience, covers=experience.covers.drop(dropped))
    earlier, later = (book.true_targets([year]) for year in (2020, 2021))
    if not amounts:
        earlier, later = (replace(each, claims=each.claims.drop("amount")) for each in (earlier, later))
    made = calibrate_book(experience, earlier, SETTINGS)
    assert made.targets == expected
    for result in judge(made, experience, later, SETTINGS).targets[expected[0]]:
        assert result.overall.coverage == pytest.approx(result.overall.attainable, abs=0.003)


@pytest.mark.parametrize("method", ["distributional", "split", "locally_weighted", "parametric"])
@pytest.mark.parametrize(("policies", "frequency"), [(1, 0.1), (3, 0.8), (40, 1e-9), (60, 0.1)])
def test_tiny_books_give_findings_and_never_raise(method, policies, frequency):
    settings = IntervalSettings(method=method, segment="fuel")
    tiny = simulate(Scenario(policies, first_year=2020, years=2, frequency=frequency))
    known, targets = tiny.experience(date(2021, 12, 31)), tiny.true_targets([2021])
    made = calibrate_book(known, tiny.true_targets([2020]), settings)
    judged = judge(made, known, targets, settings, segments={"fuel": known.features["fuel"]})
    compared = compare(made, made, known, targets, settings)
    findings = calibration_findings(made) + coverage_findings(judged) + width_findings([compared, compared])
    json.dumps(made.to_json(), allow_nan=False)
    for result in (made.summary(), judged, compared):
        assert TypeAdapter(type(result)).validate_json(json.dumps(asdict(result), allow_nan=False)) == result
    json.dumps([asdict(finding) for finding in findings], allow_nan=False)
    assert "too_little_data" in {finding.status for finding in findings}
    assert "fail" not in {finding.status for finding in findings}


def test_width_range_holds_the_true_width_about_nine_times_in_ten(book, experience):
    targets = book.true_targets([2020, 2021])
    truth = (
        calibrate_book(experience, targets, IntervalSettings(min_points=10**6)).summary().targets["severity"]
    )
    severity_only, held = replace(experience, covers=experience.covers.drop("cost", "frequency")), []
    for part in targets.claims.sample(fraction=1, shuffle=True, seed=0).head(8_000).iter_slices(200):
        found = (
            calibrate_book(severity_only, replace(targets, claims=part), SETTINGS)
            .summary()
            .targets["severity"]
        )
        held.append(found.width_low <= truth.width <= found.width_high)
    assert 0.75 <= np.mean(held) < 1


def test_document_round_trips_exactly_and_is_small(calibration):
    text = json.dumps(calibration.to_json(), allow_nan=False)
    assert Calibration.from_json(json.loads(text)) == calibration
    assert len(text) < 100_000


def test_a_format_1_document_still_gives_the_quotes_it_gave():
    saved = json.loads(FORMAT_1.read_text())
    loaded = Calibration.from_json(saved["calibration"])
    for target, quote in saved["quotes"].items():
        assert loaded.quote(target, frequency=0.9, severity=3_000) == pytest.approx(quote)


def test_refusals_name_the_fix(calibration):
    with pytest.raises(InputError, match="upgrade"):
        Calibration.from_json(calibration.to_json() | {"format": 99})
    with pytest.raises(InputError, match="damaged at parts"):
        Calibration.from_json(calibration.to_json() | {"parts": 3})
    with pytest.raises(InputError, match="called 'frequency'"):
        calibration.quote("count", severity=3_000)
    with pytest.raises(InputError, match="It has: cost, severity, count"):
        calibration.quote("premium")


def test_a_numeric_segment_matches_whatever_type_a_quote_uses(book, experience):
    made = calibrate_book(experience, book.true_targets([2020]), IntervalSettings(segment="ncd_years"))
    whole, decimal, unseen = (
        made.quote("severity", severity=3e3, features={"ncd_years": n}) for n in (3, 3.0, 77)
    )
    assert whole == decimal != unseen
    with pytest.raises(InputError, match="depend on ncd_years"):
        made.quote("severity", severity=3e3)


SCRIPT = """
import hashlib, json, sys
from datetime import date
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.simulation import Scenario, simulate

book = simulate(Scenario(40_000, first_year=2020, years=1))
made = calibrate_book(book.experience(date(2020, 12, 31)), book.true_targets([2020]), IntervalSettings())
made.quote("cost", frequency=0.2, severity=3_000)
heavy = {"airflow", "catboost", "evidently", "great_expectations", "pandas", "sklearn", "sqlalchemy"}
print(sorted(heavy & set(sys.modules)), hashlib.sha256(json.dumps(made.to_json()).encode()).hexdigest())
"""


def test_calibrating_imports_nothing_heavy_and_ignores_the_thread_count():
    def run(threads):
        limits = dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], threads)
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | limits, text=True)

    one = run("1")
    assert one.startswith("[] ")
    assert one == run("3")
