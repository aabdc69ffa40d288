"""Does monitoring stay right when the team acts? Whole runs on simulated books, for each habit."""

from collections import defaultdict
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.conclusion import result_of
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.start import start_run
from insurance_monitor.pipeline.steps import take_steps
from insurance_monitor.simulation import Drift, Scenario, simulate
from rigs.books import make_book
from rigs.repricing import HABITS, OLD_CURVES, rebase, refit, reprice

ONSET, ADVISED, ACTED = date(2025, 3, 1), date(2025, 7, 31), date(2025, 8, 1)
FIRST, LATER, NEW_DRIFT = date(2025, 8, 31), date(2025, 11, 30), date(2025, 9, 1)
PRICES = ("frequency", "severity", "cost", "ranking")
CASES = {
    "Severity +30%, rebased": (Drift("severity", ONSET, 1.3), "severity", 1.3, None),
    "Severity −30%, rebased": (Drift("severity", ONSET, 0.7), "severity", 0.7, None),
    "Electric +50%, rebased": (Drift("segment", ONSET, 1.5), "frequency", 1.5, "Electric"),
    "Frequency +30%, rebased by 15%": (Drift("frequency", ONSET, 1.3), "frequency", 1.15, None),
    "Refit": (Drift("frequency", NEW_DRIFT, 1.2), None, None, None),
}


def computed(book, as_of):
    """A run's result and calibration, with no report written."""
    run = start_run(book, as_of)
    take_steps(run)
    return result_of(run), run.work.calibration


def coverage(simulated, calibration, factor):
    """Of the claims of the year that follows, at ultimate, around the new model's predictions."""
    claims = simulated.accidents.filter(pl.col("accident_date").is_between(FIRST, month_end(FIRST, 12)))
    rows = pl.DataFrame({"severity": simulated.policies["pred_severity"].gather(claims["cover"]) * factor})
    bounds = calibration.intervals(rows.with_columns(exposure=1.0), "severity", 0.9, "two-sided", None)
    return float(claims["ultimate"].is_between(bounds["lower"], bounds["upper"]).mean())


def months_to_alert(book):
    return next((n for n in (1, 2, 3) if asked(computed(book, month_end(FIRST, n))[0], "frequency")), 4)


def asked(result, *kinds):
    return [alert for alert in result.open_alerts if alert.kind in kinds]


def trial(folder, name, size, seed):
    drift, measure, factor, fuel = CASES[name]
    simulated = simulate(Scenario(size, 2022, 5, tail="short", drifts=(drift,)), seed)
    book = make_book(folder, book=simulated)
    if not measure:
        usual = months_to_alert(book)
        for each in ("frequency", "severity"):
            reprice(book, each, OLD_CURVES)
    run_month(book, ADVISED, notify=False)
    before = {path: path.read_bytes() for path in (book.path, folder / "policies.parquet")}
    for habit in HABITS:
        if measure:
            acted = rebase(book, habit, ACTED, measure, factor, fuel)
        else:
            acted = refit(
                book,
                habit,
                ACTED,
                date(2025, 4, 30),
                dict.fromkeys(("frequency", "severity"), 1 / OLD_CURVES),
            )
        first, calibration = computed(acted, FIRST)
        row = {"blocked": first.status == "blocked", "first": bool(asked(first, *PRICES, "coverage"))}
        row["coverage"] = coverage(simulated, calibration, factor if measure == "severity" else 1)
        if measure:
            later = computed(acted, LATER)[0]
            requests = [
                alert.advice.change for alert in asked(later, *PRICES) if alert.advice and alert.advice.change
            ]
            row |= {
                "later": bool(asked(later, *PRICES, "coverage")),
                "request": requests[0] if requests else np.nan,
            }
        else:
            later, row["delay"] = first, months_to_alert(acted) - usual
        yield habit, row | {"mix": bool(asked(first, "mix") + asked(later, "mix"))}
        for path, content in before.items():
            path.write_bytes(content)


def run(smoke, seeds=range(10)):
    found = defaultdict(list)
    for name in list(CASES)[-2:] if smoke else CASES:
        for seed in seeds[:1] if smoke else seeds:
            with TemporaryDirectory() as folder:
                for habit, row in trial(Path(folder), name, 3_000 if smoke else 60_000, seed):
                    found[name, habit].append(row)
    rows = []
    for (name, habit), trials in found.items():
        each = pl.DataFrame(trials).fill_nan(None)
        counts = [each[key].sum() if key in each else None for key in ("blocked", "mix", "first", "later")]
        request = each["request"].mean() if "request" in each and "15%" in name else None
        delay = each["delay"].max() if "delay" in each else None
        rows.append([name, habit, each["coverage"].min(), each["coverage"].max(), *counts, request, delay])
    columns = {"What happened": TEXT, "Habit": TEXT, "Lowest coverage": ".1%", "Highest coverage": ".1%"}
    columns |= dict.fromkeys(("Blocked", "Mix alerts", "Alert in month 1", "Alert in month 4"), "d")
    return [Table("habits", columns | {"Mean request": "+.1%", "Most months late": "d"}, rows)]
