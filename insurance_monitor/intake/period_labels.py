"""Years, fiscal years, half-years, quarters, months, dates and ages, as spreadsheets label them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.periods import months_until
from insurance_monitor.tabular.values import parse_dates

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(MONTHS, 1) for size in range(3, len(name) + 1)}
MONTHS_IN = {"h": 6, "q": 3, "m": 1}
CENTURY_PIVOT = 69  # POSIX reads a two-digit year from here up as 19xx
# Patterns match a label's words and numbers, in lower case and one space apart.
_FULL = r"(?:19|20)\d\d"
_YEAR = rf"(?P<fy>fy )?(?P<year>{_FULL}|\d\d)(?: (?P<next>{_FULL}|\d\d))?"
_PARTS = (
    r"(?P<unit>[hqm]) (?P<part>\d\d?)",
    r"(?P<part>\d) (?P<unit>[hq])",
    rf"(?P<month>{'|'.join(MONTH_NUMBERS)})",
)
_NAMED = [form for part in _PARTS for form in (f"{_YEAR} {part}", f"{part} {_YEAR}")]
_NUMBERED = [rf"(?P<year>{_FULL}) ?(?P<part>\d\d?)", rf"(?P<part>\d\d?) (?P<year>{_FULL})"]


@dataclass(frozen=True, order=True)
class Period:
    """From ``start`` to ``end``, in months from year 0. A plain number, such as an age, is both.

    A fiscal year's first month is not known, so it is put at the January before.
    """

    start: float
    end: float
    scale: Literal["calendar", "fiscal", "number"] = "calendar"


def read_periods(labels: Iterable[str], fiscal: bool | None = None) -> dict[str, Period]:
    """One column's labels, which settle what each alone cannot: whether 2011-12 is a month or a fiscal year,
    and whether 2011-1 is a month or a quarter."""
    words = {label: _words(label) for label in sorted(set(labels))}
    numbered = [found for text in words.values() if (found := _match(_NUMBERED, text))]
    if fiscal is None:
        fiscal = all(int(each["part"]) == (int(each["year"]) + 1) % 100 for each in numbered)
    parts, years = ({int(each[name]) for each in numbered} for name in ("part", "year"))
    span = 12 // len(parts) if len(years) > 1 and parts in ({1, 2}, {1, 2, 3, 4}) else 1

    periods = {label: period for label, text in words.items() if (period := _period(text, fiscal, span))}
    plain = {label: read for label in words if label not in periods and (read := _number(label))}
    periods |= {label: period for label, (period, _) in plain.items()}
    dated = [label for label in words if label not in periods]
    for label, day in zip(dated, parse_dates(pl.Series("period", dated)) if dated else [], strict=True):
        if day is None:
            raise InputError(
                f"'{label}' is not a period or an age. Write 2024, 2024-25, 2024-H1, 2024-Q1, Jan-24, a date or 12."
            )
        periods[label] = Period(12 * day.year + day.month - 1, months_until(day, 0))
    scales = {period.scale: label for label, period in periods.items()}
    units = {unit: label for label, (_, unit) in plain.items() if unit}
    for kinds in (scales, units):
        if len(kinds) > 1:
            first, second, *_ = kinds.values()
            raise InputError(
                f"'{first}' and '{second}' cannot be put in order. Write every label of that kind in one form, "
                "with months in English or as 2024-01."
            )
    return periods


def _words(label: str) -> str:
    """Without what only names the kind of period, as in AY 2024."""
    text = " ".join(re.findall(r"\d+|[^\W\d_]+", label.casefold()))
    return re.sub(r"^(?:[acpu]y|uwy) (?=\d+ \w)", "", text)


def _match(forms: list[str], text: str) -> dict[str, str] | None:
    return next((found.groupdict() for form in forms if (found := re.fullmatch(form, text))), None)


def _period(text: str, fiscal: bool, numbered_span: int) -> Period | None:
    found = (
        (not fiscal and _match(_NUMBERED, text)) or _match([*_NAMED, _YEAR], text) or _match(_NUMBERED, text)
    )
    if not found or text == found["year"]:
        return None
    year = int(found["year"])
    year += 0 if year > 99 else 1900 if year >= CENTURY_PIVOT else 2000
    if found.get("next") and int(found["next"]) not in (year + 1, (year + 1) % 100):
        return None
    is_fiscal = bool(found.get("fy") or found.get("next"))
    year -= is_fiscal and not found["next"]  # FY24 is 2023-24
    part = MONTH_NUMBERS.get(found.get("month", "")) or int(found.get("part", 1))
    span = numbered_span if "part" in found else 1 if "month" in found else 12
    span = MONTHS_IN.get(found.get("unit", ""), span)
    if not 0 < part * span <= 12 or (is_fiscal and "month" in found):
        return None
    end = 12 * year + part * span
    return Period(end - span, end, "fiscal" if is_fiscal else "calendar")


def _number(label: str) -> tuple[Period, str] | None:
    """A year or an age, and the words round it, as in AY2024 or 12 months."""
    if not (found := re.fullmatch(r"(?!#)(\D*)(\d{1,4}(?:\.\d+)?)(\D*)", label)):
        return None
    unit = re.sub(r"s\b|[\W_]|(?:and|or)? *(?:prior|earlier|before)", "", f"{found[1]} {found[3]}".casefold())
    number = float(found[2])
    if re.fullmatch(_FULL, found[2]):
        return Period(12 * number, 12 * number + 12), unit
    return Period(number, number, "number"), unit
