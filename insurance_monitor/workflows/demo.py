"""Simulated books on disk, for the demo, the tests and the benchmarks."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.models.relativity_file import read_table
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.books import Progress, open_book
from insurance_monitor.pipeline.monthly import backfill
from insurance_monitor.simulation import Drift, Scenario, SimulatedBook, simulate
from insurance_monitor.simulation.policies import FEATURES
from insurance_monitor.workflows.demo_perils import Peril, write_perils

DRIFT = Drift("segment", date(2025, 4, 1), 1.6)
SCENARIO = Scenario(policies_per_year=60_000, first_year=2019, years=7, tail="short", drifts=(DRIFT,))
FIRST_RUN, LAST_RUN = date(2024, 12, 31), date(2025, 12, 31)
ACTED = date(2025, 10, 1)
MARK = "# A simulated book"
BOOK_FILE = """\
{mark}: no real policy or claim is in it.
name = {name}
line = "{line}"
currency = "£"

[policies]
source = "policies.parquet"
features = {features}

[claims]
source = "claims.parquet"

[model]
frequency = "pred_frequency"
severity = "pred_severity"
trained_through = {year}-12-31
"""


def write_book(book: SimulatedBook, folder: Path, name: str = "motor") -> Path:
    """The two extracts and a book file, whose model was trained on the first two years."""
    folder.mkdir(parents=True, exist_ok=True)
    path, line = folder / "monitor.toml", "motor_bi" if book.scenario.tail == "long" else "motor_damage"
    settings = {
        "name": json.dumps(name),
        "features": json.dumps(FEATURES),
        "year": book.scenario.first_year + 1,
    }
    path.write_text(BOOK_FILE.format(mark=MARK, line=line, **settings), encoding="utf-8")
    book.policies.write_parquet(folder / "policies.parquet")
    book.claims.write_parquet(folder / "claims.parquet")
    return path


def write_demo(folder: Path) -> Path:
    """Writes over an earlier demo, and never over anyone's own files."""
    path = folder / "monitor.toml"
    is_demo = path.is_file() and path.read_bytes().startswith(MARK.encode())
    taken = [
        name
        for name in ("monitor.toml", "policies.parquet", "claims.parquet", "store")
        if (folder / name).exists()
    ]
    if taken and not is_demo:
        raise InputError(f"{folder / taken[0]} is not the demo's. Name an empty or new folder.")
    return write_book(simulate(SCENARIO), folder, "demo-motor")


def follow_advice(path: Path, summary: Mapping[str, Any]) -> None:
    """Multiplies the prediction columns of new policies by the tables that a run advises."""
    file = path.with_name("policies.parquet")
    policies = pl.read_parquet(file)
    for measure in summary["indication"]["tables"].keys() - {"cost"}:
        table = Path(summary["indication"]["tables"][measure])
        factors = pl.Series(read_table(table.name, table.read_bytes()).predict(policies.select(FEATURES)))
        policies = policies.with_columns(
            pl.col(f"pred_{measure}") * pl.when(pl.col("start_date") >= ACTED).then(factors).otherwise(1)
        )
    policies.write_parquet(file)


def run_current_books(folder: Path, progress: Progress) -> None:
    """A stable book, a drifting one and one with perils and premium, each with three months behind it."""
    today, paths = date.today(), []
    scenario, drift = Scenario(40_000, today.year - 6, 8), Drift("frequency", month_end(today, -8), 1.2)
    for name, tail, drifts in (("motor-damage", "short", (drift,)), ("motor-injury", "long", ())):
        progress(f"Simulating {name}")
        book = simulate(replace(scenario, tail=tail, drifts=drifts))  # type: ignore[arg-type]
        paths.append(write_book(book, folder / name, name))
    progress("Simulating motor-perils")
    perils = {
        "damage": Peril(severity=0.6, take_up=0.8, drifts=(replace(drift, kind="severity"),)),
        "injury": Peril(frequency=0.3, severity=2.5, long_tail=True),
        "theft": Peril(frequency=0.15, take_up=0.6, discount=(month_end(today, -7), 0.1)),
    }
    paths.append(write_perils(scenario, perils, folder / "motor-perils", "motor-perils"))
    for path in paths:
        list(backfill(open_book(path), month_end(today, -4), month_end(today, -2), progress))
