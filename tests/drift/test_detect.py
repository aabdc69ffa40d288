import json
import re
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from insurance_monitor.checks.drift import Binning, stability_index
from insurance_monitor.documents import to_json
from tests.drift.books import AS_OF, ONSET, book, detect, failing, scaled


@pytest.mark.parametrize("tail", ["short", "long"])
@pytest.mark.parametrize(
    ("kind", "size", "alerts"),
    [
        (None, 1, []),
        ("frequency", 1.25, [("frequency", None)]),
        ("severity", 1.4, [("severity", None)]),
        ("segment", 2, [("frequency", "fuel=Electric")]),
        ("ranking", 0, [("ranking", None)]),
        ("ranking", 1.5, []),
        ("mix", 1.5, [("mix", "driver_age")]),
        ("reporting", 3, [("development", None)]),
        ("reserving", 1.4, [("development", None)]),
    ],
)
def test_one_cause_gives_one_alert(kind, size, alerts, tail):
    assert list(failing(detect(book(kind, size, tail).experience(AS_OF)))) == alerts


def test_a_shift_is_sized_lasts_and_clears_on_rebasing():
    drifted = book("frequency", 1.25)
    alert = failing(detect(drifted.experience(AS_OF)))["frequency", None]
    assert alert.figures["change"] == pytest.approx(0.25, abs=0.06)
    assert abs((date.fromisoformat(alert.figures["since"]) - ONSET).days) < 65
    later = drifted.experience(date(2022, 12, 31))
    assert list(failing(detect(later))) == list(failing(detect(later, [alert]))) == [("frequency", None)]
    rebased = detect(scaled(later, 1.25), [alert])
    assert not failing(rebased)
    assert [f.status for f in rebased.findings if f.kind == "frequency"] == ["pass"]


def test_a_model_that_was_always_wrong_alerts():
    found = failing(detect(scaled(book().experience(AS_OF), 0.85)))
    assert list(found) == [("frequency", None)]
    assert found["frequency", None].action.startswith("rebase by +")


def test_a_feature_that_goes_missing_alerts():
    known = book().experience(AS_OF)
    lost = pl.when(known.covers["start_date"] < date(2021, 9, 1)).then("region")
    found = failing(detect(replace(known, features=known.features.with_columns(lost))))
    assert found["mix", "region"].action == "check the data"


def mix_distance(reference, current):
    bins = Binning.fit(reference)
    return stability_index(
        *(np.bincount(bins.assign(x), minlength=len(bins.labels)) / len(x) for x in (reference, current))
    )


def test_distance_sees_flags_nulls_and_new_levels():
    assert mix_distance(pl.Series([0] * 9 + [1]), pl.Series([0] + [1] * 9)) == pytest.approx(3.5156, abs=1e-3)
    assert mix_distance(pl.Series([1.0, 2.0]), pl.Series([1.0, 2.0, None, None])) > 1
    assert 1 < mix_distance(pl.Series(["a", "b"]), pl.Series(["a", "c"])) < 10


ODD = {
    "tiny": lambda known: book(policies=20).experience(AS_OF),
    "first days": lambda known: known.rewind(date(2017, 1, 20)),
    "first month": lambda known: known.rewind(date(2017, 1, 31)),
    "one year": lambda known: known.rewind(date(2017, 12, 31)),
    "mid-month": lambda known: known.rewind(date(2021, 6, 5)),
    "no claims": lambda known: replace(known, claims=known.claims.clear(), positions=known.positions.clear()),
    "year only": lambda known: replace(known, dated=False),
    "cost only": lambda known: replace(known, covers=known.covers.drop("frequency", "severity")),
    "frequency only": lambda known: replace(
        known,
        covers=known.covers.drop("cost", "severity"),
        positions=known.positions.drop("incurred", "paid"),
    ),
    "no status": lambda known: replace(
        known, positions=known.positions.with_columns(open=pl.lit(None, bool))
    ),
    "one valuation": lambda known: replace(known, history_start=AS_OF),
    "null feature": lambda known: replace(
        known, features=known.features.with_columns(x=pl.lit(None, pl.Float32))
    ),
    "constant": lambda known: replace(known, covers=known.covers.with_columns(frequency=0.1)),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_books_give_json_and_no_false_alarm(name):
    result = detect(ODD[name](book(policies=5_000).experience(AS_OF)))
    assert not re.search(r"\b(nan|inf|None)\b", json.dumps(to_json(result)))
    assert name in ("no claims", "constant") or not failing(result)
