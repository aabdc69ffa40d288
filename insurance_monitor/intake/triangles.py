"""Cumulative triangles from a file, in the long or the wide layout."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, Floats
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.errors import InputError
from insurance_monitor.intake.period_labels import Period, read_periods
from insurance_monitor.tabular.files import header_key, read_grid
from insurance_monitor.tabular.values import is_blank, parse_keys, parse_numbers, refuse_mixed_currencies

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
        origins = read_periods(cell[1] for cell in cells)
        developments = read_periods(cell[2] for cell in cells)
        groups: dict[str | None, list[Cell]] = defaultdict(list)
        for cell in cells:
            groups[cell[0]].append(cell)
        return {group: _triangle(members, origins, developments) for group, members in groups.items()}
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def read_exclusions(triangle: Triangle, exclusions: Iterable[str]) -> Flags:
    """The links named by ORIGIN:AGE, or by the PERIOD in which they end, however the period is spelt."""
    origins = {period: label for label, period in read_periods(triangle.origins).items()}
    fiscal = next(iter(origins)).scale == "fiscal"
    marked = triangle.select()
    for text in exclusions:
        label, colon, age = text.partition(":")
        period = read_periods([label], fiscal)[label]
        origin = label if label in triangle.origins else origins.get(period, label)
        if colon:
            marked |= triangle.select(links=[(origin, read_periods([age])[age].end)])
        elif origin in triangle.origins or triangle.starts is None:
            marked |= triangle.select(diagonals=[origin])
        else:
            ends = triangle.starts[:, None] + triangle.ages[1:]
            diagonal = triangle.links & (period.start < ends) & (ends <= np.ceil(period.end))
            if not diagonal.any():
                raise InputError(f"No link ratio ends in '{label}'. Name an origin or a later valuation.")
            marked |= diagonal
    return marked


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
    origins, developments = _periods(long["origin"]), _periods(long["development"])
    if long.is_empty() or origins.null_count() or developments.null_count():
        raise InputError("every value needs an origin and a development, and there must be at least one.")
    return list(zip(long["group"], origins, developments, values, exposures, strict=True))


def _numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    refuse_mixed_currencies([cells])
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


def _starts(origins: list[Period], valuations: list[Period], ends: Floats) -> Floats:
    """A fiscal year is taken to start one valuation period before the calendar date that first values it."""
    starts = np.array([origin.start for origin in origins], float)
    if origins[0].scale == valuations[0].scale:
        return starts
    regular = (ends < ends.max()) | (np.ptp(ends) == 0)  # the latest valuation may be at any time of year
    step = min(np.diff(np.unique(ends)).max(initial=0) or 12, 12)
    return starts + (ends - starts)[regular].min() - step


def _ends(valuations: list[Period]) -> Floats:
    """A date stands for its month, unless it is the latest and the only one short of a month end."""
    ends = np.array([valuation.end for valuation in valuations], float)
    return np.ceil(ends) if (ends[ends < ends.max()] % 1).any() else ends.round(2)


def _triangle(cells: list[Cell], periods: dict[str, Period], developments: dict[str, Period]) -> Triangle:
    origins = sorted({cell[1] for cell in cells}, key=lambda label: (periods[label], label))
    for one, other in pairwise(origins):
        if periods[one] == periods[other]:
            raise InputError(f"origins '{one}' and '{other}' are the same period. Write both one way.")
    begun, valued = [periods[cell[1]] for cell in cells], [developments[cell[2]] for cell in cells]
    end, starts = np.array([each.end for each in valued], float), None
    if valued[0].scale != "number":
        if begun[0].scale == "number":
            raise InputError(
                f"origin '{cells[0][1]}' is no period, so its age at {cells[0][2]} is unknown. "
                "Write origins as 2024, 2024-Q1 or Jan-24, or give ages."
            )
        start = _starts(begun, valued, end := _ends(valued))
        end = (end - start).round(2)
        if (early := np.flatnonzero(end <= 0)).size:
            _, origin, valuation, *_ = cells[early[0]]
            raise InputError(f"origin {origin} is valued at {valuation}, before it began. Correct that row.")
        starts = np.array([periods[origin].start for origin in origins]) + start[0] - begun[0].start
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
    known = ~np.isnan(values)
    if starts is None and known[:, -1].all() and known[-1].argmax() > known[0].argmax():
        raise InputError(
            f"developments such as '{cells[0][2]}' are read as ages, but the newest origin starts later than the "
            "oldest and is as old. If they are valuations, write them as 2024, Dec-24 or dates."
        )
    return Triangle(tuple(origins), tuple(ages.tolist()), values, exposure, starts).on_linked_ages()
