"""Calendar arithmetic on accident months and years."""

from calendar import monthrange
from datetime import date, timedelta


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
