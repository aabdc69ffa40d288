"""A file of policies or quotes, priced by the model that a run saw."""

from collections.abc import Mapping
from functools import reduce
from operator import mul
from pathlib import Path
from typing import Literal

import polars as pl

from insurance_monitor.config.models import is_file
from insurance_monitor.config.tables import PolicySource
from insurance_monitor.errors import InputError
from insurance_monitor.experience import PREDICTIONS, exposure_from_dates
from insurance_monitor.features import PREDICTION, Kind
from insurance_monitor.intake.extract import FEATURE, Extract
from insurance_monitor.intake.policies import (
    is_prediction,
    prediction_headers,
    read_cover,
    read_features,
    read_predictions,
)
from insurance_monitor.intake.premium import own_premium
from insurance_monitor.intake.row_validation import MAX_HISTORY_YEARS
from insurance_monitor.intake.shared_policies import is_absent
from insurance_monitor.intake.snapshot import features_of
from insurance_monitor.intake.sources import expected_headers
from insurance_monitor.models.predictions import model_inputs, with_implied
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.run import Run
from insurance_monitor.tabular.files import RawTable, read_file

Target = Literal["cost", "severity", "count"]
NEEDS = {"cost": PREDICTIONS, "severity": ("severity",), "count": ("frequency",)}
COVER_COLUMNS = ("start_date", "end_date", "year", "exposure")


class Quotes:
    """``covered`` has a flag for each row of the ``table``. The frames hold only the rows that are covered.

    Attributes:
        priced: Their predictions and ``exposure``.
        rated: Their features and prediction columns, as written.
    """

    def __init__(self, book: OpenBook, run: Run, path: Path, spelling: Mapping[str, object]) -> None:
        self.book, self.run = book, run
        self.source = book.settings.policies.model_copy(update={"filter": {}, "sheet": None, **spelling})
        self.table = read_file(path, expected_headers(self.source), self.source.encoding, self.source.sheet)
        self.notes: list[str] = []

    def price(self, target: Target, wanted: Mapping[str, Kind], optional: Mapping[str, Kind]) -> None:
        """Reads the features that the model needs and those ``wanted``. ``optional`` ones give way to them."""
        model, source, table = self.run.settings.model, self.source, self.table
        needed = PREDICTIONS if model.cost and target == "severity" else NEEDS[target]
        parts = {name: each for name, each in model.parts.items() if name in needed}
        models = {part: self.run.models[part] for each in parts.values() for part in each if is_file(part)}
        columns = {PREDICTION + part: part for each in parts.values() for part in each if not is_file(part)}
        inputs = {**optional, **model_inputs(wanted, models.values())}
        headers = prediction_headers(columns, source) | {FEATURE + name: name for name in inputs}
        self.extract = extract = Extract("policies", [table], _cover_only(source, table), headers)
        exposure = _exposure(extract, target, self.notes)
        rated = pl.DataFrame(
            [exposure, *read_predictions(extract, columns, exposure), *read_features(extract, inputs)]
        )
        self.covered = _covered(self.book, table, source, columns)
        if uncovered := extract.narrow(self.covered):
            rated = rated.filter(self.covered)
            self.notes.append(
                f"{uncovered:,} rows have no {self.book.peril} cover, so their figures are nil."
            )
        _refuse_unusable(extract, rated)
        self.rated, self.features = rated, features_of(rated)
        scored = {part: pl.Series(each.predict(self.features, rated)) for part, each in models.items()}
        scored |= {header: rated[name] for name, header in columns.items()}
        priced = with_implied(
            {name: reduce(mul, [scored[part] for part in each]) for name, each in parts.items()}
        )
        self.priced = priced.with_columns(rated["exposure"])

    def terms(self) -> pl.DataFrame | None:
        """Each cover's first and last day, if the file gives them."""
        extract = Extract("policies", [self.table], _cover_only(self.source, self.table), {})
        return (
            read_cover(extract).filter(self.covered) if "start_date" in extract or "year" in extract else None
        )

    def premium(self) -> float | None:
        """The total, if the book has a premium column and every covered row of the file has one."""
        header = self.source.columns.premium or "premium"
        if not self.table.find(header) or not self.source.premium_share:
            return None
        extract = Extract(
            "policies", [self.table], _cover_only(self.source, self.table), {PREDICTION: header}
        )
        premium = own_premium(extract, PREDICTION).filter(self.covered)
        if unusable := int((~(premium >= 0).fill_null(False)).sum()):
            self.notes.append(f"{unusable:,} rows have no usable premium, so no loss ratio is given.")
        return None if unusable else float(premium.sum())


def _covered(book: OpenBook, table: RawTable, source: PolicySource, columns: Mapping[str, str]) -> pl.Series:
    """As in a run, a row has a peril's cover unless its premium or a prediction is blank or zero."""
    covered = pl.repeat(True, table.rows.select(pl.len()).collect().item(), eager=True)
    if not book.peril:
        return covered
    headers = prediction_headers(columns, source)
    if (premium := source.columns.premium) and table.find(premium):
        headers[PREDICTION + premium] = premium
    extract = Extract("policies", [table], _cover_only(source, table), headers)
    for name in headers:
        covered &= ~is_absent(extract, extract.numbers(name))
    if len(covered) and not covered.any():
        raise InputError(
            f"{table.name}: no row has {book.peril} cover, since its premium or predictions are blank or zero."
        )
    return covered


def _cover_only(source: PolicySource, table: RawTable) -> PolicySource:
    """Quotes need no id, and may give their cover in another form than the book does."""
    present = {
        name: header
        for name, header in source.columns
        if name in COVER_COLUMNS and header and table.find(header)
    }
    return source.model_copy(update={"columns": type(source.columns)(**present)})


def _exposure(extract: Extract, target: Target, notes: list[str]) -> pl.Series:
    full_year = pl.repeat(1.0, extract.tables[0].rows.select(pl.len()).collect().item(), eager=True).alias(
        "exposure"
    )
    if target == "severity":
        return full_year
    if "start_date" in extract or "year" in extract:
        cover = read_cover(extract)
        return (
            cover["exposure"]
            if "exposure" in cover
            else cover.select(exposure=exposure_from_dates()).to_series()
        )
    if "exposure" in extract:
        return extract.numbers("exposure")
    if "end_date" in extract:
        extract.require(["start_date"])
    notes.append(
        "The file has no start_date, year or exposure, so each row is scored as a full year's cover."
    )
    return full_year


def _refuse_unusable(extract: Extract, rated: pl.DataFrame) -> None:
    for column in (each for each in rated if each.name == "exposure" or is_prediction(each.name)):
        is_cover = column.name == "exposure"
        longest = (
            MAX_HISTORY_YEARS
            if is_cover and not extract.source.columns.model_dump()["exposure"]
            else float("inf")
        )
        unusable = (~column.is_between(0, longest, "right").fill_null(False)).arg_true()
        if len(unusable):
            rule = (
                f"cover that ends after it starts, within {MAX_HISTORY_YEARS} years"
                if is_cover
                else f"a positive prediction in {column.name.removeprefix(PREDICTION)}"
            )
            raise InputError(
                f"{extract.name}, row {extract.origins(unusable.head(1))['row'][0]}: every row needs {rule}. "
                f"Mend or remove the {len(unusable):,} that lack it."
            )
