"""Frames written as files that people open. No text in them is run as a formula."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.store.objects import write_whole

SUFFIXES = (".csv", ".parquet", ".xlsx")
# Excel's published limits: rows under a header, characters in a cell and digits in a number.
EXCEL_ROWS, EXCEL_CHARACTERS, EXCEL_DIGITS = 1_048_575, 32_767, 15
FORMULA = r"^\s*[-=+@][\s\S]"
NEGATIVE_NUMBER = r"^\s*-\p{Sc}?[\d.,'’\s]+(?:[eE][-+]?\d+)?[%\p{Sc}]?$"
TEXT = pl.selectors.string(include_categorical=True) | pl.selectors.enum()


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
        header = _inert(pl.Series(rows.columns))
        rows = rows.with_columns(map(_inert, rows.select(TEXT)))
        rows.rename(dict(zip(rows.columns, header, strict=True))).write_csv(content)
    elif path.suffix.lower() == ".parquet":
        _typed(rows).write_parquet(content, compression_level=1)
    elif rows.height > EXCEL_ROWS:
        raise InputError(
            f"Excel holds {EXCEL_ROWS:,} rows and there are {rows.height:,}. Write a .csv or .parquet file."
        )
    else:
        _refuse_long_cells(rows)
        cells = pl.DataFrame([_all_digits(column) for column in _typed(rows)])
        content.write(_one_sheet(rows.columns, cells.iter_rows()))
    write_whole(path, content.getvalue(), mode=0o644)


@contextmanager
def open_workbook() -> Iterator[tuple[Any, io.BytesIO]]:
    """A workbook, and where its bytes are once it has closed."""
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
        yield book, content


def add_sheet(book: Any, name: str) -> Any:
    """Its first row is its header."""
    sheet = book.add_worksheet(name)
    # Without this, xlsxwriter takes "{=...}" for an array formula.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    sheet.freeze_panes(1, 0)
    return sheet


def _one_sheet(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    with open_workbook() as (book, content):
        sheet, bold = add_sheet(book, "Sheet1"), book.add_format({"bold": True, "bottom": 1})
        for number, row in enumerate(chain([header], rows)):
            for place, cell in enumerate(row):  # write_row would stop at a cell that it has to cut
                sheet.write(number, place, cell, None if number else bold)
        sheet.set_column(0, len(header) - 1, 16)
    return content.getvalue()


def _inert(column: pl.Series) -> pl.Series:
    """An apostrophe before the text that a spreadsheet would run, as OWASP advises for CSV files."""
    text = column.cast(pl.String)
    runs = text.str.contains(FORMULA) & ~text.str.contains(NEGATIVE_NUMBER)
    return ("'" + text).zip_with(runs, text).alias(column.name) if runs.any() else text


def _refuse_long_cells(rows: pl.DataFrame) -> None:
    for column in rows.select(TEXT.cast(pl.String)):
        if len(long := (column.str.len_chars() > EXCEL_CHARACTERS).arg_true()):
            raise InputError(
                f"Row {long[0] + 2:,}, column '{column.name}' has over {EXCEL_CHARACTERS:,} characters, which is "
                "all that an Excel cell holds. Shorten it, or write a .csv or .parquet file."
            )


def _all_digits(column: pl.Series) -> pl.Series:
    """Exact numbers as text, if Excel would round any of them."""
    if not (column.dtype.is_integer() or column.dtype.is_decimal()):
        return column
    text = column.cast(pl.String)
    digits = text.str.replace(r"(\.\d*?)0*$", "$1").str.replace_all(r"^[-0.]+|\.", "").str.len_chars()
    return text if (digits > EXCEL_DIGITS).any() else column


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
