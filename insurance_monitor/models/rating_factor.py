"""Which of a table's levels each policy has, for one feature."""

import re
from bisect import bisect_left, bisect_right
from math import inf, nextafter

import numpy as np
import polars as pl

from insurance_monitor.config.section import suggest
from insurance_monitor.errors import InputError
from insurance_monitor.models.bands import NumberRange, cracks, read_bands
from insurance_monitor.models.inputs import (
    categories,
    match_levels,
    plain_spelling,
    refuse_merged_codes,
    restored,
)
from insurance_monitor.tabular.values import decimal_mark

MISSING, OTHER = "(missing)", "(other)"
FLAGS = {"true": NumberRange(1, 1), "false": NumberRange(0, 0)}


class RatingFactor:
    """A feature's levels in a table. ``rows`` has the first row that names each."""

    def __init__(
        self, table: str, feature: str, rows: dict[str, int], decimal: str, null_label: str | None
    ) -> None:
        self.table, self.feature, self.rows, self.decimal = table, feature, rows, decimal
        self.bands = read_bands(rows, decimal)
        self.ranges = {level: band for level, band in self.bands.items() if band.low < band.high}
        for_missing = [level for word in (MISSING, "missing") for level in rows if level.lower() == word]
        self.missing = null_label if null_label in rows else next(iter(for_missing), None)

    def where(self, *levels: str) -> str:
        rows = " and ".join(str(self.rows[level]) for level in levels)
        return f"{self.table}, {'rows' if len(levels) > 1 else 'row'} {rows}"


class Placement:
    """A column cut into classes of values that no level tells apart. The last class is the missing values.

    ``codes`` has each policy's class, and ``classes`` has those of each level.
    """

    def __init__(self, factor: RatingFactor, column: pl.Series, policies: pl.DataFrame | None) -> None:
        self.factor, self._column = factor, restored(column, policies, factor.rows)
        self.classes: dict[str, list[int]] = {level: [] for level in factor.rows}
        self._matched: dict[str, str] = {}
        self._spans: dict[int, NumberRange] = {}
        self.size = 1 + (self._place_numbers() if column.dtype.is_numeric() else self._place_text())
        if factor.missing is not None:
            self.classes[factor.missing].append(self.size - 1)
        present = np.flatnonzero(np.bincount(self.codes, minlength=self.size)).tolist()
        listed = set().union(*self.classes.values())
        self._present, self._unlisted = set(present), [n for n in present if n not in listed]
        if factor.ranges:
            self._refuse_cracks()

    def value(self, code: int) -> str:
        """One of the book's values in a class."""
        if code == self.size - 1:
            return MISSING
        if not self._column.dtype.is_numeric():
            return self._values[code]
        return self._column.filter(self.codes == code).head(1).cast(pl.String)[0].removesuffix(".0")

    def unlisted_values(self) -> list[str]:
        return [self.value(code) for code in self._unlisted]

    def refuse_misspelled(self, *, others_are_priced: bool) -> None:
        """A level that no policy has is in doubt while some of the book's values have no level."""
        factor = self.factor
        refuse_merged_codes(factor.table, factor.feature, self._matched)
        unused = [
            level
            for level, classes in self.classes.items()
            if self._present.isdisjoint(classes) and level != factor.missing
            if not (level in factor.bands and self._spans)
        ]
        if not (unused and self._unlisted):
            return
        values = self.unlisted_values()
        bare = set(map(_bare, values))
        if doubtful := [level for level in unused if _bare(level) in bare] or (
            [] if others_are_priced else unused
        ):
            level = doubtful[0]
            fix = (
                "Write a band as <25, 25-39 or 40+."
                if factor.ranges and self._spans
                else suggest(level, values)
            )
            raise InputError(
                f"{factor.where(level)}: no policy has the level {level!r} of '{factor.feature}', while some "
                f"of the book's values have no row. {fix} If the level is right, give those values their rows, "
                f"or add one for {OTHER}."
            )

    def _place_numbers(self) -> int:
        bands = {level: FLAGS[level.lower()] for level in self.classes if level.lower() in FLAGS}
        bands |= self.factor.bands
        above = (nextafter(band.high, inf) for band in bands.values() if band.high < inf)
        starts = sorted({-inf, *(band.low for band in bands.values()), *above})
        ends = [*(nextafter(start, -inf) for start in starts[1:]), inf]
        self._spans = dict(enumerate(map(NumberRange, starts, ends)))
        for level, band in bands.items():
            self.classes[level] = list(range(bisect_left(starts, band.low), bisect_right(starts, band.high)))
        values = self._column.cast(pl.Float32).to_numpy()
        self.codes = np.where(np.isnan(values), len(starts), np.searchsorted(starts, values, "right") - 1)
        return len(starts)

    def _place_text(self) -> int:
        factor = self.factor
        values, self.codes = categories(self._column)
        self._values = values
        decimal = decimal_mark([pl.Series(values, dtype=pl.String)]) if factor.bands else None
        bands = read_bands(values, decimal or factor.decimal) if factor.bands else {}
        # Each side has its own marks, so that 1,000 can be a thousand in one and 1.000 in the other.
        spelled = {
            level: _spelled(level, factor.bands) for level in factor.rows if level not in factor.ranges
        }
        self._matched = match_levels(
            factor.table, factor.feature, {value: _spelled(value, bands) for value in values}, spelled
        )
        for code, value in enumerate(values):
            if value in self._matched:
                self.classes[self._matched[value]].append(code)
            if value in bands:
                self._spans[code] = band = bands[value]
                for level, wider in factor.ranges.items():
                    if value == level or wider.holds(band):
                        self.classes[level].append(code)
                    elif wider.meets(band) and value not in factor.rows and wider not in bands.values():
                        raise InputError(
                            f"{factor.where(level)}: the band {level!r} takes only part of the book's {value!r}. "
                            f"Band '{factor.feature}' as the book does, or give the book its numbers."
                        )
        return len(values)

    def _refuse_cracks(self) -> None:
        for first, second, gap in cracks(self.factor.bands):
            for code in self._unlisted:
                if code in self._spans and gap.holds(self._spans[code]):
                    raise InputError(
                        f"{self.factor.where(first, second)}: the book has a '{self.factor.feature}' of "
                        f"{self.value(code)}, which falls between {first!r} and {second!r}. Make the bands meet, "
                        "as '25 to <40' and '40+' do."
                    )


def _spelled(text: str, bands: dict[str, NumberRange]) -> str:
    """Bare digits may be a code that is too long for a float."""
    band = None if text.isdigit() else bands.get(text)
    return plain_spelling(repr(band.low) if band and band.low == band.high else text)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()
