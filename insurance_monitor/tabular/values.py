"""Numbers, dates, keys and labels as people write them. What cannot be read becomes null."""

from collections.abc import Iterable
from datetime import date
from itertools import combinations
from typing import Literal

import polars as pl

from insurance_monitor.errors import InputError

NULL_WORDS = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "\\n", "-", "–", "—", ".", "?"]
OPEN_WORDS = [
    *("open", "o", "opened", "reopened", "reopen", "ro", "r"),
    *("active", "outstanding", "pending", "current"),
]
CLOSED_WORDS = [
    *("closed", "c", "close", "reclosed", "settled", "s", "finalised", "finalized", "final", "paid"),
    *("nil", "closednil", "cwp", "cnp", "declined", "denied", "rejected", "repudiated", "withdrawn"),
]
_CURRENCY = r"\p{Sc}|\b(?:USD|GBP|EUR|AUD|CAD|NZD|CHF|SEK|NOK|DKK|ZAR|JPY|INR|PLN|kr)\b|\b(?:US|AU?|CA?|NZ)\$"
# The currencies that each sign can stand for.
_SIGNS = {"£": "GBP", "€": "EUR", "¥": "JPY", "₹": "INR", "kr": "SEK NOK DKK", "$": "USD AUD CAD NZD"}
_SIGNS |= {"US$": "USD", "A$": "AUD", "AU$": "AUD", "C$": "CAD", "CA$": "CAD", "NZ$": "NZD"}
_TIME = r"[T\s]+(\d{1,2}:\d{2}(?::\d{2}(?:\.\d+)?)?)\s*(?i:([AP]M))?\s*(?:Z|UTC|[+-]\d{2}(?::?\d{2})?)?$"
_NUMERIC_DATE = r"^(\d{1,2})-(\d{1,2})-(?:\d{2}|\d{4})$"
_EXCEL_EPOCH = date(1899, 12, 30)  # derived: Excel's day 0, allowing for its false 29 February 1900


def parse_text(values: pl.Series) -> pl.Series:
    """Trimmed text, with the usual spellings of null as null. "None" stays: it is often a real level."""
    text = values.cast(pl.String).str.strip_chars()
    short = text.filter(text.str.len_bytes() <= 4).unique()
    spelled_null = short.filter(short.str.to_lowercase().is_in(NULL_WORDS))
    return text.set(text.is_in(spelled_null.implode()).fill_null(False), None) if len(spelled_null) else text


def is_blank(values: pl.Series) -> pl.Series:
    """Where a number or date was left out, as against written in a way that cannot be read."""
    if values.dtype == pl.String:
        return parse_text(values).str.to_lowercase().eq("none").fill_null(True)
    return values.fill_nan(None).is_null() if values.dtype.is_float() else values.is_null()


def parse_keys(values: pl.Series) -> pl.Series:
    """Text in which 123, 123.0 and "123" agree, and "0123" stays apart."""
    if values.dtype.is_temporal():
        return values.cast(pl.Date).cast(pl.String)
    text = parse_text(values)
    if values.dtype.is_integer() or not text.str.contains_any([".", "+"]).any():
        return text
    # R writes 100000 as 1e+05.
    scientific = text.str.extract(r"^(\d(?:\.\d{1,2})?e\+\d+)$").cast(pl.Float64).cast(pl.Int64, strict=False)
    return scientific.cast(pl.String).fill_null(text.str.replace(r"^(\d+)\.0+$", "$1"))


def parse_flags(values: pl.Series) -> pl.Series:
    words = values.str.strip_chars().str.to_lowercase()
    return words.replace_strict({"true": True, "false": False}, default=None, return_dtype=pl.Boolean)


