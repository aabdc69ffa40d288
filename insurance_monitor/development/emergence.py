"""How much of each accident month's claims should have emerged by now, under the actuary's selections."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from insurance_monitor.arrays import Floats, Ints, blocks, divide
from insurance_monitor.development.aggregation import Movements
from insurance_monitor.development.measure import Measure
from insurance_monitor.development.methods import Methods
from insurance_monitor.development.pattern import FULLY_DEVELOPED, Pattern
from insurance_monitor.development.projection import RESTATEMENT_ERROR
from insurance_monitor.experience import Experience
from insurance_monitor.periods import months_until

Quantity = Literal["frequency", "severity", "cost", "typical severity"]
# Typical severity moves with every claim's size, and large claims cannot drown it. Its power is near the log's.
# Derived: a revision is a third as noisy as a claim's size, so it counts more, as far as a settled claim can bear.
TYPICAL_POWER, REVISION_WEIGHT, LARGEST_REVISION = 1 / 4, 2.5, 3.0


@dataclass(frozen=True)
class Emergence:
    """Each month's ``shares`` of ultimate, and their standard ``errors`` relative to them.

    For severity, the share is that of the claims which have been reported.

    Attributes:
        correction: The log of what changes in handling have multiplied the share by.
    """

    shares: Floats
    errors: Floats
    correction: Floats

    @property
    def restatement_errors(self) -> Floats:
        return RESTATEMENT_ERROR * self.correction

    def given(self, reported: "Emergence") -> "Emergence":
        """The noise in reporting is part of the noise in amounts, so its variance comes off."""
        errors = np.sqrt(np.maximum(self.errors**2 - reported.errors**2, 0))
        return Emergence(divide(self.shares, reported.shares), errors, self.correction - reported.correction)


@dataclass(frozen=True)
class MonthlyDevelopment:
    """``step`` is the months between valuations. Amounts are held within ± ``cap``.

    Attributes:
        effective: The share of each month's claims that its amounts so far are as good as.
    """

    step: int
    cap: float
    emergence: dict[Quantity, Emergence]
    effective: Floats


def valued(
    experience: Experience, quantity: Quantity, cap: float, incurred: Floats | None = None
) -> tuple[Floats, Floats]:
    """For each position: its value, and what the model expects of a claim that has been reported."""
    incurred = experience.positions["incurred"].fill_null(0.0).to_numpy() if incurred is None else incurred
    capped = incurred.clip(-cap, cap)
    if quantity == "cost" or (severity := experience.predicted("severity")) is None:
        return capped, np.zeros(len(capped))
    claim, predicted = (
        experience.positions["claim"].to_numpy(),
        severity[experience.claims["cover"].to_numpy()],
    )
    if quantity == "severity":
        return capped, predicted[claim]
    return _typical(claim, capped, predicted), np.ones(len(capped))


def _typical(claim: Ints, amount: Floats, predicted: Floats) -> Floats:
    """(first estimate / predicted × revision ^ weight) ^ power. Handlers start from standard reserves, so part of a
    change in severity shows only as claims are revised and settled. A claim that falls to nil is not revised.
    """
    valued, starts = np.flatnonzero(amount > 0)[::-1], np.full(len(predicted), len(claim))
    starts[claim[valued]] = valued  # the last write wins
    firsts, typical = amount.take(starts, mode="clip") if len(amount) else amount, np.empty(len(claim))
    for at in blocks(len(claim)):
        own, now = claim[at].astype(np.intp), amount[at]
        first = firsts[own] * (at.start + np.arange(len(own)) >= starts[own])
        revision = np.where(now > 0, divide(now, first), 1).clip(1 / LARGEST_REVISION, LARGEST_REVISION)
        typical[at] = (divide(first, predicted[own]) * revision**REVISION_WEIGHT) ** TYPICAL_POWER
    return typical


def develop_months(counts: Measure, reporting: Pattern, methods: Methods | None) -> MonthlyDevelopment:
    """The book's own finest pattern gives the shape, and the selected one the level at each age that it has."""
    finest, valuations = counts.settings.model_copy(update={"grain": None}), counts.movements.valuations
    size, now = len(valuations), months_until(valuations[-1], valuations[0].year)
    ages = now - np.arange(size) - 0.5

    def emerged(pattern: Pattern, movements: Movements) -> Emergence:
        shares, errors = pattern.by_month(size, now, now - movements.stale)
        effect = movements.effect * np.ones(size)
        return Emergence(shares * effect, errors, np.log(effect))

    fine = (
        reporting if reporting is FULLY_DEVELOPED else Measure(counts.movements, finest).pattern or reporting
    )
    claims = emerged(fine, counts.movements)
    frequency = replace(claims, shares=claims.shares * _ratio(reporting, fine, ages))
    emergence: dict[Quantity, Emergence] = {"frequency": frequency}
    if not (methods and methods.pattern and methods.default and methods.selected):
        return MonthlyDevelopment(counts.movements.step, 0.0, emergence, frequency.shares)

    restatement, selected, cap, capped = methods.restatement, methods.pattern, methods.cap, methods.capped
    experience = restatement.book.experience
    own = selected if selected is FULLY_DEVELOPED else replace(capped, settings=finest).pattern

    def developed(movements: Movements, *, settles: bool = True) -> Emergence | None:
        pattern = own and (
            own
            if own is FULLY_DEVELOPED
            else Measure(movements, finest, closed=capped.closed if settles else None).pattern
        )
        return emerged(pattern, movements) if pattern else None

    cost, ratio = emerged(own, capped.movements) if own else claims, _ratio(selected, own or fine, ages)
    # With no history of amounts, how they move within a year is unknown.
    errors = np.abs(1 - ratio) * (not own)
    if finest.pattern:
        errors = np.maximum(errors, selected.by_month(size, now, now)[1])
        cost = replace(cost, shares=cost.shares / np.exp(cost.correction))
    overruled = divide(methods.default.own, methods.selected.own, 1.0).repeat(12)[:size]
    emergence["cost"] = replace(
        cost, shares=cost.shares * ratio * overruled, errors=np.hypot(cost.errors, errors)
    )
    if experience.predicted("severity") is not None:
        predicted = developed(restatement.of_claims(valued(experience, "severity", cap)[1]), settles=False)
        emergence["severity"] = emergence["cost"].given(predicted or claims)
        roots = developed(
            restatement.of_incurred(lambda each: valued(experience, "typical severity", cap, each)[0])
        )
        if roots and (
            each := developed(restatement.of_claims(np.ones(experience.positions.height)), settles=False)
        ):
            emergence["typical severity"] = roots.given(each)
    effective = frequency.shares
    if not methods.has_reserves:  # an amount comes in one lump or not at all, which adds a binomial variance
        paid, spread = emergence["cost"].shares.clip(0), max(methods.dispersion - 1, 0.01)
        effective = paid * spread / (spread + (1 - divide(paid, frequency.shares)).clip(0))
    step = int(np.lcm(counts.movements.step, capped.movements.step))
    return MonthlyDevelopment(step, cap, emergence, np.minimum(effective, frequency.shares))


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
