"""Books that are valued, reported or made up otherwise than the simulator's."""

import os
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from insurance_monitor.development import calendar
from insurance_monitor.simulation import Scenario, simulate
from tests.drift.books import AS_OF, ONSET, book, detect, failing

CAUSES = [(None, 1, []), ("frequency", 1.3, [("frequency", None)]), ("severity", 1.4, [("severity", None)])]


def valued_on(known, day):
    positions = known.positions.with_columns(valuation_date=day)
    return replace(
        known, positions=positions.unique(["claim", "valuation_date"], keep="last", maintain_order=True)
    )


@pytest.mark.parametrize(("kind", "size", "alerts"), CAUSES)
def test_quarterly_valuations_are_judged_by_quarter(kind, size, alerts):
    quarter_end = pl.col("valuation_date").dt.truncate("1q").dt.offset_by("2mo").dt.month_end()
    known = valued_on(book(kind, size).experience(date(2022, 3, 31)), quarter_end).rewind(date(2022, 2, 28))
    result = detect(known)
    assert list(failing(result)) == alerts
    assert result.figures.months_per_period == 3
    assert result.figures.window.before == date(2022, 1, 1)


@pytest.mark.parametrize("tail", ["short", "long"])
@pytest.mark.parametrize(("kind", "size", "alerts"), CAUSES)
def test_amounts_known_only_from_some_date(kind, size, alerts, tail):
    start = date(2019, 12, 31)
    known = valued_on(
        book(kind, size, tail).experience(AS_OF), pl.col("valuation_date").clip(lower_bound=start)
    )
    assert list(failing(detect(replace(known, history_start=start)))) == alerts


@pytest.mark.parametrize("tail", ["short", "long"])
@pytest.mark.parametrize("as_of", [date(2021, 4, 30), AS_OF])
def test_a_backlog_that_catches_earlier_accidents_is_no_fall_in_frequency(tail, as_of):
    known = book(tail=tail).experience(AS_OF)
    held = (pl.col("report_date") - pl.col("accident_date").clip(lower_bound=ONSET)).dt.total_days()
    extra = 2 * held + pl.int_range(pl.len()) % 3  # each day stretches over three
    wait = known.claims.select(pl.duration(days=extra * (held >= 0))).to_series()
    slowed = replace(
        known,
        claims=known.claims.with_columns(pl.col("report_date") + wait),
        positions=known.positions.with_columns(
            pl.col("valuation_date") + wait.gather(known.positions["claim"])
        ),
    )
    found = failing(detect(slowed.rewind(as_of)))
    assert list(found) == [("development", None)]
    assert found["development", None].figures["since"] == "2021-01-01"
    assert found["development", None].figures["change"] == pytest.approx(2, abs=0.6)


def test_hundreds_of_small_claims_on_one_policy_are_no_drift():
    known = book(policies=10_000).experience(AS_OF)
    cover = int(known.covers["start_date"].search_sorted(date(2021, 1, 5)))
    days = pl.Series(np.linspace(18_700, 18_980, 400).astype(np.int32)).cast(pl.Date)
    claims = pl.DataFrame({"cover": cover, "accident_date": days, "report_date": days})
    claim = known.claims.height + np.arange(400)
    positions = pl.DataFrame(
        {"claim": claim, "valuation_date": days, "open": False, "incurred": 50, "paid": 50}
    )
    heaped = replace(
        known,
        claims=known.claims.vstack(claims.cast(known.claims.schema)),
        positions=known.positions.vstack(positions.cast(known.positions.schema)),
    )
    assert not failing(detect(heaped))


def test_a_sample_of_covers_gives_the_same_verdict(monkeypatch):
    known = book("segment", 2).experience(AS_OF)
    whole = failing(detect(known))
    monkeypatch.setattr(calendar, "MOST_COVERS", 50_000)
    sampled = failing(detect(known))
    assert list(sampled) == list(whole) == [("frequency", "fuel=Electric")]
    for name in ("change", "annual_cost"):
        exact, near = (found["frequency", "fuel=Electric"].figures[name] for found in (whole, sampled))
        assert near != exact
        assert near == pytest.approx(exact, rel=0.08)


def test_a_flag_that_flips_alerts_under_its_plain_name():
    known = book(policies=5_000).experience(AS_OF)
    chance = np.where(known.covers["start_date"] < ONSET, 0.1, 0.9)
    flag = pl.Series(np.random.default_rng(0).random(len(chance)) < chance).cast(pl.Float32)
    found = failing(detect(replace(known, features=known.features.with_columns(flag=flag))))
    assert list(found) == [("mix", "flag")]
    assert found["mix", "flag"].figures["group"] in ("0", "1")


def test_a_level_seen_on_one_side_only_is_reported():
    known = book(policies=5_000).experience(AS_OF)
    new = (known.covers["start_date"] >= ONSET) & (known.features["fuel"] == "Electric")
    fuel = pl.when(new).then(pl.lit("Hydrogen")).otherwise(pl.col("fuel").cast(pl.String))
    found = detect(replace(known, features=known.features.with_columns(fuel=fuel))).findings
    assert {f.check for f in found if (f.kind, f.segment) == ("mix", "fuel")} == {"feature", "levels"}


def test_the_range_of_an_amount_holds_the_truth_nine_times_in_ten():
    books = (simulate(Scenario(3_000, years=3, tail="short"), seed) for seed in range(30))
    levels = [detect(each.experience(date(2019, 12, 31))).figures.measures["cost"].level for each in books]
    assert sum(level.lower <= 0 <= level.upper for level in levels) >= 23


def test_the_result_is_the_same_on_any_number_of_threads():
    script = (
        "from tests.drift.books import *; result = detect(book('segment', 2).experience(AS_OF));"
        "from insurance_monitor.documents import to_json; print(to_json(result, 6))"
    )
    names = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    one, four = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | dict.fromkeys(names, threads)
        )
        for threads in "14"
    )
    assert one == four
