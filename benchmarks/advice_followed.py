"""A simulated team follows the advice each quarter. How far are its prices from the true expected cost?

The model was trained through 2018. The team acts at eight quarter ends, from 31 December 2020, by multiplying the
prediction columns of its new policies, and tells the monitor nothing. A change begins in the first half of 2021,
and inflation when training ended. Even seeds have a short tail and odd ones a long one.
"""

import sys
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.drifting import SETTINGS, TAILS, TRAINED
from insurance_monitor.arrays import divide
from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.governance.alerts.lifecycle import still_open
from insurance_monitor.indication.relativities import rows_for
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.models.predictions import with_implied
from insurance_monitor.models.relativities import RelativityTable
from insurance_monitor.periods import DAY, month_end
from insurance_monitor.pipeline.advice import advise
from insurance_monitor.simulation import Drift, Scenario, simulate, storm

REVIEWS = [month_end(date(2020, 12, 31), months) for months in range(0, 24, 3)]
END, MEASURES = month_end(REVIEWS[-1], 3), ("frequency", "severity")
BOOKS = {
    "Stable": lambda day: {},
    "A storm, with 35% of a year's claims": lambda day: {"drifts": (storm(day, 0.35),)},
    "A lockdown, −50% for five months": lambda day: {
        "drifts": (Drift("frequency", day, 0.5, day + timedelta(150)),)
    },
    "Frequency +50% in a 12% segment": lambda day: {"drifts": (Drift("segment", day, 1.5),)},
    "Frequency +90% in a two-way cell of 3%": lambda day: {"drifts": (Drift("cell", day, 1.9),)},
    "Frequency +15%": lambda day: {"drifts": (Drift("frequency", day, 1.15),)},
    "9% inflation": lambda day: {"inflation": 0.09, "inflation_from": TRAINED},
}
COLUMNS = {"Book": TEXT, "Following the advice": ".1%", "Doing nothing": ".1%", "Yearly rebase": ".1%"}
COLUMNS |= {
    "Following, short tail": ".1%",
    "Following, long tail": ".1%",
}
RANGES = {
    "Book": TEXT,
    "Indications": "d",
    "90% ranges that held": ".0%",
    "Rebases": "d",
    "Their ranges that held": ".0%",
}


def follow(book, whole):
    """Each policy's predictions at sale, and whether each indication's range held the truth as it then stood."""
    sold, starts = whole.covers.select(MEASURES), whole.covers["start_date"]
    current, segments, alerts, held = sold, segments_for(whole, SETTINGS), [], []
    for as_of in REVIEWS:
        known = whole.with_predictions(with_implied(sold.to_dict())).rewind(as_of)
        history, size = ModelHistory.of(known, TRAINED), known.covers.height
        advised = advise(
            known.with_predictions(history.predictions()),
            history,
            SETTINGS,
            alerts,
            {name: labels.head(size) for name, labels in segments.items()},
        )
        indication, alerts = advised.indication, still_open(alerts, advised.findings)
        begun = tuple(each for each in book.scenario.drifts if each.start <= as_of)
        truth = replace(book, scenario=replace(book.scenario, drifts=begun)).true_rates()
        coming = starts.is_between(as_of + DAY, indication.written_to)
        change = (
            truth.filter(coming).sum() / (current["frequency"] * current["severity"]).filter(coming).sum() - 1
        )
        held.append((indication.lower <= change <= indication.upper, bool(indication.factors)))
        factors = [(each.measure, each.segment, each.relativity) for each in indication.factors]
        print(
            as_of,
            indication.action,
            f"{indication.change:+.3f} ({indication.lower:+.3f} to {indication.upper:+.3f}), truth {change:+.3f}",
            factors,
            file=sys.stderr,
        )
        current = pl.DataFrame(
            [
                current[name]
                * RelativityTable("", rows_for(name, indication.factors)).predict(whole.features)
                for name in MEASURES
            ]
        )
        sold = pl.concat([sold.head(size), current.slice(size)])
    return sold["frequency"] * sold["severity"], held


def rebase_yearly(whole):
    """By the A/E of the last twelve months' developed cost."""
    prices = whole.covers["cost"]
    for as_of in REVIEWS[::4]:
        known = whole.rewind(as_of)
        level = ActualExpected(known, develop_book(known)).level("cost", month_end(as_of, -12) + DAY, as_of)
        prices = pl.concat(
            [prices.head(known.covers.height), whole.covers["cost"].slice(known.covers.height) * level.value]
        )
    return prices


def errors(title, policies, seed):
    onset = date(2021, 1, 1) + timedelta(int(np.random.default_rng(seed).integers(181)))
    book = simulate(Scenario(policies, years=7, tail=TAILS[seed % 2], **BOOKS[title](onset)), 1_800 + seed)
    whole = book.experience(date(2024, 12, 31))
    print(title, seed, onset, file=sys.stderr)
    followed, held = follow(book, whole)
    weight = whole.covers["exposure"] * whole.covers["start_date"].is_between(REVIEWS[0] + DAY, END)
    truth = book.true_rates()
    return [
        ((prices - truth).abs() * weight).sum() / (truth * weight).sum()
        for prices in (followed, whole.covers["cost"], rebase_yearly(whole))
    ], held


def run(smoke: bool) -> list[Table]:
    policies, seeds, titles = (3_000, 2, ["9% inflation"]) if smoke else (80_000, 10, BOOKS)
    rows, ranges = [], {}
    for title in titles:
        found, held = zip(*(errors(title, policies, seed) for seed in range(seeds)), strict=True)
        found, ranges[title] = np.array(found), np.concatenate(held)
        rows.append([title, *found.mean(axis=0), found[::2, 0].mean(), found[1::2, 0].mean()])
    ranges["All"] = np.concatenate(list(ranges.values()))
    held = [
        [
            title,
            len(each),
            each[:, 0].mean(),
            int(each[:, 1].sum()),
            float(divide(each.all(axis=1).sum(), each[:, 1].sum(), np.nan)),
        ]
        for title, each in ranges.items()
    ]
    return [Table("errors", COLUMNS, rows), Table("ranges", RANGES, held)]
