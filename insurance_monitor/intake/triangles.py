"""Cumulative triangles from a file, in the long or the wide layout."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from insurance_monitor.development.triangle import Triangle
from insurance_monitor.errors import InputError
from insurance_monitor.intake.files import header_key, read_grid
from insurance_monitor.intake.values import is_blank, parse_dates, parse_keys, parse_numbers

HEADERS = {
    "origin": ("origin", "accidentyear", "ay", "originyear", "originperiod"),
    "development": ("development", "dev", "age", "lag", "developmentlag", "developmentyear", "valuation"),
    "value": ("value", "values", "amount", "cumulative"),
}
EXPOSURE_HEADERS = ("exposure", "premium", "earnedpremium", "earnedexposure")
Cell = tuple[str | None, str, str, float, float | None]


def read_triangles(
    path: Path, by: str | None = None, encoding: str = "utf-8", decimal: str | None = None
) -> dict[str | None, Triangle]:
    """One triangle for each value of the column ``by``, or a single one under None."""
    grid = read_grid(path, encoding)
    try:
        cells = _cells(grid, by, decimal)
        months = _months({label for cell in cells for label in cell[1:3]})
        groups: dict[str | None, list[Cell]] = defaultdict(list)
        for cell in cells:
            groups[cell[0]].append(cell)
        return {group: _triangle(members, months) for group, members in groups.items()}
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _cells(grid: pl.DataFrame, by: str | None, decimal: str | None) -> list[Cell]:
    filled = [sum(cell is not None for cell in row) for row in grid.head(50).rows()]
    if max(filled, default=0) < 2 or grid.height < 2:
        raise InputError("no triangle found. Give columns origin, development and value, or a wide table.")
    grid = grid.slice(next(n for n, count in enumerate(filled) if count > max(filled) / 2))
    grid = grid.select(column for column in grid if column.count())
    header = dict(zip(grid.columns, grid.row(0), strict=True))
    named = {header_key(text): column for column, text in header.items() if text}
    if by and header_key(by) not in named:
        raise InputError(
            f"no column is called '{by}'. Choose from: {', '.join(filter(None, header.values()))}."
        )
    group = named[header_key(by)] if by else None
    found = {role: next((named[n] for n in names if n in named), None) for role, names in HEADERS.items()}
    exposure = next((named[name] for name in EXPOSURE_HEADERS if name in named), None)
    nothing = pl.lit(None, pl.String)
    body = grid.slice(1).with_columns(group=group or nothing, exposure=exposure or nothing)
    if found["development"] and found["origin"]:
        if not found["value"]:
            raise InputError("no column is called 'value'. Give the cumulative amounts that header.")
        long = body.select("group", "exposure", **found)
    else:
        origin = found["origin"] or next(column for column in grid.columns if column != group)
        ages = {column: text for column, text in header.items() if column not in (origin, group, exposure)}
        if re.search(r"\d", header[origin] or ""):  # a header's corner is a word or empty
            long = _without_header(grid)
        elif not all(text and re.search(r"\d", text) for text in ages.values()):
            raise InputError(
                f"the headers are {list(header.values())}. Give origin, development and value, "
                "or an origin column and then only ages or valuation periods."
            )
        else:
            long = body.unpivot(list(ages), index=["group", "exposure", origin])
            long = long.with_columns(origin=origin, development=pl.col("variable").replace(ages))
    long = long.filter(~is_blank(long["value"]), ~pl.col("origin").fill_null("").str.contains("(?i)total"))
    # Read as one column, so that either shows the other's decimal mark.
    numbers = _numbers(pl.concat([long["value"], long["exposure"]]), decimal)
    values, exposures = numbers[: long.height], numbers[long.height :]
    if long.is_empty() or long["origin"].null_count() or long["development"].null_count():
        raise InputError("every value needs an origin and a development, and there must be at least one.")
    origins, developments = _periods(long["origin"]), _periods(long["development"])
    return list(zip(long["group"], origins, developments, values, exposures, strict=True))


def _numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    numbers = parse_numbers(cells, decimal)
    if len(unread := cells.filter(numbers.is_null() & ~is_blank(cells))):
        raise InputError(f"'{unread[0]}' is not a number. Correct or clear it.")
    return numbers


def _periods(labels: pl.Series) -> pl.Series:
    """A spreadsheet's number format can put a thousands separator in a year."""
    return parse_keys(
        labels.cast(pl.String).str.replace(r"^([12])[.,\s'’]([09]\d\d)(?:[.,]0+)?$", "${1}${2}")
    )