def parse_status(values: pl.Series) -> pl.Series:
    """True for an open claim and False for a closed one."""
    meaning = dict.fromkeys(OPEN_WORDS, True) | dict.fromkeys(CLOSED_WORDS, False)
    text = values.cast(pl.String)
    spellings = text.unique().drop_nulls()
    words = (
        spellings.str.to_lowercase().str.replace_all(r"[^a-z]", "").str.replace(r"^(closed|settled).+", "$1")
    )
    known = words.replace_strict(meaning, default=None, return_dtype=pl.Boolean)
    return text.replace_strict(spellings, known, default=None, return_dtype=pl.Boolean)


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The decimal mark that most values show, or None if none does. "1,234" shows nothing."""
    votes = {".": 0, ",": 0}
    for column in columns:
        if column.dtype == pl.String:
            digits = _bare_digits(column)
            for mark, other in ((".", ","), (",", ".")):
                shown = (
                    rf"^\d*[{mark}](?:\d{{1,2}}|\d{{4,}})$|^(?:0|\d{{4,}})[{mark}]\d+$"
                    rf"|^\d+(?:[{other}]\d{{2,3}})+[{mark}]\d+$|^\d{{1,3}}(?:[{other}]\d{{3}}){{2,}}$"
                )
                votes[mark] += int(digits.str.contains(shown).sum())
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def parse_numbers(values: pl.Series, decimal: str | None = None) -> pl.Series:
    """Float64, from text with thousands separators, currency signs or bracketed negatives.

    ``decimal`` settles a column in which no value shows its own decimal mark.
    """
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return _finite(values.cast(pl.Float64))
    text = values.cast(pl.String)
    plain = text.cast(pl.Float64, strict=False)
    if decimal == "." and plain.null_count() == text.null_count():
        return _finite(plain)
    digits = _bare_digits(text)
    mark = decimal_mark([text]) or decimal
    if mark is None and len(unclear := text.filter(digits.str.contains(r"^\d+[.,]\d{3}$"))):
        raise InputError(
            f"column '{values.name}': '{unclear[0]}' could have a decimal mark or a thousands separator. "
            'Set `decimal` (or --decimal) to "." or ",".'
        )
    mark, thousands = (",", ".") if mark == "," else (".", ",")
    well_formed = rf"^(?:\d*|\d{{1,3}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}})(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?$"
    size = digits.str.replace_all(thousands, "", literal=True).str.replace(mark, ".", literal=True)
    sign = 1 - 2 * text.str.contains(r"^[^\d]*[-−(]|-\s*$").cast(pl.Int8)
    number = size.cast(pl.Float64, strict=False) * sign / (1 + 99 * text.str.contains(r"%\s*$").cast(pl.Int8))
    return _finite(number.set(~digits.str.contains(well_formed).fill_null(False), None))


def refuse_mixed_currencies(columns: Iterable[pl.Series]) -> None:
    """Amounts in two currencies cannot be added. Unmarked ones are taken to be in the marked one."""
    marks: dict[str, str] = {}
    for column in columns:
        if column.dtype == pl.String:
            marked = column.filter(column.str.contains(_CURRENCY))
            marked = marked.filter(_bare_digits(marked).str.contains(r"^[\d.,]+$"))
            found = marked.str.extract_all(_CURRENCY).explode().drop_nulls()
            marks = dict.fromkeys(found.unique(), column.name) | marks
    for first, second in combinations(sorted(marks), 2):
        if set(_SIGNS.get(first, first).split()).isdisjoint(_SIGNS.get(second, second).split()):
            where = " and ".join(dict.fromkeys(f"'{marks[mark]}'" for mark in (first, second)))
            raise InputError(
                f"some amounts in {where} are marked {first} and others {second}. Convert them to one currency, "
                "or keep a book for each with `filter`."
            )


def are_codes(numbers: pl.Series, others: pl.Series) -> bool:
    """Whether whole numbers stand beside codes such as 2A or XX, as against words such as "unknown".

    A code joins letters to digits, or is one or two capitals.
    """
    numbers, others = parse_keys(numbers), others.str.strip_chars()
    if not numbers.str.contains(r"^\d+$").all():
        return False
    short = (others.str.len_chars() <= 2) & others.str.contains(r"^\p{Lu}+$")
    return bool((short | others.str.contains(r"^(?:\d+\pL|\pL+-?\d)[\pL\d]*$")).any())


def _bare_digits(text: pl.Series) -> pl.Series:
    return text.str.replace_all(rf"{_CURRENCY}|[\s'’]", "").str.replace_all(r"^[-−+(]+|[-)%]+$", "")


def _finite(numbers: pl.Series) -> pl.Series:
    unusable = ~numbers.is_finite().fill_null(True)
    return numbers.set(unusable, None) if unusable.any() else numbers


def holds_years(values: pl.Series) -> bool:
    """Whether a date column gives only years."""
    if values.dtype.is_temporal():
        return False
    text = parse_keys(values.unique()).drop_nulls()
    return bool(text.str.contains(r"^\d{4}$").sum() > len(text) / 2)


def shows_day_first(columns: Iterable[pl.Series]) -> bool | None:
    """Whether dates such as 13/01/2024 or 01/13/2024 settle the order; None if none does."""
    spellings = [_date_part(column.unique()) for column in columns if column.dtype == pl.String]
    if not spellings:
        return None
    text = pl.concat(spellings)
    first, second = _day_and_month(text)
    day_first, month_first = (
        int(((a > 12) & (b <= 12)).sum()) for a, b in ((first, second), (second, first))
    )
    if min(day_first, month_first) > 0.05 * max(day_first, month_first):  # a judgement: fewer are slips
        raise InputError(
            "some dates are day-first (13/01/2024) and others month-first (01/13/2024). "
            "Export them in one format, such as 2024-01-13."
        )
    return None if day_first == month_first else day_first > month_first


def parse_dates(
    values: pl.Series, day_first: bool | None = None, year_as: Literal["start", "end"] = "start"
) -> pl.Series:
    """Calendar dates. A timestamp keeps the date of its own zone; a bare year is its start or end."""
    if values.dtype.is_temporal():
        return values if values.dtype == pl.Date else values.dt.date()
    values = values if values.dtype.is_numeric() else values.cast(pl.String)
    spellings = values.unique().drop_nulls()
    text = _date_part(parse_keys(spellings))
    if day_first is None:
        day_first = shows_day_first([text])
    first, second = _day_and_month(text)
    unclear = first != second
    if day_first is None and unclear.any():
        raise InputError(
            f"column '{values.name}': '{spellings.filter(unclear).min()!s}' could be day-first or month-first. "
            "Set `day_first` to true or false (or pass --day-first or --month-first)."
        )
    parsed = pl.DataFrame({"text": text}).select(_as_date(pl.col("text"), day_first, year_as)).to_series()
    return values.replace_strict(spellings, parsed, default=None, return_dtype=pl.Date)


def time_of_day(values: pl.Series) -> pl.Series | None:
    """The times in a column of timestamps, which order one day's movements."""
    if values.dtype == pl.Datetime:
        return values.dt.time()
    if values.dtype != pl.String or not values.str.contains(":", literal=True).any():
        return None
    clock = values.str.extract(_TIME, 1).str.replace(r"^(\d+:\d+)$", "$1:00")
    half = values.str.extract(_TIME, 2).str.to_uppercase()
    twelve_hour = (clock + half).str.to_time("%I:%M:%S%.f%p", strict=False)
    return twelve_hour.fill_null(clock.str.to_time("%H:%M:%S%.f", strict=False))


