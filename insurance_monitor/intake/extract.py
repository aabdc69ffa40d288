"""A user's table, read a column at a time under the standard names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Literal

import polars as pl

from insurance_monitor.config.section import suggest
from insurance_monitor.config.tables import ClaimSource, PolicySource
from insurance_monitor.errors import InputError
from insurance_monitor.features import UNSPELLED, WRITTEN, Kind
from insurance_monitor.tabular import values
from insurance_monitor.tabular.files import EXCEL, ROW, RawTable, explained

FEATURE = "feature:"
MAX_LEVELS, DECIMAL_ROWS = 50_000, 5_000  # size caps
KEY_JOINER = "\x1f"
# A column that merely has one of these names may mean something else.
ONLY_WHEN_MAPPED = ("claim_count", "priced_at", "recorded_at", "recovered")


class Extract:
    """One or more tables of the same layout. ``narrow`` drops rows from every later read.

    ``more`` names further columns to read: features and predictions.
    """

    def __init__(
        self,
        section: str,
        tables: Sequence[RawTable],
        source: PolicySource | ClaimSource,
        more: Mapping[str, str] | None = None,
    ) -> None:
        self.section, self.tables, self.source = section, tables, source
        self.name = tables[0].name + (f" and {len(tables) - 1} more" if len(tables) > 1 else "")
        self.notes: list[str] = []
        self._kept: pl.Series | None = None
        self.headers = self._locate(more or {})

    def _locate(self, more: Mapping[str, str]) -> dict[str, list[str]]:
        headers = {name: [header] for name, header in more.items()}
        for name, mapped in self.source.columns:
            if mapped:
                headers[name] = [mapped] if isinstance(mapped, str) else mapped
            elif name == "premium":  # optional, so files that only now and then have it are read without
                headers |= {name: [name]} if all(table.find(name) for table in self.tables) else {}
            elif name not in ONLY_WHEN_MAPPED and any(table.find(name) for table in self.tables):
                headers[name] = [name]
        headers |= {f"filter:{header}": [header] for header in self.source.filter}
        absent = {
            header: f"{table.name} has no column '{header}'. {suggest(header, table.headers)}"
            for table in self.tables
            for names in headers.values()
            for header in names
            if not table.find(header)
        }
        if absent:
            raise InputError("\n".join(absent.values()))
        return headers

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    def require(self, *alternatives: Sequence[str]) -> None:
        """Fails unless, for each group of alternatives, one is present."""
        absent = [
            f"{self.name} has no {' or '.join(names)} column. Name it under [{self.section}.columns], as in "
            f'{names[0]} = "YourHeader". {suggest(names[0], self.tables[0].headers)}'
            for names in alternatives
            if not any(name in self for name in names)
        ]
        if absent:
            raise InputError("\n".join(absent))

    def narrow(self, keep: pl.Series) -> int:
        """Keeps the rows where ``keep`` is true, and says how many went."""
        dropped = len(keep) - int(keep.sum())
        if dropped:
            self._kept = (
                keep if self._kept is None else self._kept.clone().scatter(self._kept.arg_true(), keep)
            )
        return dropped

    def narrow_like(self, other: "Extract") -> None:
        """Keeps the rows that another reading of the same tables has kept."""
        self._kept = other._kept

    def passes_filter(self, header: str) -> pl.Series:
        wanted = values.parse_keys(pl.Series(self.source.filter[header], dtype=pl.String)).str.to_lowercase()
        return self.key(f"filter:{header}").str.to_lowercase().is_in(wanted.implode()).fill_null(False)

    def apply_filter(self) -> int:
        dropped = 0
        for header, kept in self.source.filter.items():
            keep = self.passes_filter(header)
            if len(keep) and not keep.any():
                found = self.key(f"filter:{header}").str.to_lowercase()
                choices = found.drop_nulls().unique().sort().head(20).to_list()
                raise InputError(
                    f"{self.name}: the filter on '{header}' keeps no row. {suggest(''.join(kept[:1]), choices)}"
                )
            dropped += self.narrow(keep)
        return dropped

    def raw(self, name: str, part: int = 0) -> pl.Series:
        header = self.headers[name][part]
        return self._collect(
            [pl.selectors.by_name(table.find(header) or header) for table in self.tables], header
        )

    def origins(self, index: pl.Series) -> pl.DataFrame:
        """The file and row number of some rows."""
        if index.is_empty():
            return pl.DataFrame(schema={"file": pl.String, "row": pl.UInt32})
        files = self._collect(
            [pl.repeat(n, pl.len(), dtype=pl.UInt32) for n in range(len(self.tables))], "file"
        )
        rows = self._collect([pl.col(ROW)] * len(self.tables), "row")
        names = pl.Series([table.name for table in self.tables])
        return pl.DataFrame({"file": names.gather(files.gather(index)), "row": rows.gather(index)})

    def _collect(self, selections: Sequence[pl.Expr], name: str) -> pl.Series:
        with explained(self.name):
            parts = [
                table.rows.select(column.alias(name)).collect().to_series()
                for table, column in zip(self.tables, selections, strict=True)
            ]
            if any(part.dtype.is_nested() or part.dtype == pl.Binary for part in parts):
                raise InputError(
                    f"{self.name}: column '{name}' holds lists or bytes. Export it as text or numbers."
                )
            if len({part.dtype for part in parts}) > 1:
                parts = [part.cast(pl.String) for part in parts]
            column = pl.concat(parts)
        return column if self._kept is None else column.filter(self._kept)

    def key(self, name: str, rows: int | None = None) -> pl.Series:
        parts = [values.parse_keys(self.raw(name, part)[:rows]) for part in range(len(self.headers[name]))]
        joined = (
            parts[0] if len(parts) == 1 else pl.select(pl.concat_str(parts, separator=KEY_JOINER)).to_series()
        )
        return joined.alias(name)

    def dates(self, name: str, year_as: Literal["start", "end"] = "start") -> pl.Series:
        with self._named():
            return values.parse_dates(self.raw(name), self._day_first, year_as).alias(name)

    def numbers(self, name: str) -> pl.Series:
        with self._named():
            values.refuse_mixed_currencies([raw := self.raw(name)])
            return self._parse_numbers(raw).alias(name)

    def refuse_mixed_currencies(self, names: Iterable[str]) -> None:
        with self._named():
            values.refuse_mixed_currencies(self.raw(name) for name in names if name in self)

    def as_written(self, name: str, read_as: pl.DataType, part: int = 0) -> pl.Series:
        """A column with its own values and type. Text is parsed only where it was read as numbers or dates."""
        raw = self.raw(name, part)
        if raw.dtype == pl.String and read_as.is_temporal() and not values.holds_years(raw):
            return self.dates(name)
        if raw.dtype == pl.String and (read_as.is_numeric() or read_as.is_temporal()):
            if (flags := values.parse_flags(raw)).count():
                return flags
            whole, numbers = raw.str.strip_chars().cast(pl.Int64, strict=False), self._parse_numbers(raw)
            return whole if whole.count() == numbers.count() else numbers
        # A workbook has no integers, and pandas no decimals.
        if raw.dtype.is_float() and self.tables[0].name.lower().endswith(EXCEL) and (raw % 1 == 0).all():
            return raw.cast(pl.Int64, strict=False)
        return raw.cast(pl.Float64) if raw.dtype.is_decimal() else raw

    def unreadable(self, parsed: pl.Series) -> pl.Series:
        """Where a value was written but could not be read."""
        missing = parsed.is_null()
        return missing & ~values.is_blank(self.raw(parsed.name)) if missing.any() else missing

    def feature(self, name: str, kind: Kind) -> list[pl.Series]:
        """Float32, the precision CatBoost works in, or an Enum of sorted levels.

        A model's input also comes as it was written, if that differs.
        """
        raw, may_be_number = self.raw(FEATURE + name), kind in ("number", "either")
        with self._named():
            if raw.dtype.is_temporal():
                raise InputError(
                    f"the feature '{raw.name}' is a date. Give a number, such as an age, in its place."
                )
            if may_be_number and (raw.dtype.is_numeric() or raw.dtype == pl.Boolean):
                tidy = (raw if raw.dtype.is_integer() else values.parse_numbers(raw)).cast(pl.Float32)
            else:
                text = raw if raw.dtype == pl.Enum else raw.cast(pl.String)
                spellings = text.unique().drop_nulls().cast(pl.String)
                parsed = self._numbers_if_numeric(spellings, text, kind) if may_be_number else None
                if parsed is None:
                    parsed = _levels(spellings, as_keys=kind == "category" or raw.dtype.is_float())
                tidy = parsed.gather(text.cast(pl.Enum(spellings)).to_physical())
        written = None
        if kind == "category":
            written = raw.cast(pl.String)
            if raw.dtype.is_float():
                written = (UNSPELLED + written).zip_with(tidy.is_not_null(), written)
        elif kind == "number" and tidy.dtype.is_numeric() and tidy.has_nulls():
            number = (raw.str.strip_chars() if raw.dtype == pl.String else raw).cast(pl.Float32, strict=False)
            written = number.zip_with(number.is_infinite().fill_null(False), tidy)
        if written is None or written.equals(tidy.cast(written.dtype)):
            return [tidy.alias(FEATURE + name)]
        return [tidy.alias(FEATURE + name), written.alias(WRITTEN + name)]

    def _numbers_if_numeric(self, spellings: pl.Series, text: pl.Series, kind: Kind) -> pl.Series | None:
        """Text is numeric if every value is, or all but a few stray ones. "007" is a code, and so is "2A"."""
        blank = values.is_blank(spellings) | spellings.str.contains(r"(?i)^\s*[+-]?inf(?:inity)?\s*$")
        truth = values.parse_flags(spellings)
        if (truth.is_not_null() | blank).all():
            return truth.cast(pl.Float32)
        if kind == "either" and spellings.str.contains(r"^\s*0\d+\s*$").any():
            return None
        values.refuse_mixed_currencies([spellings])
        numbers = self._parse_numbers(spellings)
        if len(stray := spellings.filter(numbers.is_null() & ~blank)):
            if numbers.count() <= 12:  # a judgement, as is the share below: these are levels
                return None
            if (stray_rows := int(text.is_in(stray.implode()).sum())) > 0.01 * len(text):
                return None
            if kind == "either" and values.are_codes(spellings.filter(numbers.is_not_null()), stray):
                return None
            self.notes.append(f"{stray_rows:,} values of '{text.name}' are not numbers and count as missing.")
        return numbers.cast(pl.Float32)

    def _parse_numbers(self, raw: pl.Series) -> pl.Series:
        return values.parse_numbers(raw, self._decimal if raw.dtype == pl.String else None)

    @cached_property
    def _decimal(self) -> str | None:
        numeric = [
            names[0] for name, names in self.headers.items() if not name.endswith(("_id", "_date", "_at"))
        ]
        with explained(self.name):
            first_rows = [
                table.rows.select(pl.selectors.by_name({table.find(name) or name for name in numeric}))
                .head(DECIMAL_ROWS)
                .collect()
                for table in self.tables
            ]
        shown = values.decimal_mark(column for rows in first_rows for column in rows)
        return self.source.decimal or shown or self.tables[0].usual_decimal

    @cached_property
    def _day_first(self) -> bool | None:
        if self.source.day_first is not None:
            return self.source.day_first
        return values.shows_day_first(
            self.raw(name) for name in self.headers if name.endswith(("_date", "_at"))
        )

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {str(error).removeprefix(f'{self.name}: ')}") from None


def _levels(spellings: pl.Series, *, as_keys: bool) -> pl.Series:
    text = values.parse_keys(spellings) if as_keys else values.parse_text(spellings.str.normalize())
    levels = text.drop_nulls().unique().sort()
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"the feature '{spellings.name}' has {len(levels):,} levels and the limit is {MAX_LEVELS:,}. "
            "Group them, or take it out of `features` if it is an identifier."
        )
    return text.cast(pl.Enum(levels))
