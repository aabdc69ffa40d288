"""The indication against simulated truth, and the same figure wherever it is quoted."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from insurance_monitor.checks.drift import detect_drift
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.indication.relativities import rows_for
from insurance_monitor.indication.results import Indication, Step
from insurance_monitor.models.predictions import with_implied
from insurance_monitor.models.relativities import RelativityTable
from insurance_monitor.models.relativity_file import read_table, table_text
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.report.wording.indication import advice
from insurance_monitor.simulation import Drift, simulate, storm
from rigs.books import SMALL, cli, make_book
from tests.indication.books import AS_OF, TRAINED, advised, book

ONSET = date(2020, 7, 1)


def price_error(simulated, indication):
    """On the next year's policies."""
    coming = pl.col("start_date") > AS_OF
    policies = simulated.policies.with_columns(truth=simulated.true_rates()).filter(coming)
    factors = RelativityTable("", rows_for("cost", indication.factors)).predict(policies)
    prices = policies["pred_frequency"] * policies["pred_severity"] * pl.Series(factors)
    return (prices - policies["truth"]).abs().sum() / policies["truth"].sum()


def test_inflation_is_trended_to_the_policies_that_are_to_be_written():
    simulated = book(inflation=0.09)
    found = advised(simulated.experience(AS_OF)).indication
    assert found.lower < 1.09**6 - 1 < found.upper
    assert found.trend == pytest.approx(0.09, abs=0.025)
    assert price_error(simulated, found) < 0.07
    assert [step.step for step in found.walk] == [
        "experience",
        "development",
        "events",
        "large_losses",
        "trend",
        "credibility",
    ]
    assert np.prod([step.factor for step in found.walk]) == pytest.approx(1 + found.change)
    assert found.walk[4].factor == pytest.approx(1.09**1.5, abs=0.04)


def test_a_book_a_segment_and_a_cell_multiply_without_double_counting():
    simulated = book(Drift("frequency", ONSET, 1.2), Drift("segment", ONSET, 1.6), Drift("cell", ONSET, 2.2))
    found = advised(simulated.experience(AS_OF)).indication
    assert {each.segment: each.relativity for each in found.factors if each.measure == "frequency"} == {
        None: pytest.approx(1.2, rel=0.05),
        "fuel=Electric": pytest.approx(1.6, rel=0.12),
        "fuel=Diesel & region=Scotland": pytest.approx(2.2, rel=0.2),
    }
    assert price_error(simulated, found) < 0.05
    rows, policies = rows_for("cost", found.factors), simulated.policies
    table = read_table("rebase.csv", table_text(rows).encode())
    assert rows[-1] == ("fuel", "(other)", 1) and not table.assumed_levels(policies)
    assert np.array_equal(table.predict(policies), RelativityTable("", rows[:-1]).predict(policies))


def test_a_segments_step_that_was_rebased_is_no_part_of_the_books_past():
    known = book(Drift("segment", date(2019, 1, 1), 2.5)).experience(AS_OF)
    rebased = (known.features["fuel"] == "Electric") & (known.covers["start_date"] >= date(2019, 7, 1))
    sold = known.covers.select(pl.col("frequency") * (1 + 1.5 * rebased), "severity")
    known = known.with_predictions(with_implied(sold.to_dict()))
    drift = detect_drift(known, DriftSettings(), trained_through=TRAINED, segments={}).figures
    assert drift.parts[0].by_period[0] < 0.93  # the chart still shows every claim
    assert drift.parts[0].fitted == pytest.approx([1] * len(drift.periods), abs=0.04)


def test_advice_that_is_far_from_recent_claims_says_why():
    found = Indication("watch", "unsure", AS_OF, AS_OF, "cost", -0.04, -0.36, 0.01)
    for recent, is_said in ((-0.25, True), (-0.06, False)):
        text = advice(replace(found, walk=[Step("large_losses", 1, recent)]), "£")
        assert ("Recent claims alone would suggest −25.0%" in text, "alone" in text) == (is_said, is_said)


