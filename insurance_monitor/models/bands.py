"""The numbers that a level such as <25, 25-39 or 40+ stands for."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from math import inf, isclose, nextafter
from typing import NamedTuple

import numpy as np
import polars as pl

from insurance_monitor.tabular.values import parse_numbers

NUMBER = r"[£$€]?[-−]?(?:\d(?:[\d.,'’ \xa0\u202f]*\d)?(?:e[-+]\d+)?|\.\d+|\+?inf)"
LOW, HIGH = rf"(?P<low>{NUMBER})", rf"(?P<high>{NUMBER})"
ABOVE, BELOW = r"(?P<above>>=?)\s*", r"(?P<below><=?)\s*"
FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<low>(?P<high>{NUMBER}))",
        rf"{LOW}\s*\+",
        ABOVE + LOW,
        BELOW + HIGH,
        rf"(?:{ABOVE})?{LOW}\s*(?:[-–—]|to)\s*(?:{BELOW})?{HIGH}",
        rf"{ABOVE}{LOW}\s*(?:,|&|and)?\s*{BELOW}{HIGH}",
        rf"(?P<above>[\[(\]]){LOW}\s*(?:;|, )\s*{HIGH}(?P<below>[\])\[])",
        rf"(?P<above>[\[(\]]){LOW},{HIGH}(?P<below>[\])\[])",
    )
]
DECIMALS = 6  # derived: a feature is a Float32, which holds six significant digits exactly


class NumberRange(NamedTuple):
    """Both ends are included. An open end is the nearest float inside it."""

    low: float
    high: float

    def holds(self, other: "NumberRange") -> bool:
        return self.low <= other.low and other.high <= self.high

    def meets(self, other: "NumberRange") -> bool:
        return self.low <= other.high and other.low <= self.high


def read_bands(levels: Collection[str], decimal: str) -> dict[str, NumberRange]:
    """The band of each level that is a number or a range of them.

    >>> {text: tuple(band) for text, band in read_bands(["-5--1", "0,5", "1.000+", "A+"], ",").items()}
    {'-5--1': (-5.0, -1.0), '0,5': (0.5, 0.5), '1.000+': (1000.0, inf)}
    """
    found = {}
    for level in levels:
        text = level.strip().replace("≤", "<=").replace("≥", ">=")
        if match := next(filter(None, (form.fullmatch(text) for form in FORMS)), None):
            found[level] = {"low": "-inf", "high": "inf"} | match.groupdict()
    ends = pl.Series(
        sorted({parts[end] for parts in found.values() for end in ("low", "high")}), dtype=pl.String
    )
    parsed = parse_numbers(ends, decimal).fill_null(ends.cast(pl.Float64, strict=False))
    number = {end: _as_feature(value) for end, value in zip(ends, parsed, strict=True) if value is not None}
    bands = {}
    for level, parts in found.items():
        if parts["low"] in number and parts["high"] in number:
            low, high = number[parts["low"]], number[parts["high"]]
            low = nextafter(low, inf) if parts.get("above") in (">", "(", "]") else low
            high = nextafter(high, -inf) if parts.get("below") in ("<", ")", "[") else high
            if low <= high and low < inf:
                bands[level] = NumberRange(low, high)
    return bands


def cracks(bands: dict[str, NumberRange]) -> Iterator[tuple[str, str, NumberRange]]:
    """The gaps between neighbours that were meant to meet, such as 25-39 and 40+, with both their names.

    Their ends are at most one step of the last written digit apart. A wider gap is a band left out.
    """
    for (first, lower), (second, upper) in pairwise(sorted(bands.items(), key=lambda item: item[1])):
        ends = (lower.high, upper.low)
        if ends[0] < ends[1]:
            written = (n for n in range(DECIMALS) if all(_close(round(end, n), end) for end in ends))
            if round((ends[1] - ends[0]) * 10 ** next(written, DECIMALS)) <= 1:
                yield first, second, NumberRange(*ends)


def _close(first: float, second: float) -> bool:
    return isclose(first, second, rel_tol=10**-DECIMALS, abs_tol=10 ** (-2 * DECIMALS))


def _as_feature(number: float) -> float:
    """A feature's 1.4 is a Float32, and must equal the table's. Whole ends stay apart however large."""
    return number if number.is_integer() else float(np.float32(number))
