"""Intervals for a file of policies, from the calibration in force and the model it was made for."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from insurance_monitor.conformal import Calibration
from insurance_monitor.conformal.ranks import rows_needed
from insurance_monitor.conformal.samples import MISSING
from insurance_monitor.documents import sha256
from insurance_monitor.errors import InputError, StoreError
from insurance_monitor.features import Kind
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.indication.relativities import PARTS_OF, features_rated, rows_for
from insurance_monitor.indication.results import Factor
from insurance_monitor.locations import locate
from insurance_monitor.models.relativities import RelativityTable
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.run import Run, Work
from insurance_monitor.results.reading import read_inputs, read_result
from insurance_monitor.store.objects import digest_in
from insurance_monitor.store.perils import store_of
from insurance_monitor.store.records import Row, by_peril
from insurance_monitor.store.store import Store
from insurance_monitor.tabular.files import ROW, explained
from insurance_monitor.workflows.quotes import Quotes, Target

Side = Literal["two-sided", "upper"]
MEASURES = {"cost": "cost", "severity": "severity", "count": "frequency"}


@dataclass(frozen=True)
class Scored:
    rows: pl.DataFrame
    calibration: Row
    model: str
    notes: list[str]


def calibration_in_force(store: Store, on: date | None = None) -> tuple[Row, Run]:
    with store.read() as records:
        row = in_force(records, on)
        if row is None:
            raise StoreError(
                f"No calibration is in force{f' on {on}' if on else ''}. "
                "Complete a `run`, and approve it if the book requires that."
            )
        runs = {
            each["data"]["run_id"]: each["data"] for each in records.entries("run_completed", "run_blocked")
        }
        run = by_peril(runs[row["run_id"]])[records.peril]
        if store.lost_files(records) & {row["file"], run["inputs"]}:
            raise StoreError(
                f"Calibration {row['version']} was in force on {on}, and its files are recorded as lost."
            )
    return row, Run(store, Work(read_inputs(store.objects, run["inputs"])))


def model_of(run: Run) -> str:
    """The model that a run's calibration is for. Format 1 did not name it on the ledger."""
    with run.store.read() as records:
        made = [
            entry["data"]
            for entry in records.entries("calibration_made")
            if (entry["data"]["run_id"], entry["data"].get("peril")) == (run.id, run.inputs.peril)
        ]
    return str(made[-1].get("model", run.inputs.versions[-1].label))


def _advice(calibrated: Run, on: date | None, notes: list[str]) -> list[Factor]:
    """That of the latest run of the model that is scored. A later model's advice is no change to this one."""
    store, identity = calibrated.store, calibrated.inputs.versions[-1].identity
    with store.read() as records:
        runs, lost = records.current_runs(completed=True), store.lost_files(records)
    for run in reversed(runs):
        if (on and run["as_of"] > on.isoformat()) or lost & {run["inputs"], run["result"]}:
            continue
        if read_inputs(store.objects, run["inputs"]).versions[-1].identity == identity:
            indication = read_result(store.objects, run["result"]).figures.indication
            if indication and indication.factors:
                notes.append(
                    f"`advised` has the changes that the run of {run['as_of']} advises, to the model that it saw."
                )
            return indication.factors if indication else []
    return []


def _is_edited(book: OpenBook, run: Run) -> bool:
    model = book.settings.model
    changed = [
        name
        for name in model.files
        if name in run.inputs.models
        and locate(name, book.folder).is_file()
        and sha256(locate(name, book.folder).read_bytes()) != digest_in(run.inputs.models[name])
    ]
    return bool(changed) or model.parts != run.settings.model.parts


