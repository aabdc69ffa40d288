"""Earned premium and loss ratios against calculations made a day at a time, and premiums that slip."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor.development.calendar import Calendar
from insurance_monitor.errors import ConfigError
from insurance_monitor.intake.restatement import restatements
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.pipeline.start import start_run
from insurance_monitor.pipeline.steps import take_step
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.store.frames import Frames
from insurance_monitor.workflows.demo_perils import LOSS_RATIO, premiums
from rigs.books import YEAR_END, make_book, small_book
from rigs.discounts import alerts_by_month, priced

MAPPED = '[policies.columns]\npremium = "premium"\n'
MODEL = '[model]\nfrequency = "pred_frequency"\nseverity = "pred_severity"\ntrained_through = 2021-12-31\n'
TARGET = ('line = "', 'target_loss_ratio = 0.6\nline = "')


def with_premium(book, **options):
    return book.policies.with_columns(premiums(book.policies, np.random.default_rng(0), **options))


def earned(policies, first, last):
    return sum(
        premium * max((min(end, last) - max(start, first)).days + 1, 0) / ((end - start).days + 1)
        for start, end, premium in policies.select("start_date", "end_date", "premium").rows()
    )


def analysed(book, as_of=YEAR_END):
    run = start_run(book, as_of)
    for step in ("develop", "detect_drift"):
        take_step(run, step)
    return run


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 500), st.floats(0, 1e4)), min_size=1, max_size=6),
    st.integers(700, 1300),
    st.booleans(),
)
def test_premium_earns_evenly_by_day_whatever_the_term_and_exposure(covers, age, has_exposure):
    first, covers = date(2019, 1, 1), sorted(covers)
    as_of, by_month = first + timedelta(age), {}
    for start, length, premium in covers:
        for day in (first + timedelta(n) for n in range(start, min(start + length, age) + 1)):
            by_month[day.year, day.month] = by_month.get((day.year, day.month), 0) + premium / (length + 1)
    policies = pl.DataFrame(
        [
            (first + timedelta(start), first + timedelta(start + length), paid, 0.7)
            for start, length, paid in covers
        ],
        ["start_date", "end_date", "premium", "exposure"],
        orient="row",
    ).drop([] if has_exposure else ["exposure"])
    claims = pl.DataFrame(schema=["cover", "accident_date", "report_date", "notified_date"])
    book = Snapshot(as_of, policies, claims, pl.DataFrame(), True, True, None).experience(pl.DataFrame())
    calendar = Calendar(book)
    expected = [by_month.get((day.year, day.month), 0) for day in map(calendar.start, range(calendar.size))]
    assert calendar.earned(book.covers["premium"].to_numpy()) == pytest.approx(expected, abs=1e-3)


def test_settled_loss_ratios_by_year_and_segment_through_mid_term_changes(tmp_path):
    simulated = small_book()
    policies = with_premium(simulated)
    # Every tenth full-year policy is changed after 100 days, and pays a fifth more from then on.
    changes = (pl.int_range(pl.len()) % 10 == 0) & (
        pl.col("end_date") - pl.col("start_date") > timedelta(360)
    )
    changed, day = policies.filter(changes), pl.col("start_date") + timedelta(100)
    policies = pl.concat(
        [
            policies.filter(~changes),
            changed.with_columns(end_date=day - timedelta(1), premium=pl.col("premium") * 100 / 365),
            changed.with_columns(start_date=day, premium=pl.col("premium") * 1.2 * 265 / 365),
        ]
    )
    claims = simulated.claims.group_by("claim_id").last().select("policy_id", "accident_date", "incurred")
    book = make_book(
        tmp_path, policies=policies, claims=claims, edits=[("[claims]", "[claims]\nfinal = true")]
    )
    run = analysed(book)
    claims = claims.join(simulated.policies.select("policy_id", "fuel"), on="policy_id")
    for year in run.figures.premium.years:
        own = claims.filter(pl.col("accident_date").dt.year() == year.accident_year)
        premium = earned(policies, date(year.accident_year, 1, 1), date(year.accident_year, 12, 31))
        assert (year.premium, year.loss_ratio) == pytest.approx((premium, own["incurred"].sum() / premium))
        assert year.priced == pytest.approx(LOSS_RATIO, abs=0.015)
    segments = run.figures.premium.segments["fuel"]
    assert len(segments) == 3
    for row in segments:
        premium = earned(policies.filter(fuel=row.label), date(2023, 1, 1), YEAR_END)
        ratio = own.filter(fuel=row.label)["incurred"].sum() / premium
        assert (row.premium, row.loss_ratio) == pytest.approx((premium, ratio))
        assert row.lower < ratio < row.upper
    table = run.whole_table.frame(run.segments["region"]).filter(measure="cost")
    assert table["premium"].sum() == pytest.approx(earned(policies, date.min, YEAR_END))


def test_a_discount_and_a_drift_are_told_apart_and_both_reach_the_rates(tmp_path):
    drift = Drift("frequency", date(2023, 1, 1), 1.3)
    simulated = simulate(Scenario(4_000, 2020, 4, 0.4, "short", drifts=(drift,)), seed=2)
    policies = with_premium(simulated, discount=(date(2023, 8, 1), 0.1))
    run = analysed(make_book(tmp_path, book=simulated, policies=policies, edits=[TARGET]))
    alerts = {(each.kind, each.segment): each for each in run.findings if each.status == "fail"}
    assert set(alerts) == {("frequency", None), ("premium", None)}
    assert alerts["premium", None].figures["change"] == pytest.approx(-0.1, abs=0.01)
    written, truth = run.figures.premium.written, LOSS_RATIO * 1.3 / 0.9
    assert written.premium == pytest.approx(
        policies.filter(pl.col("start_date") >= date(2023, 12, 1))["premium"].sum()
    )
    assert written.ratio(written.priced_cost) == pytest.approx(LOSS_RATIO / 0.9, rel=0.02)
    assert written.ratio(written.lower) < truth < written.ratio(written.upper)
    assert written.ratio(written.expected_cost) == pytest.approx(truth, rel=0.08)
    assert 1 + written.rate_change == pytest.approx(truth / 0.6, rel=0.08)


def test_a_book_with_no_model_is_judged_against_its_target(tmp_path):
    policies = with_premium(small_book()).drop("pred_frequency", "pred_severity")
    with pytest.raises(ConfigError, match="model: is missing"):
        make_book(tmp_path, policies=policies, edits=[(MODEL, "")])
    target = (TARGET[0], TARGET[1].replace("0.6", "0.5"))
    run = analysed(make_book(tmp_path, policies=policies, edits=[(MODEL, ""), target]))
    assert [year.priced for year in run.figures.premium.years] == pytest.approx([0.5] * 4)
    assert [(each.kind, each.segment) for each in run.findings if each.status == "fail"] == [("cost", None)]
    assert run.figures.premium.written.rate_change == pytest.approx(LOSS_RATIO / 0.5 - 1, abs=0.1)


def test_a_row_of_units_does_not_cost_the_book_its_premium(tmp_path):
    good = with_premium(small_book()).head(500).cast(pl.String)
    policies = pl.concat([pl.DataFrame({"premium": ["GBP"]}), good], how="diagonal")
    assert make_book(tmp_path, policies=policies).pull(YEAR_END).snapshot.policies["premium"].count() == 500


def test_bad_premiums_cost_rows_only_where_the_column_is_mapped(tmp_path):
    good = with_premium(small_book()).head(500)
    policies = good.with_columns(good["premium"].scatter([3, 4], [None, -5.0]))
    unmapped = make_book(tmp_path, policies=policies).pull(YEAR_END)
    assert "premium" not in unmapped.snapshot.policies and unmapped.snapshot.policies.height == 500
    assert "2 policy rows have no usable premium" in unmapped.reconciliations[0].notes[0]
    account = make_book(tmp_path, MAPPED, policies=policies).pull(YEAR_END).reconciliations[0].to_json()
    assert [(each["reason"], each["rows"]) for each in account["reasons"]] == [
        ("premium missing, unreadable or negative", 2)
    ]
    read = policies["premium"].sum()
    assert account["premium"] == pytest.approx({"read": read, "used": read + 5, "set_aside": -5})


def test_premium_is_reconciled_with_last_month(tmp_path):
    policies = with_premium(small_book())
    book = make_book(tmp_path, policies=policies)
    earlier = book.pull(date(2023, 11, 30)).snapshot.save(Frames(book.store.objects))

    def found(rows):
        now = make_book(tmp_path, policies=rows).pull(YEAR_END).snapshot
        options = {"limit": 0.05, "rescorable_through": date.min, "unchanged": (), "current_state": False}
        return {each.check: each for each in restatements(book.store.objects, now, None, earlier, **options)}

    ends = pl.col("end_date").clip(upper_bound=date(2023, 12, 10)).clip(lower_bound=pl.col("start_date"))
    kept = ((ends - pl.col("start_date")).dt.total_days() + 1) / (
        (pl.col("end_date") - pl.col("start_date")).dt.total_days() + 1
    )
    assert set(found(policies.with_columns(ends, pl.col("premium") * kept))) == {"restatement"}
    raised = policies.with_columns(policies["premium"].clone().scatter(0, policies["premium"][0] + 250))
    assert found(raised)["premium_restated"].figures == {"changed": 1, "premium": 250}
    assert found(policies.with_columns(pl.col("premium") * 100))["premium_units"].blocks


@pytest.mark.parametrize(
    ("pricing", "segments"),
    [
        ("Stable, with campaigns", set()),
        ("Stable, 12% off every first quarter", set()),
        ("Stable, no refund on cancellation", set()),
        ("1% more off each month", {None}),
        ("20% off electric cars", {"fuel=Electric"}),
    ],
)
def test_only_a_real_slip_alerts(pricing, segments):
    months = list(alerts_by_month(priced(pricing, 3_000, seed=0), date(2025, 12, 31)))
    assert {slip.segment for alerts in months for slip in alerts} == segments
    assert {slip.segment for slip in months[-1]} == segments


def test_the_alert_closes_when_the_discount_ends():
    ended = pl.when(pl.col("start_date") >= date(2025, 6, 1)).then(1 / 0.9).otherwise(1)
    policies = priced("10% off", 3_000, seed=0).with_columns(pl.col("premium") * ended)
    is_open = [bool(alerts) for alerts in alerts_by_month(policies, date(2025, 9, 30))]
    assert is_open[2:6] == [True] * 4 and not any(is_open[7:])
