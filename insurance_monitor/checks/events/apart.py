"""Sets a book's events apart from its ordinary experience, and measures what they cost."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from insurance_monitor.arrays import day_number, days, divide
from insurance_monitor.checks.events.results import Event, Events, Origin
from insurance_monitor.checks.events.spells import find_spells
from insurance_monitor.checks.events.spikes import find_spikes
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.events import EventSettings
from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.emergence import Quantity
from insurance_monitor.errors import ConfigError
from insurance_monitor.experience import Experience
from insurance_monitor.metrics import Estimate
from insurance_monitor.periods import DAY, Window

MOST_PASSES = 3  # a size cap: one spell can hide another
LEAST_DEVELOPED = 0.1  # a cap on how far an event's first reports are grossed up
UNSEEN_EVENT = 0.2  # a judgement, as a share of a year's claims
NEAR_MONTHS = 12  # a judgement: an event's usual claims are at the level of the months this near it


class Apart(NamedTuple):
    """``table`` is of the ordinary experience."""

    events: Events
    table: ActualExpected


def set_apart(
    book: Experience,
    selections: DevelopmentSettings | None = None,
    declared: Sequence[EventSettings] = (),
    load: float | None = None,
) -> Apart:
    """Spikes are found from accident dates, and spells from developed counts. ``load`` overrules the measured one."""
    named: list[tuple[str | None, Origin, Window]] = [
        (each.name, "declared", _within(book, each)) for each in declared
    ]
    named = [each for each in named if each[2].first < each[2].before]
    ordinary = book.without(each[2] for each in named)
    named += [(None, "spike", each) for each in find_spikes(Calendar(ordinary))]
    for passes in range(1, MOST_PASSES + 1):
        ordinary = book.without(each[2] for each in named)
        if ordinary.left_out and ordinary.earned(book.covers["start_date"][0], book.as_of).is_empty():
            raise ConfigError("[[events]] leave out every day of the book. Shorten them.")
        table = ActualExpected(ordinary, develop_book(ordinary, _without(selections, ordinary.left_out)))
        spells, weather = find_spells(table)
        if not spells or passes == MOST_PASSES:
            break
        named += [(None, "spell", each) for each in spells]
    listed = [
        _measured(book, table, spell, [each for each in named if spell.first <= each[2].first < spell.before])
        for spell in ordinary.left_out
    ]
    years = (book.as_of - book.covers["start_date"][0]).days / 365.25
    return Apart(Events(listed, _loads(table, listed, years, load), years, weather), table)


def _within(book: Experience, event: EventSettings) -> Window:
    first, before = event.window.first, event.window.before
    if not book.dated and {(first.month, first.day), (before.month, before.day)} != {(1, 1)}:
        raise ConfigError(
            f"The event '{event.name}' is part of a year, and the claims give only their accident year. "
            "Map accident_date, or make the event whole years, from 1 January to 31 December."
        )
    return Window(max(first, book.covers["start_date"][0]), min(before, book.as_of + DAY))


def _without(selections: DevelopmentSettings | None, spells: Sequence[Window]) -> DevelopmentSettings | None:
    """The reserving team's ultimate for a year holds that year's events."""
    if not selections:
        return None
    touched = {year for each in spells for year in range(each.first.year, (each.before - DAY).year + 1)}
    return selections.model_copy(
        update={"ultimates": {y: u for y, u in selections.ultimates.items() if y not in touched}}
    )


def _measured(
    book: Experience, table: ActualExpected, spell: Window, named: Sequence[tuple[str | None, Origin, Window]]
) -> Event:
    """Events that touch are one. Their claims are taken to develop as others of their age do."""
    calendar, day = table.calendar, days(book.claims["accident_date"])
    inside = (day >= day_number(spell.first)) & (day < day_number(spell.before))
    spanned = np.arange(day_number(spell.first), day_number(spell.before))
    month = calendar.month_of(spanned)
    figures: list[Any] = []
    near = slice(max(month[0] - NEAR_MONTHS, 0), month[-1] + NEAR_MONTHS + 1)
    for quantity in _quantities(table):
        shares, cells = table.emergence[quantity].shares, table.cells(quantity)
        level = divide(cells.actual[0, near].sum(), cells.expected[0, near].sum(), 1.0)
        usual = (
            level
            * calendar.earned_by_day(table.rate(quantity))[spanned - calendar.edges[0]]
            * table.season(quantity)[month]
        )
        actual = inside.sum() if quantity == "frequency" else book.latest["incurred"].to_numpy()[inside].sum()
        to_date = usual @ shares[month]
        figures += [
            actual.item(),
            float(to_date),
            float((actual - to_date) / max(divide(to_date, usual.sum(), 1.0), LEAST_DEVELOPED)),
        ]
    name = ", ".join(each[0] for each in named if each[0]) or None
    origin: Origin = "declared" if name else "spell" if any(each[1] == "spell" for each in named) else "spike"
    return Event(name, origin, spell.first, spell.before - DAY, *figures)


def _quantities(table: ActualExpected) -> list[Quantity]:
    return ["frequency", "cost"] if "cost" in table.measures else ["frequency"]


def _loads(
    table: ActualExpected, events: Sequence[Event], years: float, given: float | None
) -> dict[str, Estimate]:
    """load = Σ excess / ordinary claims, with the compound Poisson error √(Σ excess²). A lull earns no credit.

    A few events say little of how large they come, so the error allows for one more that has not been seen.
    """
    if given is not None:
        return {"severity": Estimate.normal(0, 0)} | dict.fromkeys(
            ("frequency", "cost"), Estimate.normal(np.log1p(given), 0)
        )
    if not (
        surges := [
            each
            for each in events
            if each.excess_claims > 0 or (each.origin == "declared" and (each.excess_cost or 0) > 0)
        ]
    ):
        return {}
    shares = {}
    for quantity in _quantities(table):
        cells, excess = (
            table.cells(quantity),
            [each.excess_cost if quantity == "cost" else each.excess_claims for each in surges],
        )
        ordinary = (
            divide(cells.actual.sum(), cells.expected.sum())
            * table.calendar.earned_by_day(table.rate(quantity)).sum()
        )
        shares[quantity] = divide(np.maximum(np.array(excess, float), 0), ordinary)
    unseen = UNSEEN_EVENT / years
    logs = {
        str(name): (np.log1p(each.sum()), np.append(each, unseen) / (1 + each.sum()))
        for name, each in shares.items()
    }
    if "cost" in logs:
        logs["severity"] = logs["cost"][0] - logs["frequency"][0], logs["cost"][1] - logs["frequency"][1]
    return {
        name: Estimate.normal(value, float(np.linalg.norm(errors))) for name, (value, errors) in logs.items()
    }