def _without_header(grid: pl.DataFrame) -> pl.DataFrame:
    """Three full columns are origin, development and value. Otherwise rows are origins, perhaps labelled."""
    first = grid.to_series(0)
    top = pl.Series(grid.row(0), dtype=pl.String).cast(float, strict=False).to_numpy()
    if len(top) > 2 and top[1] > top[0] and top[0] <= 12 and np.ptp(np.diff(top)) == 0:
        raise InputError("the first row could be ages or amounts. Add a first column headed 'origin'.")
    if grid.width == 3 and first.is_duplicated().any() and not grid.null_count().sum_horizontal()[0]:
        long = grid.rename(dict(zip(grid.columns, HEADERS, strict=True)))
    else:
        labelled = first.str.contains(r"\pL|\d[-/]").all() or (first.cast(float, strict=False).diff() == 1)[
            1:
        ].all(ignore_nulls=False)
        origins = first if labelled else pl.int_range(1, grid.height + 1, eager=True).cast(pl.String)
        long = grid.drop(grid.columns[: bool(labelled)]).with_columns(origin=origins).unpivot(index="origin")
        long = long.with_columns(
            development=pl.col("variable").str.extract(r"(\d+)").cast(int) - int(bool(labelled))
        )
    return long.with_columns(group=pl.lit(None, pl.String), exposure=pl.lit(None, pl.String))


def _months(labels: set[str]) -> dict[str, tuple[float, bool]]:
    """Each label's place in time, and whether it is a calendar period (in months) or a plain number."""
    places = {}
    for label in labels:
        if period := re.fullmatch(r"(\d{4})[ -]?(Q?)(\d\d?)", label, re.IGNORECASE):
            places[label] = (int(period[1]) * 12.0 + (int(period[3]) - 1) * (3 if period[2] else 1), True)
        elif number := re.fullmatch(r"(?!#DIV)[^\d]*(\d{1,4}(?:\.\d+)?)[^\d]*", label):
            is_year = float(number[1]) >= 1900
            places[label] = (float(number[1]) * (12 if is_year else 1), is_year)
    rest = sorted(labels - set(places))
    for label, day in zip(rest, parse_dates(pl.Series("period", rest)) if rest else [], strict=True):
        if day is None:
            raise InputError(
                f"'{label}' is not a period or an age. Write 2024, 2024-Q1, 2024-01, a date or 12."
            )
        places[label] = (day.year * 12.0 + day.month - 1, True)
    return places


def _triangle(cells: list[Cell], places: dict[str, tuple[float, bool]]) -> Triangle:
    origins = sorted({cell[1] for cell in cells}, key=lambda label: (places[label], label))
    start, end = np.array([(places[cell[1]][0], places[cell[2]][0]) for cell in cells]).T
    if all(places[cell[2]][1] for cell in cells):
        if (early := np.flatnonzero(end < start)).size:
            _, origin, valuation, *_ = cells[early[0]]
            raise InputError(f"origin {origin} is valued at {valuation}, before it began. Correct that row.")
        # A bare year is valued at its end; any other period at the end of the month it names.
        span = [
            12 if cell[2].isdigit() and len(cell[2]) == 4 else 3 if "Q" in cell[2] else 1 for cell in cells
        ]
        end = end - start + span
    ages, column = np.unique(end, return_inverse=True)
    values = np.full((len(origins), len(ages)), np.nan)
    for (_, origin, development, value, _), at in zip(cells, column, strict=True):
        if not np.isnan(values[origins.index(origin), at]):
            raise InputError(
                f"origin {origin} has two values at development {development}. "
                "Remove one, or name the column that tells the triangles apart with --by."
            )
        values[origins.index(origin), at] = value
    sizes = {cells[row][1]: cells[row][4] for row in np.argsort(column) if cells[row][4] is not None}
    exposure = np.array([sizes[origin] for origin in origins]) if len(sizes) == len(origins) else None
    return Triangle(tuple(origins), tuple(ages.tolist()), values, exposure)