def test_a_first_run_that_finds_half_the_claims_missing_asks_before_it_advises():
    known = book().experience(AS_OF)
    found = advised(known.with_claims(pl.Series(np.arange(known.claims.height) % 2 == 0))).indication
    assert (found.action, found.reason, found.factors) == ("watch", "unconfirmed", [])


def test_a_fall_in_final_yearly_counts_alerts_for_the_whole_book():
    rng, size = np.random.default_rng(0), 200_000
    year, rate = np.repeat([2020, 2021], size // 2), rng.gamma(2, 0.05, size)
    covers = pl.DataFrame({"year": year}).select(
        start_date=pl.date("year", 1, 1),
        end_date=pl.date("year", 12, 31),
        exposure=1.0,
        frequency=pl.Series(rate),
    )
    cover = np.repeat(np.arange(size, dtype=np.uint32), rng.poisson(rate * np.where(year == 2021, 0.87, 1)))
    day = covers["end_date"].gather(cover)
    claims = pl.DataFrame({"cover": cover, "accident_date": day, "report_date": day})
    positions = claims.with_row_index("claim").select("claim", valuation_date="report_date", open=False)
    known = replace(
        book().experience(AS_OF),
        covers=covers,
        features=pl.DataFrame({"noise": rng.random(size, np.float32)}),
        claims=claims,
        positions=positions,
        dated=False,
        final=True,
    )
    found = advised(known, trained=date(2020, 12, 31))
    assert [(each.kind, each.segment) for each in found.findings if each.status == "fail"] == [
        ("frequency", None)
    ]
    assert found.indication.change == pytest.approx(-0.13, abs=0.04)


def test_a_given_trend_takes_over_from_today():
    found = advised(book().experience(AS_OF), development={"trend": 0.1}).indication
    assert (found.action, found.trend, found.change) == (
        "rebase",
        pytest.approx(0.1, abs=0.01),
        pytest.approx(0.1, abs=0.02),
    )


def test_the_run_the_table_and_score_give_one_figure_and_following_it_closes_the_alert(tmp_path):
    drifts = Drift("segment", date(2023, 1, 1), 2.2), storm(date(2023, 9, 28), 0.35)
    opened = make_book(
        tmp_path, book=simulate(replace(SMALL, policies_per_year=6_000, drifts=drifts), seed=1)
    )
    run_month(opened, date(2023, 11, 30))
    summary = run_month(opened, date(2023, 12, 31))
    indication, (alert,) = summary["indication"], summary["alerts"]
    relativity = next(each["relativity"] for each in indication["factors"] if each["measure"] == "frequency")
    assert alert["action"] == f"rebase fuel=Electric by +{relativity - 1:.1%}"
    assert indication["previous"]["as_of"] == "2023-11-30"
    assert "On 30 November 2023 the indication was +" in indication["text"]
    page = Path(summary["report"]).read_text()
    assert f"+{indication['change']:.1%}" in page and "A spike in claims" in page
    # The storm stays in the year's ultimate, and out of its intervals.
    assert summary["development"][-1]["reported_count"] > 1.3 * summary["development"][-2]["reported_count"]

    cli(
        "score",
        opened.path,
        tmp_path / "policies.parquet",
        "--target",
        "count",
        "--output",
        tmp_path / "scored.parquet",
    )
    scored = pl.read_parquet(tmp_path / "scored.parquet")
    wanted = scored["point"] * pl.Series(np.where(scored["fuel"] == "Electric", relativity, 1))
    assert scored["advised"].to_numpy() == pytest.approx(wanted.to_numpy())

    (tmp_path / "advice.csv").write_bytes(Path(indication["tables"]["frequency"]).read_bytes())
    opened.path.write_text(
        opened.path.read_text().replace('"pred_frequency"', '["pred_frequency", "advice.csv"]')
    )
    after = run_month(open_book(opened.path), date(2024, 1, 31))
    assert (after["alerts"], after["indication"]["factors"], after["indication"]["tables"]) == ([], [], {})
