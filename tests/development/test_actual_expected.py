"""The A/E table adds up, agrees with simulated truth, and is the source of every such figure."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor import ActualExpected, detect_drift, develop_book, plain_segments
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.documents import from_json, to_json
from tests.drift.books import AS_OF, ONSET, TRAINED, book


def table_of(known, **selections):
    return ActualExpected(known, develop_book(known, DevelopmentSettings(**selections)))


@settings(max_examples=5)
@given(st.integers(0, 100), st.integers(2, 9), st.dates(date(2018, 1, 1), AS_OF))
def test_any_segments_add_up_to_the_book(seed, segments, as_of):
    table = table_of(known := book(policies=5_000).experience(as_of))
    labels = pl.Series(np.random.default_rng(seed).integers(0, segments, known.covers.height))
    parts, whole = (
        table.frame(each)
        .group_by("measure", "month")
        .agg(pl.selectors.float().sum())
        .sort("measure", "month")
        for each in (labels, None)
    )
    np.testing.assert_allclose(
        parts.drop("measure", "month"), whole.drop("measure", "month"), rtol=1e-9, atol=1e-6
    )
    counts = whole.filter(measure="frequency")
    assert counts["actual"].sum() == known.claims.height
    assert counts["exposure"].sum() == pytest.approx(known.covers["exposure"].sum())


@pytest.mark.parametrize("tail", ["short", "long"])
def test_a_true_change_is_read_through_development_and_season(tail):
    table = table_of(book("frequency", 1.25, tail, season=0.3).experience(date(2021, 8, 31)))
    levels = {each: table.level(each, ONSET, date(2021, 8, 31), 0.99) for each in table.measures}
    for measure, truth in (("frequency", 1.25), ("severity", 1.0), ("cost", 1.25)):
        assert levels[measure].lower < truth < levels[measure].upper
    outcomes = table.outcomes("frequency", ONSET, date(2021, 8, 31))
    expected = outcomes["exposure"] * table.experience.covers["frequency"].gather(outcomes["cover"])
    assert outcomes["actual"].sum() / expected.sum() == pytest.approx(levels["frequency"].value)


def test_drift_quotes_the_table_and_follows_the_actuarys_selections():
    known = book("segment", 2, "long").experience(AS_OF)

    def drift(table):
        segments = plain_segments(known.features)
        return detect_drift(known, DriftSettings(), trained_through=TRAINED, segments=segments, table=table)

    fitted = drift(table := table_of(known))
    assert fitted.figures.measures["cost"].level.value + 1 == pytest.approx(
        table.level("cost", ONSET, AS_OF).value
    )
    (alert,) = (each for each in fitted.findings if each.status == "fail")
    rows = table.frame(known.features["fuel"] == "Electric").filter(
        pl.col("month") >= date.fromisoformat(alert.figures["level_from"]),
        segment="true",
        measure="frequency",
    )
    assert alert.figures["level"]["value"] + 1 == pytest.approx(rows["actual"].sum() / rows["expected"].sum())

    shares = table.development.amounts.shares[::-1].tolist()
    for factor in (1, 0.8):
        supplied = drift(table_of(known, pattern=[shares[0] * factor, *shares[1:], 1]))
        moved = (supplied.figures.measures["severity"].level.value + 1) / (
            fitted.figures.measures["severity"].level.value + 1
        )
        assert moved == pytest.approx(1 / factor, abs=0.06)


def test_development_passes_between_tasks_unchanged():
    development = develop_book(book(policies=5_000).experience(AS_OF))
    assert to_json(from_json(type(development), to_json(development))) == to_json(development)
