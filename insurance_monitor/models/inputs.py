"""A book's columns as a model file takes them, and what it may give back."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from decimal import Decimal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import InputError
from insurance_monitor.features import WRITTEN
from insurance_monitor.tabular.files import header_key


def feature_column(features: pl.DataFrame, name: str) -> pl.Series:
    """Headers match but for case and spaces, as in an extract. LightGBM writes a space as an underscore."""
    alike = (header for header in features.columns if header_key(header) == header_key(name))
    return features[name if name in features else next(alike, name)]


def numbers(model: str, tidy: pl.Series, policies: pl.DataFrame | None) -> pl.Series:
    """A column of numbers, also where another part of the model has it read as a category."""
    written = _written(tidy, policies)
    if written.dtype.is_numeric():
        return written
    text = tidy.cast(pl.String)
    number = {value: plain_spelling(value) for value in text.unique().drop_nulls()}
    parsed = text.replace(number).cast(pl.Float32, strict=False)
    if parsed.count() < text.count():
        raise InputError(
            f"{model} takes '{tidy.name}' as a number, but the column holds text. "
            "Write each value as a number, or leave it blank."
        )
    return parsed


def categories(tidy: pl.Series) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct values, and each row's place among them. A missing value comes after the last."""
    if not isinstance(tidy.dtype, pl.Enum):
        text = (tidy.fill_nan(None) if tidy.dtype.is_float() else tidy).cast(pl.String)
        tidy = text.cast(pl.Enum(text.unique().drop_nulls().sort()))
    values = tidy.dtype.categories.to_list()  # type: ignore[attr-defined]
    return values, tidy.to_physical().cast(pl.Int64).fill_null(len(values)).to_numpy()


def restored(tidy: pl.Series, policies: pl.DataFrame | None, levels: Collection[str]) -> pl.Series:
    """Tidying takes a word such as NA for missing, and a model may have it as a level."""
    written = _written(tidy, policies)
    if written.dtype != pl.String or not tidy.has_nulls():
        return tidy
    word = written.str.strip_chars()
    is_level = tidy.is_null() & word.is_in([level.strip() for level in levels]).fill_null(False)
    return word.zip_with(is_level, tidy.cast(pl.String)) if is_level.any() else tidy


def match_levels(
    model: str, feature: str, values: Mapping[str, str], levels: Mapping[str, str]
) -> dict[str, str]:
    """The level of each value that has one. Both come with plain spellings, and an exact match goes first."""
    spelled = defaultdict(list)
    for level, plain in levels.items():
        spelled[plain].append(level)
    matched = {}
    for value, plain in values.items():
        found = [value] if value in levels else spelled.get(plain, [])
        if len(found) > 1:
            raise InputError(
                f"'{feature}' holds {value!r}, which could be the level {found[0]!r} or {found[1]!r} of {model}. "
                "Give that column as text, spelled as the model has it."
            )
        if found:
            matched[value] = found[0]
    return matched


def refuse_merged_codes(model: str, feature: str, matched: dict[str, str]) -> None:
    """A book that holds both 01 and 1 may mean two things by them."""
    first: dict[str, str] = {}
    for value, level in sorted(matched.items()):
        other = first.setdefault(level, value)
        if other != value and re.fullmatch(r"0\d+", other):
            raise InputError(
                f"'{feature}' holds both {other!r} and {value!r}, and {model} has only {level!r}. Write them in "
                "one way if they are one level, or give the model both."
            )


def plain_spelling(text: str) -> str:
    """What is left of a level whichever program wrote it.

    >>> [plain_spelling(text) for text in ("01", "1.00", "1,0", "TRUE", "10", " A ")]
    ['1', '1', '1', '1', '10', 'A']
    """
    bare = unicodedata.normalize("NFC", text).strip()
    if re.fullmatch(r"-?\d+(?:[.,]\d+)?", bare):
        return f"{Decimal(bare.replace(',', '.')).normalize():f}"
    return {"true": "1", "false": "0"}.get(bare.lower(), bare)


def positive(model: str, predicted: NDArray[np.floating]) -> NDArray[np.float64]:
    if unusable := int((~(np.isfinite(predicted) & (predicted > 0))).sum()):
        raise InputError(
            f"{model} predicts zero or less for {unusable:,} policies. A price must be positive: "
            "train it with a Poisson or Tweedie loss."
        )
    return np.asarray(predicted, np.float64)


def _written(tidy: pl.Series, policies: pl.DataFrame | None) -> pl.Series:
    return tidy if policies is None else policies.get_column(WRITTEN + tidy.name, default=tidy)
