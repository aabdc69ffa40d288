import re
from datetime import date

import numpy as np
import polars as pl
import pytest

from insurance_monitor.checks.drift import Binning
from insurance_monitor.report.formats import signed
from tests.drift.books import AS_OF, book, detect, failing, statuses


def test_a_strong_season_is_taken_out_of_the_chart():
    chart = detect(book(season=0.4).experience(AS_OF)).figures.measures["frequency"].by_period
    ratio, lower, upper = (np.array(getattr(chart, name)) for name in ("ratio", "lower", "upper"))
    assert np.mean((lower <= ratio) & (ratio <= upper)) >= 0.8
    assert np.median(upper) < 1.15


@pytest.mark.parametrize("as_of", [date(2021, 7, 31), date(2022, 2, 28), date(2022, 8, 31)])
def test_a_large_step_on_a_strong_season_is_dated_and_sized(as_of):
    found = failing(detect(book("frequency", 2, season=0.4).experience(as_of)))
    assert list(found) == [("frequency", None)]
    assert found["frequency", None].figures["since"] == "2021-01-01"
    assert found["frequency", None].figures["level"]["value"] == pytest.approx(1, abs=0.12)


def test_money_is_rounded_and_cost_is_no_pass_beside_its_cause():
    result = detect(book("frequency", 1.4).experience(AS_OF))
    assert re.search(r"about £\d\.\dm a year", failing(result)["frequency", None].message)
    assert statuses(result, "cost") == {"warn"}


def test_signs():
    assert [signed(value) for value in (-0.07, -0.001, 0.1, 1)] == ["−7%", "0%", "+10%", "+100%"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [([0, 1], ["0", "1"]), ([18, 25, 26], ["18-24", "25", "26+"]), ([0.5, 2], ["<2", "2+"])],
)
def test_whole_numbers_have_plain_labels(values, labels):
    assert Binning.fit(pl.Series(values * 50, dtype=pl.Float32)).labels == [*labels, "(missing)"]
