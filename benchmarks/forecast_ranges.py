"""How often does a 90% forecast hold the true ultimate cost of the next twelve months' policies?

Each simulated book is forecast once, at the end of its fifth year, three years after its model was trained.
"""

import subprocess
import sys
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.drifting import END, SETTINGS, TAILS, advice
from insurance_monitor.forecasting.covers import given
from insurance_monitor.forecasting.total import Peril, forecast
from insurance_monitor.forecasting.variability import measure_variability
from insurance_monitor.pipeline.advice import advise
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.simulation import Scenario, simulate, storm
from insurance_monitor.workflows.training import train_book
from rigs.shared_data import DATA, need_data

INFLATION, STORMS_A_YEAR, STORM_SHARE = (0.0, 0.04, 0.08), 0.7, 0.12
RANGES = {"Books": TEXT, "Book-years": "d", "Held": ".1%", "Below the range": "d", "Above it": "d"}
RANGES |= {"Mean half-width": ".1%", "Mean error": "+.1%"}
EXAMPLES = Path(__file__).parents[1] / "examples"
REAL = {"lgpif": (2009, 2010), "pg16": (2012, 2013), "workers_comp": (2014, 2015, 2016, 2017)}
BACK_TESTS = (
    {"Book": TEXT, "Year": TEXT}
    | dict.fromkeys(["Model", "Forecast", "Range from", "to", "Actual"], ".2f")
    | {"Held": TEXT}
)


def forecast_of(advised, covers, features, line="other"):
    """For covers that have ``cost`` a year and their whole ``exposure``."""
    as_of, drift = advised.table.experience.as_of, advised.drift
    brief = given((covers["cost"] * covers["exposure"]).to_numpy(), features, covers, drift, as_of)
    return forecast(
        {
            "": Peril(
                as_of, drift.parts, measure_variability(advised.table, drift, advised.events, line), brief
            )
        }
    )


def outcome(policies, tail, inflation, stormy, seed):
    rng = np.random.default_rng(seed)
    begins = np.sort(rng.choice(7 * 36, rng.poisson(7 * STORMS_A_YEAR) * stormy, replace=False)) * 10
    storms = tuple(
        storm(date(2017, 1, 1) + timedelta(int(day)), rng.exponential(STORM_SHARE)) for day in begins
    )
    book = simulate(Scenario(policies, years=6, tail=tail, inflation=inflation, drifts=storms), seed)
    whole = book.experience(date(2024, 12, 31))
    advised, _ = next(advice(whole.rewind(END), END, SETTINGS))
    coming = whole.covers["start_date"] > END
    made = forecast_of(advised, whole.covers.filter(coming), whole.features.filter(coming))
    truth = book.accidents.filter(pl.lit(coming).gather(pl.col("cover")))["ultimate"].sum()
    print(
        tail,
        inflation,
        stormy,
        seed,
        *(f"{each / made.expected:.3f}" for each in (made.lower, truth, made.upper)),
        file=sys.stderr,
    )
    return made, truth


def summarised(title, outcomes):
    below, above = (
        sum(truth < made.lower for made, truth in outcomes),
        sum(truth > made.upper for made, truth in outcomes),
    )
    widths = [(made.upper - made.lower) / 2 / made.expected for made, _ in outcomes]
    error = np.mean([made.expected / truth - 1 for made, truth in outcomes])
    return [title, len(outcomes), 1 - (below + above) / len(outcomes), below, above, np.mean(widths), error]


def example(name, folder):
    """The book in examples/, with its model trained."""
    need_data("lgpif", "pg16", "claim_histories")
    source, path = EXAMPLES / name, folder / "monitor.toml"
    path.write_text((source / "monitor.toml").read_text().replace("../../../shared/data", DATA.as_posix()))
    if name == "workers_comp":
        tables = (DATA / "claim_histories" / f"workers_comp{each}.parquet" for each in ("_payroll", ""))
        subprocess.run([sys.executable, source / "prepare.py", *tables, folder], check=True)
    else:
        train_book(open_book(path))
    return open_book(path)


def back_test(name, years):
    """Each year's covers, forecast on the last day of the year before, against their latest valuation."""
    with TemporaryDirectory() as folder:
        book = example(name, Path(folder))
        whole = book.experience()
        for year in years:
            advised = advise(*book.priced(date(year - 1, 12, 31)), book.settings)
            coming = whole.covers["start_date"].dt.year() == year
            made = forecast_of(
                advised, whole.covers.filter(coming), whole.features.filter(coming), book.settings.line
            )
            truth = whole.latest.filter(pl.lit(coming).gather(pl.col("cover")))["incurred"].sum()
            figures = (each / 1e6 for each in (made.model, made.expected, made.lower, made.upper, truth))
            yield [name, str(year), *figures, "yes" if made.lower <= truth <= made.upper else "no"]


def run(smoke: bool) -> list[Table]:
    policies, books, rates = (3_000, 1, INFLATION[:1]) if smoke else (30_000, 18, INFLATION)
    groups, seeds = {}, iter(range(19_000, 20_000))
    for stormy, tail in product((False, True), TAILS):
        title = f"{tail.capitalize()} tail, {'with' if stormy else 'no'} storms"
        groups[title] = [
            outcome(policies, tail, rate, stormy, next(seeds)) for rate in rates for _ in range(books)
        ]
    groups["All"] = [each for group in groups.values() for each in group]
    real = [row for name, years in REAL.items() if not smoke for row in back_test(name, years)]
    return [
        Table("simulated", RANGES, [summarised(*each) for each in groups.items()]),
        Table("real", BACK_TESTS, real),
    ]
