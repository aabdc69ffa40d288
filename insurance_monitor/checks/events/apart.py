"""Sets a book's events apart from its ordinary experience."""

from collections.abc import Sequence
from typing import NamedTuple

from insurance_monitor.checks.events.costs import loads, measured
from insurance_monitor.checks.events.results import Events, Origin
from insurance_monitor.checks.events.spells import find_spells
from insurance_monitor.checks.events.spikes import find_spikes
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.events import EventSettings
from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.errors import ConfigError
from insurance_monitor.experience import Experience
from insurance_monitor.periods import DAY, Window

MOST_PASSES = 3  # a size cap: one spell can hide another


class _Found(NamedTuple):
    name: str | None
    origin: Origin
    days: Window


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
    found = [_Found(each.name, "declared", _within(book, each)) for each in declared]
    found = [each for each in found if each.days.first < each.days.before]
    found += [
        _Found(None, "spike", each)
        for each in find_spikes(Calendar(book.without(each.days for each in found)))
    ]
    for passes in range(1, MOST_PASSES + 1):
        ordinary = book.without(each.days for each in found)
        if ordinary.left_out and ordinary.earned(book.covers["start_date"][0], book.as_of).is_empty():
            raise ConfigError("[[events]] leave out every day of the book. Shorten them.")
        table = ActualExpected(ordinary, develop_book(ordinary, _without(selections, ordinary.left_out)))
        spells, weather = find_spells(table)
        if not spells or passes == MOST_PASSES:
            break
        found += [_Found(None, "spell", each) for each in spells]
    listed = [measured(book, table, *_joined(found, spell)) for spell in ordinary.left_out]
    years = ((book.as_of - book.covers["start_date"][0]).days + 1) / 365.25
    return Apart(Events(listed, loads(table, listed, years, load), years, weather), table)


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


def _joined(found: Sequence[_Found], spell: Window) -> tuple[str | None, Origin, Window]:
    """Events that touch are one."""
    inside = [each for each in found if spell.first <= each.days.first < spell.before]
    name = ", ".join(each.name for each in inside if each.name) or None
    return (
        name,
        "declared" if name else "spell" if any(each.origin == "spell" for each in inside) else "spike",
        spell,
    )