def score_file(
    book: OpenBook,
    path: Path,
    target: Target,
    level: float,
    side: Side,
    on: date | None,
    spelling: Mapping[str, object],
) -> Scored:
    """The file's rows in order, with ``lower``, ``point``, ``upper`` and ``advised``.

    ``spelling`` overrides the book's.
    """
    if not 0 < level < 1:
        raise InputError(f"--level is {level:g} and must be between 0 and 1, such as 0.9.")
    row, run = calibration_in_force(store_of(Store(book.settings, book.folder), book.peril), on)
    calibration = run.calibration_in(row["file"])
    if target not in calibration.targets:
        raise InputError(
            f"This book's calibration has no {target} intervals. Choose from: {', '.join(calibration.targets)}."
        )
    quotes = Quotes(book, run, path, spelling)
    table, notes = quotes.table, quotes.notes
    if taken := [name for name in ("lower", "point", "upper", "advised") if name in table.headers]:
        raise InputError(f"{path.name} already has a column called '{taken[0]}'. Rename or remove it.")
    factors = [each for each in _advice(run, on, notes) if each.measure in PARTS_OF[MEASURES[target]]]
    advised_on = features_rated(each.conditions for each in factors)
    absent = [name for name in advised_on if not table.find(name)]
    quotes.price(target, _features_as_calibrated(calibration), {} if absent else advised_on)
    rows, features, rated, covered = quotes.priced, quotes.features, quotes.rated, quotes.covered
    if not on and _is_edited(book, run):
        notes.append(
            "The book file names a newer model. It is scored once a run has made a calibration for it."
        )
    intervals = calibration.intervals(rows, target, level, side, features)
    if absent:
        notes.append(
            f"`advised` is blank, because the advice depends on {', '.join(absent)}, which the file lacks."
        )
    advice = (
        np.nan
        if absent
        else RelativityTable("The advice", rows_for(MEASURES[target], factors)).predict(features, rated)
    )
    intervals = intervals.with_columns(advised=(intervals["point"] * advice).fill_nan(None))
    if unbounded := int(intervals["upper"].is_infinite().sum()):
        notes.append(
            f"{unbounded:,} rows have no upper bound (inf): this level needs at least "
            f"{rows_needed(level):,} calibration rows besides those fitted, with enough claims among them."
        )
    if above := int((intervals["point"] > intervals["upper"]).sum()):
        notes.append(
            f"For {above:,} rows a claim is so unlikely that the interval stops short of `point`, the expected value."
        )
    notes += _unseen_levels(features, run.levels)
    if not covered.all():
        intervals = intervals.select(pl.all().gather(pl.lit(covered.cum_sum().cast(pl.Int64) - 1).clip(0)))
        intervals = intervals.select(pl.when(covered).then(pl.all()).otherwise(0.0).name.keep())
    with explained(path.name):
        return Scored(
            table.rows.drop(ROW).collect().hstack(intervals), row, model_of(run), notes + quotes.extract.notes
        )


def _features_as_calibrated(calibration: Calibration) -> dict[str, Kind]:
    """Left to the file, the code 5 would be a number in one batch of quotes and text beside 2A in the next."""
    kinds: dict[str, Kind] = {}
    for predictor in (part.predictor for part in calibration.parts.values()):
        if predictor.segment is not None:
            names = pl.Series([name for name in predictor.segments if name != MISSING], dtype=pl.String)
            is_number = (
                names.cast(pl.Float32, strict=False).cast(pl.String).str.strip_suffix(".0").equals(names)
            )
            kinds[predictor.segment] = "number" if is_number else "text"
        if spread := predictor.spread:
            kinds |= {
                name: "text" if name in spread.text else "number" for name in (*spread.numeric, *spread.text)
            }
    return kinds


def _unseen_levels(features: pl.DataFrame, known: dict[str, list[str]]) -> list[str]:
    """CatBoost prices a level that it has never seen without complaint, so count them."""
    counts = {
        name: int((~features[name].cast(pl.String).is_in(known[name])).sum())
        for name in known
        if name in features
    }
    return [
        f"{rows:,} rows have a '{name}' that was not seen up to trained_through."
        for name, rows in counts.items()
        if rows
    ]
