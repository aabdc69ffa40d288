"""One way to write each kind of number. A figure that is absent is a dash."""

import re
from collections.abc import Callable, Iterable
from datetime import date
from functools import wraps
from typing import Any

Format = Callable[[Any], str]
ABSENT = "–"


def _or_dash(write: Format) -> Format:
    @wraps(write)
    def formatted(value: Any) -> str:
        return write(value).replace("-", "−") if isinstance(value, int | float) else ABSENT

    return formatted


whole = _or_dash(lambda value: f"{value:z,.0f}")
decimal = _or_dash(lambda value: f"{value:z,.2f}")
factor = _or_dash(lambda value: f"{value:z,.3f}")
precise = _or_dash(lambda value: f"{value:z,.4f}" if abs(value) < 10 else f"{value:z,.1f}")
percent = _or_dash(lambda value: f"{value:z.1%}")
change = _or_dash(lambda value: signed(value, ".1%"))
whole_percent = _or_dash(lambda value: f"{value:z.0%}")
# For columns that hold claims a year in one table and money in the next.
figure = _or_dash(
    lambda value: (
        f"{value:z,.0f}" if abs(value) >= 100 else f"{value:z,.2f}" if abs(value) >= 1 else f"{value:z.3f}"
    )
)


def text(value: Any) -> str:
    return ABSENT if value is None else str(value)


def money(currency: str, *, short: bool = False) -> Format:
    """``short`` rounds to three figures, for headlines and axes."""
    sign = f"{currency} " if currency[-1:].isalpha() else currency

    def write(value: float) -> str:
        size = abs(value)
        for unit, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
            if short and size >= 0.9995 * unit:
                return f"{'-' * (value < 0)}{sign}{size / unit:.3g}{suffix}"
        return f"{'-' * (value <= -0.5)}{sign}{size:,.0f}"

    return _or_dash(write)


def long_date(day: date | str) -> str:
    parsed = date.fromisoformat(str(day)[:10])
    return f"{parsed.day} {parsed:%B %Y}"


def month(day: date | str) -> str:
    return f"{date.fromisoformat(str(day)[:10]):%b %Y}"


def sentence(words: str) -> str:
    return words and f"{words[:1].upper()}{words[1:].rstrip('.')}."


def anchor(title: str) -> str:
    """What a link within a page calls the table or section of that title."""
    return re.sub(r"\W+", "-", title.lower()).strip("-")


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


class Factor(float):
    """A ratio that stands in a column of amounts."""


def cell(value: Any) -> str:
    return factor(value) if isinstance(value, Factor) else whole(value)


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def signed(value: float, form: str = ".0%") -> str:
    """With a true minus sign, and no sign on what rounds to nothing."""
    size = format(abs(value), form)
    return size if not size.strip("0.%") else f"{'+' if value > 0 else '−'}{size}"
