"""A table of relativities as a CSV or Excel file."""

import csv
import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.models.relativities import Relativity, RelativityTable
from insurance_monitor.tabular.files import ROW, read_file
from insurance_monitor.tabular.values import decimal_mark, parse_numbers

HEADERS = Relativity._fields
# As Excel writes them in English, German, French and Dutch.
MONTH = r"(?:jan|f[eé][bv]|m[aä]r|mrz|mrt|a[pv]r|ma[yi]|mei|jun|jul|jui|aug|aoû|sep|o[ck]t|nov|d[eé][cz])[lnrstv]?\.?"
DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d(?: [\d:.]+)?|\d\d?([/.-])\d\d?\1(?:\d\d|\d{{4}})"
    rf"|\d\d?(?:-|\. ?){MONTH}(?:-\d+)?|{MONTH}[- ]\d\d",
    re.IGNORECASE,
)
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
FORMULA = r"(?=[-=+@])(?!-[\d.]+$)"


def read_table(name: str, content: bytes, null_label: str | None = None) -> RelativityTable:
    with TemporaryDirectory() as folder:
        (path := Path(folder, PurePath(name).name)).write_bytes(content)
        table = read_file(path, HEADERS, _encoding(content))
    if absent := [header for header in HEADERS if not table.find(header)]:
        raise InputError(
            f"{name} has no column '{absent[0]}'. A table of relativities has the columns {', '.join(HEADERS)}."
        )
    found = {header: pl.selectors.by_name(table.find(header) or header) for header in HEADERS}
    cells = table.rows.select(ROW, **found).collect()
    if cells.is_empty():
        raise InputError(f"{name} has no rows. Write base,,1 for a table that changes nothing.")
    text = pl.col(HEADERS).cast(pl.String).fill_null("").str.strip_chars().str.replace(r"^'([-=+@])", "$1")
    # A workbook has no integers.
    whole = pl.col("level").str.strip_suffix(".0" if cells["level"].dtype.is_float() else "")
    cells = cells.with_columns(text).with_columns(whole)
    rows, decimal = [], _decimal(cells, table.usual_decimal)
    for n, feature, level, written in cells.rows():
        if DATE.fullmatch(level):
            raise InputError(
                f"{name}, row {n}: the level {level!r} is a date, which is what Excel makes of a band such as 1-5. "
                "Format the column as text and type the band again, or write it as '1 to 5'."
            )
        if (relativity := _relativity(written, decimal) if level else _base(written, decimal)) is None:
            raise InputError(
                f"{name}, row {n}: the relativity {written!r} is not a plain number. Write a rise of 5% as 1.05, "
                "with the same decimal mark on every row and no thousands separator."
            )
        rows.append((feature, level, relativity))
    return RelativityTable(name, rows, null_label, cells[ROW].to_list(), decimal or ".")


def table_text(rows: Iterable[tuple[str, str, float]]) -> str:
    """CSV that ``read_table`` reads back exactly.

    >>> table_text([("base", "", 1.1), ("fuel", "Electric", 1.5)]).split()
    ['feature,level,relativity', 'base,,1.1', 'fuel,Electric,1.5']
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(HEADERS)
    for *names, relativity in rows:
        writer.writerow([*(re.sub(f"^{FORMULA}", "'", name) for name in names), float(relativity)])
    return text.getvalue()


def _encoding(content: bytes) -> str:
    """A model file has no `encoding` setting. A wrong guess misspells a level, and that is refused."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8" if content.decode(errors="ignore").encode() == content else "cp1252"


def _decimal(cells: pl.DataFrame, usual: str | None) -> str | None:
    """Only the base is likely to run to thousands, so 1,250 on another row of a semicolon file is a decimal."""
    marks = cells["relativity"].filter(cells["level"] != "").str.extract(r"([.,])").drop_nulls()
    return decimal_mark([cells["relativity"]]) or usual or next(iter(marks), None)


def _relativity(written: str, decimal: str | None) -> float | None:
    """Stricter than an amount, since 5% or +0.05 could be a loading."""
    plain = re.fullmatch(rf"-?\d*[{decimal or '.'}]?\d+(?:[eE][-+]?\d+)?", written)
    return float(written.replace(",", ".")) if plain else None


def _base(written: str, decimal: str | None) -> float | None:
    try:
        return None if written.startswith("+") else parse_numbers(pl.Series([written]), decimal).item()
    except InputError:
        return None
