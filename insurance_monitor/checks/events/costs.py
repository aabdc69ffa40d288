"""What each event has cost above the usual, and the long-run load that they come to."""

from collections.abc import Sequence

import numpy as np

from insurance_monitor.arrays import Floats, day_number, divide
from insurance_monitor.checks.events.results import Event, Origin
from insurance_monitor.development import ActualExpected
from insurance_monitor.development.emergence import Quantity
from insurance_monitor.experience import Experience
from insurance_monitor.metrics import Estimate
from insurance_monitor.periods import DAY, Window

LEAST_DEVELOPED = 0.1  # a cap on how far an event's first reports are grossed up
UNSEEN_EVENT = 0.2  # a judgement, as a share of a year's claims
NEAR_MONTHS = 12  # a judgement: an event's usual claims are at the level of the months this near it


def measured(
    whole: Experience, table: ActualExpected, name: str | None, origin: Origin, spell: Window
) -> Event:
    """``table`` is without it. Its claims are taken to develop as others of their age do."""
    claims = whole.latest.filter(whole.claims["accident_date"].is_between(spell.first, spell.before, "left"))
    event = (
        name,
        origin,
        spell.first,
        spell.before - DAY,
        claims.height,
        *_excess(table, "frequency", spell, claims.height),
    )
    if "cost" not in table.measures:
        return Event(*event)
    cost = float(claims["incurred"].sum())
    return Event(*event, cost, *_excess(table, "cost", spell, cost))


def _excess(table: ActualExpected, quantity: Quantity, spell: Window, actual: float) -> tuple[float, float]:
    """What those days would usually show by now, and the excess over that at ultimate."""
    calendar, cells = table.calendar, table.cells(quantity)
    day = np.arange(day_number(spell.first), day_number(spell.before))
    month = calendar.month_of(day)
    near = slice(max(month[0] - NEAR_MONTHS, 0), month[-1] + NEAR_MONTHS + 1)
    level = divide(cells.actual[0, near].sum(), cells.expected[0, near].sum(), 1.0)
    usual = (
        level
        * calendar.earned_by_day(table.rate(quantity))[day - calendar.edges[0]]
        * table.season(quantity)[month]
    )
    to_date = float(usual @ table.emergence[quantity].shares[month])
    return to_date, (actual - to_date) / max(float(divide(to_date, usual.sum(), 1.0)), LEAST_DEVELOPED)


def loads(
    table: ActualExpected, events: Sequence[Event], years: float, given: float | None
) -> dict[str, Estimate]:
    """load = Σ excess / ordinary claims, with the compound Poisson error √(Σ excess²). A lull earns no credit.

    A few events say little of how large they come, so the error allows for one more that has not been seen.
    """
    if given is not None:
        return dict.fromkeys(("frequency", "cost"), Estimate.normal(np.log1p(given), 0))
    if not (surges := [each for each in events if each.is_surge]):
        return {}

    def logs(quantity: Quantity, excess: list[float]) -> Floats:
        """The load, then each of its errors."""
        cells, exposed = table.cells(quantity), table.calendar.earned_by_day(table.rate(quantity)).sum()
        shares = divide(np.maximum(excess, 0) * cells.expected.sum(), cells.actual.sum() * exposed)
        return np.append(np.log1p(shares.sum()), np.append(shares, UNSEEN_EVENT / years) / (1 + shares.sum()))

    found = {"frequency": logs("frequency", [each.excess_claims for each in surges])}
    if "cost" in table.measures:
        found["cost"] = logs("cost", [each.excess_cost or 0 for each in surges])
        found["severity"] = found["cost"] - found["frequency"]
    return {name: Estimate.normal(each[0], float(np.linalg.norm(each[1:]))) for name, each in found.items()}
