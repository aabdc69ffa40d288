"""Books of every shape, drawn at random, give figures that are finite and add up."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development import ActualExpected, develop_book, develop_targets
from insurance_monitor.periods import month_ends
from insurance_monitor.report.wording.development import development_findings, reason_for_selection
from insurance_monitor.simulation import Drift, Scenario, simulate

FIRST = date(2017, 1, 1)
MONTHS = month_ends(FIRST, date(2023, 1, 1))
SELECTIONS = [
    {},
    {},
    {"grain": "year"},
    {"window": 1, "tail": 1.05},
    {"pattern": [0.5, 0.9, 1]},
    {"method": "paid_chain_ladder"},
    {"method": "counts_times_severity", "restate": False},
    {"ultimates": {2018: 1e6}, "large_loss_cap": 500},
]


def random_book(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    drift = Drift(one_of("reserving", "settlement", "reporting"), date(2019, 3, 1), one_of(0.4, 1, 2.5))
    tail, reserves = one_of("short", "long"), one_of(True, True, False)
    scenario = Scenario(
        one_of(20, 400, 4_000), years=5, frequency=0.3, tail=tail, drifts=(drift,), case_reserves=reserves
    )
    book, irregular = (
        simulate(scenario, seed),
        [FIRST + timedelta(int(n)) for n in rng.integers(5, 400, 30).cumsum()],
    )
    if dates := one_of(None, None, MONTHS, MONTHS[2::3], MONTHS[11::12], irregular):
        book = book.valued_on(dates)
    day = one_of(MONTHS[rng.integers(1, 60)], FIRST + timedelta(int(rng.integers(60, 1_800))), MONTHS[47])
    known = book.experience(day)
    start = FIRST + timedelta(int(rng.integers((day - FIRST).days + 1)))
    shortened = known.positions.with_columns(pl.col("valuation_date").clip(lower_bound=start))
    shortened = shortened.unique(["claim", "valuation_date"], keep="last", maintain_order=True)
    changes = one_of(
        {},
        {},
        {"final": True},
        {"positions": shortened, "history_start": start},
        {"positions": known.positions.drop("paid")},
        {"positions": known.positions.with_columns(open=pl.lit(None, bool))},
        {"covers": known.covers.drop("frequency", "severity")},
    )
    return replace(known, **changes), DevelopmentSettings(**one_of(*SELECTIONS))


@pytest.mark.parametrize("seed", range(25))
def test_any_book_develops(seed):
    known, settings = random_book(seed)
    development = develop_book(known, settings)
    result, table = development.result(), ActualExpected(known, development)
    assert all(each.message for each in development_findings(development)) and reason_for_selection(result)
    assert sum(year.reported_count for year in result.years) == known.claims.height
    if development.amounts:
        assert sum(year.reported for year in result.years) == pytest.approx(known.latest["incurred"].sum())
        assert all(year.lower <= year.ultimate <= year.upper for year in result.years)
    assert np.isfinite(table.frame().select(pl.selectors.float()).to_numpy()).all()
    targets, _ = develop_targets(known, development, settings, [known.as_of.year], trend_to=date(2022, 1, 1))
    assert np.isfinite(targets.claims.to_numpy()).all()


@pytest.mark.parametrize("seed", range(12))
def test_a_few_claims_that_close_at_nil_give_no_negative_ultimate(seed):
    rng = np.random.default_rng(seed)
    known = simulate(Scenario(30, years=4, frequency=0.15), seed).experience(MONTHS[40])
    known = known.with_claims(pl.Series(rng.permutation(known.claims.height) < 2 + seed % 4))
    stands = pl.Series(rng.random(known.claims.height) < seed % 2 / 2).gather(known.positions["claim"])
    positions = known.positions.with_columns(
        pl.col("paid") * stands, pl.col("incurred") * (stands | known.positions["open"])
    )
    result = develop_book(replace(known, positions=positions)).result()
    figures = [each for year in result.years for each in (year.lower, year.ultimate, year.paid_ultimate)]
    figures += [each for method in result.methods for each in method.ultimates]
    assert all(each is None or each >= 0 for each in figures)
