"""Frames written as files that people open. In Excel, text that starts with `=` stays text."""

import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.store.objects import write_whole

SUFFIXES = (".csv", ".parquet", ".xlsx")
EXCEL_ROWS = 1_048_575


def check_output(path: Path, source: Path | None = None) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path.name}: its name must end in one of {', '.join(SUFFIXES)}.")
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path.name} is the input file. Write the output to another.")


def write_table(rows: pl.DataFrame, path: Path) -> None:
    check_output(path)
    content = io.BytesIO()
    if path.suffix.lower() != ".parquet" and any(
        kind.is_nested() or kind == pl.Binary for kind in rows.dtypes
    ):
        raise InputError("Some columns hold lists or bytes, which only Parquet can. Write a .parquet file.")
    if path.suffix.lower() == ".csv":
        rows.write_csv(content)
    elif path.suffix.lower() == ".parquet":
        _typed(rows).write_parquet(content, compression_level=1)
    elif rows.height > EXCEL_ROWS:
        raise InputError(
            f"Excel holds {EXCEL_ROWS:,} rows and there are {rows.height:,}. Write a .csv or .parquet file."
        )
    else:
        content.write(workbook({"Sheet1": chain([rows.columns], _typed(rows).iter_rows())}))
    write_whole(path, content.getvalue(), mode=0o644)


def workbook(sheets: Mapping[str, Iterable[Sequence[Any]]]) -> bytes:
    """Each sheet's first row is its header."""
    from xlsxwriter import Workbook

    content = io.BytesIO()
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
    }
    with Workbook(content, options | {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that equal tables give equal bytes
        bold = book.add_format({"bold": True, "bottom": 1})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            # Without this, xlsxwriter takes "{=...}" for an array formula.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, None if number else bold)
            sheet.set_column(0, len(row) - 1, 16)
            sheet.freeze_panes(1, 0)
    return content.getvalue()


def _typed(rows: pl.DataFrame) -> pl.DataFrame:
    """Text from a CSV file becomes numbers or dates where that loses nothing, so "007" stays text."""

    def narrowed(text: pl.Series) -> pl.Series:
        for kind in (pl.Int64, pl.Float64, pl.Date):
            for part in (text.head(100), text):
                typed = (
                    part.str.to_date("%F", strict=False) if kind == pl.Date else part.cast(kind, strict=False)
                )
                spelled = typed.cast(pl.String)
                if not part.count() or not (spelled.eq_missing(part) | spelled.eq_missing(part + ".0")).all():
                    break
            else:
                return typed
        return text

    return pl.DataFrame([narrowed(column) if column.dtype == pl.String else column for column in rows])
