"""The policy term, read from rows that are cut in every usual way, and what rests on it."""

from dataclasses import replace
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from insurance_monitor.forecasting.covers import renewal
from insurance_monitor.forecasting.hindsight import Made, judge_forecasts
from insurance_monitor.forecasting.results import Variability
from insurance_monitor.forecasting.total import Peril, forecast
from insurance_monitor.report.wording.indication import explanation
from insurance_monitor.terms import usual_term
from rigs.books import YEAR_END, make_book, small_book
from tests.indication.books import AS_OF, advised, book

START, END = pl.col("start_date"), pl.col("end_date")


def rows(terms, changes=0.0, size=6_000, every="1d", cut_on=None):
    """Policies with so many ``changes`` a year, of which one in five is cancelled. Dates fall on ``every`` period."""
    rng = np.random.default_rng(0)
    calendar = pl.date_range(date(2018, 1, 1), date(2027, 1, 1), every, eager=True)
    start = calendar.gather(rng.integers(calendar.search_sorted(AS_OF), size=size))
    stop = start.dt.offset_by(pl.Series([f"{n}mo" for n in rng.choice(terms, size)]))
    cut, made = calendar.is_in(cut_on or []).to_numpy(), []
    for first, last in zip(calendar.search_sorted(start), calendar.search_sorted(stop), strict=True):
        last = rng.integers(first, last) + 1 if rng.random() < 0.2 else last
        inside = np.arange(first + 1, last)
        edges = [first, *inside[cut[inside] | (rng.random(len(inside)) < 9 * changes / len(calendar))], last]
        made += pairwise(edges)
    first, last = (calendar.gather(each) for each in np.array(made, int).T)
    return pl.DataFrame({"start_date": first, "end_date": last.dt.offset_by("-1d")})


@pytest.mark.parametrize(
    ("terms", "shape", "expected"),
    [
        ([12], {"changes": 4}, 12),
        ([12], {"changes": 3, "every": "1mo", "size": 20_000}, 12),
        ([12], {"changes": 1, "every": "3mo"}, 12),
        ([12], {"changes": 2, "size": 40}, 12),
        ([12], {"every": "1y"}, 12),
        ([12], {"every": "3mo", "cut_on": [date(year, 1, 1) for year in range(2018, 2024)]}, 12),
        ([6], {"changes": 2}, 6),
        ([6], {"changes": 1, "every": "1mo"}, 6),
        ([6], {"changes": 1, "every": "3mo"}, 6),
        ([6, 6, 6, 12], {}, 6),
        ([6, 12], {}, 12),  # which have two thirds of the cover
        ([1], {}, 1),
        ([36], {}, 36),
    ],
)
def test_the_term_is_read_through_changes_and_cancellations(terms, shape, expected):
    assert usual_term(rows(terms, **shape), AS_OF) == expected


def test_the_date_of_an_extract_is_no_term():
    cut = rows([12], every="3mo").with_columns(END.clip(upper_bound=date(2022, 1, 31)))
    assert usual_term(cut, AS_OF) == 12


def test_a_book_with_two_renewal_dates_is_annual():
    renewed = rows([12], every="1mo", size=3_000).filter(START.dt.month().is_in([1, 6]))
    assert usual_term(renewed, AS_OF) == 12


def test_a_book_file_gives_its_term(tmp_path):
    policies = small_book().policies.with_columns(END.clip(upper_bound=START + pl.duration(days=181)))
    claims = small_book().claims.join(policies.select("policy_id", END), on="policy_id")
    claims = claims.filter(pl.col("accident_date") <= END).drop("end_date")
    assert make_book(tmp_path, policies=policies, claims=claims).experience(YEAR_END).term_months == 6


def test_six_month_policies_are_trended_to_their_own_accidents():
    annual = book(inflation=0.2).experience(AS_OF)
    short = replace(annual, term_months=6)
    year, half = advised(annual), advised(short)
    # Writing for twelve months, the mean accident is 9 months ahead in place of 12.
    assert (1 + half.indication.change) / (1 + year.indication.change) == pytest.approx(1.2**-0.25, abs=0.008)
    assert "for 6-month policies written" in explanation(half.indication, "GBP")

    rng, covers = np.random.default_rng(0), renewal(short, half.drift)
    months = (12 * rng.random(100_000) + 6 * rng.random(100_000)).astype(int)
    assert covers.by_month == pytest.approx(np.bincount(months) / len(months), abs=0.003)
    varied = Variability(1.0, 0.0, 0.0, 0.0, [1.0] * 12, [], 5.0, False, [])

    def expected(made, covers):
        return forecast({"": Peril(AS_OF, made.drift.parts, varied, covers, made.drift.term_months)}).expected

    # The same covers cost the same, whichever term the indication was for.
    assert expected(half, covers) == pytest.approx(expected(year, covers), rel=0.005)
    earlier = [Made(date(2020, 12, 31), 1, 0.9, 1.1)]
    (judged,) = judge_forecasts(half.table, earlier, lambda _: short.covers["cost"])
    assert judged.earned == pytest.approx(0.75, abs=0.02)
