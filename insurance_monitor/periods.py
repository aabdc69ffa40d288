"""Calendar arithmetic on accident months and years."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta

DAY = timedelta(1)


def month_end(day: date, months_later: int = 0) -> date:
    """The last day of the month that is ``months_later`` after ``day``'s."""
    year, month = divmod(day.year * 12 + day.month - 1 + months_later, 12)
    return date(year, month + 1, monthrange(year, month + 1)[1])


def month_ends(first: date, last: date) -> list[date]:
    """Every month end from ``first`` to ``last``, both included."""
    months = (last.year - first.year) * 12 + last.month - first.month
    return [end for step in range(months + 1) if (end := month_end(first, step)) <= last]


def prior_accident_year(as_of: date) -> int:
    """The latest accident year that is complete on ``as_of``."""
    return (as_of + timedelta(days=1)).year - 1


def months_until(day: date, first_year: int) -> float:
    """Months from the start of ``first_year`` to the end of ``day``."""
    return (day.year - first_year) * 12 + day.month - 1 + day.day / monthrange(day.year, day.month)[1]


def months_before(as_of: date, months: int) -> date:
    """The same day of an earlier month, keeping month ends at month ends."""
    end = month_end(as_of, -months)
    return end if as_of == month_end(as_of) else end.replace(day=min(as_of.day, end.day))


@dataclass(frozen=True)
class Window:
    """From the day ``first`` to the day before ``before``."""

    first: date
    before: date
