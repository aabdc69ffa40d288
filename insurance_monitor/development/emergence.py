"""How much of each accident month's claims should have emerged by now, under the actuary's selections."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development.aggregation import Aggregator, Movements
from insurance_monitor.development.large_losses import large_loss_cap
from insurance_monitor.development.measure import Measure
from insurance_monitor.development.pattern import FULLY_DEVELOPED, Pattern
from insurance_monitor.experience import Experience

# Typical severity is √(amount / predicted): it moves with every claim's size, and large claims cannot drown it.
Quantity = Literal["frequency", "severity", "cost", "typical severity"]


@dataclass(frozen=True)
class Emergence:
    """Each month's ``shares`` of ultimate, and their standard ``errors`` relative to them.

    For severity, the share is that of the claims which have been reported.
    """

    shares: Floats
    errors: Floats

    def given(self, reported: "Emergence") -> "Emergence":
        """The noise in reporting is part of the noise in amounts, so its variance comes off."""
        errors = np.sqrt(np.maximum(self.errors**2 - reported.errors**2, 0))
        return Emergence(divide(self.shares, reported.shares), errors)


@dataclass(frozen=True)
class MonthlyDevelopment:
    """``step`` is the months between valuations. Amounts are held within ± ``cap``."""

    step: int
    cap: float
    emergence: dict[Quantity, Emergence]


def valued(experience: Experience, quantity: Quantity, cap: float) -> tuple[Floats, Floats]:
    """For each position: its value, and what the model expects of a claim that has been reported."""
    capped = experience.positions["incurred"].fill_null(0.0).clip(-cap, cap).to_numpy()
    if quantity == "cost" or (severity := experience.predicted("severity")) is None:
        return capped, np.zeros(len(capped))
    predicted = severity[experience.claims["cover"].to_numpy()][experience.positions["claim"].to_numpy()]
    if quantity == "severity":
        return capped, predicted
    return np.sqrt(divide(np.maximum(capped, 0), predicted)), np.ones(len(capped))


def develop_months(
    book: Aggregator,
    settings: DevelopmentSettings,
    counts: Measure,
    reporting: Pattern,
    amounts: tuple[Measure, Pattern] | None,
) -> MonthlyDevelopment:
    """The book's own finest pattern gives the shape, and the selected one the level at each age that it has."""
    experience, calendar = book.experience, book.calendar
    finest = settings.model_copy(update={"grain": None})

    def own(movements: Movements, tail: float | Literal["curve"] = "curve") -> Pattern | None:
        return (
            FULLY_DEVELOPED
            if experience.final and reporting is FULLY_DEVELOPED
            else Measure(movements, finest, tail).pattern
        )

    def emerged(pattern: Pattern) -> Emergence:
        return Emergence(*pattern.by_month(calendar.size, calendar.now, calendar.now))

    ages = calendar.now - np.arange(calendar.size) - 0.5
    claims = reporting if reporting is FULLY_DEVELOPED else own(counts.movements) or reporting
    emergence: dict[Quantity, Emergence] = {}
    emergence["frequency"] = replace(
        emerged(claims), shares=emerged(claims).shares * _ratio(reporting, claims, ages)
    )
    if amounts is None:
        return MonthlyDevelopment(counts.movements.step, 0.0, emergence)

    (incurred, selected), cap = (
        amounts,
        settings.large_loss_cap or large_loss_cap(experience.latest["incurred"].to_numpy()),
    )
    whole = own(incurred.movements, settings.tail)
    ratio, selection_errors = _ratio(selected, whole or claims, ages), emerged(selected).errors
    capped = emerged(
        (whole and own(book.amounts(valued(experience, "cost", cap)[0]), settings.tail)) or claims
    )
    # With no history of amounts, how they move within a year is unknown.
    errors = np.maximum(
        selection_errors * (whole is not selected and bool(settings.pattern)), np.abs(1 - ratio) * (not whole)
    )
    emergence["cost"] = Emergence(capped.shares * ratio, np.hypot(capped.errors, errors))
    if experience.predicted("severity") is not None:
        predicted = whole and own(book.amounts(valued(experience, "severity", cap)[1]))
        emergence["severity"] = emergence["cost"].given(emerged(predicted or claims))
        roots, each = (
            whole and own(book.amounts(values)) for values in valued(experience, "typical severity", cap)
        )
        if roots and each:
            emergence["typical severity"] = emerged(roots).given(emerged(each))
    return MonthlyDevelopment(int(np.lcm(counts.movements.step, incurred.movements.step)), cap, emergence)


def _ratio(selected: Pattern, fine: Pattern, ages: Floats) -> Floats:
    """A coarser pattern's shares over those that a finer one gives the same periods, interpolated by age."""
    anchors = selected.ages[selected.ages >= selected.step / 2]
    if not len(anchors) or (selected.step == fine.step and np.array_equal(selected.shares, fine.shares)):
        return np.ones(len(ages))
    anchors = np.arange(anchors[0], max(anchors[-1], ages[0]) + selected.step, selected.step)
    within = (
        np.arange(fine.step / 2, max(selected.step, fine.step), fine.step) - max(selected.step, fine.step) / 2
    )
    return np.interp(
        ages, anchors, divide(selected.at(anchors), fine.at(anchors[:, None] + within).mean(axis=1), 1.0)
    )