def _day_and_month(text: pl.Series) -> list[pl.Series]:
    """In the order written, which may be either."""
    return [text.str.extract(_NUMERIC_DATE, n).cast(pl.Int32) for n in (1, 2)]


def _date_part(text: pl.Series) -> pl.Series:
    bare = text.str.strip_chars().str.replace(_TIME, "").str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
    return bare.str.replace(r"^(\d{5})\.\d+$", "$1").str.replace_all(r"[\s/.,-]+", "-")


def _as_date(text: pl.Expr, day_first: bool | None, year_as: str) -> pl.Expr:
    order = "%d-%m" if day_first else "%m-%d"
    formats = {
        r"^\d{4}-\d{1,2}-\d{1,2}$": "%Y-%m-%d",
        r"^\d{8}$": "%Y%m%d",
        r"^\d{1,2}-\d{1,2}-\d{4}$": f"{order}-%Y",
        r"^\d{1,2}-\d{1,2}-\d{2}$": f"{order}-%y",
        r"^\d{1,2}-\pL+-\d{4}$": "%d-%B-%Y",
        r"^\d{1,2}-\pL+-\d{2}$": "%d-%B-%y",
        r"^\d{2}\pL{3}\d{4}$": "%d%b%Y",
        r"^\pL+-\d{1,2}-\d{4}$": "%B-%d-%Y",
    }
    written = [
        pl.when(text.str.contains(shape)).then(text).str.to_date(layout, strict=False)
        for shape, layout in formats.items()
    ]
    year = (text.str.extract(r"^(\d{4})$") + ("-01-01" if year_as == "start" else "-12-31")).str.to_date("%F")
    excel_serial = pl.lit(_EXCEL_EPOCH) + pl.duration(days=text.str.extract(r"^([2-6]\d{4})$").cast(pl.Int32))
    return pl.coalesce(*written, year, excel_serial)
