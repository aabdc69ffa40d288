"""The chain ladder with Mack's standard errors (Mack 1993; recursion and tail from Mack 1999)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from insurance_monitor.arrays import Flags, Floats, divide, or_none
from insurance_monitor.development.factors import Factors, fit_factors
from insurance_monitor.development.ranges import carried_errors, ultimate_range
from insurance_monitor.development.tail import TAIL_ERROR, fit_curve
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.errors import InputError

MATERIAL_TAIL = 0.01  # a judgement: a smaller tail is not worth a note


@dataclass(frozen=True)
class ChainLadder:
    """A developed triangle. Arrays have one entry an origin; ``notes`` name whatever could not be done."""

    triangle: Triangle
    factors: Factors
    tail: float
    ultimates: Floats
    standard_errors: Floats
    standard_error: float
    lower: Floats
    upper: Floats
    notes: tuple[str, ...]

    @property
    def reserve(self) -> float:
        return float(np.nansum(self.ultimates - self.triangle.latest))

    @property
    def left_out(self) -> list[tuple[str, float]]:
        """The origin and age of each link ratio that the factors do not use."""
        links = np.argwhere(self.triangle.links & ~self.factors.used)
        return [(self.triangle.origins[row], self.triangle.ages[step]) for row, step in links]

    def figures(self) -> dict[str, Any]:
        names = ("latest", "ultimate", "standard_error", "lower", "upper")
        columns = (self.triangle.latest, self.ultimates, self.standard_errors, self.lower, self.upper)
        return {
            "ages": list(self.triangle.ages),
            "factors": or_none(self.factors.values),
            "tail": self.tail,
            "reserve": self.reserve,
            "standard_error": or_none(self.standard_error),
            "origins": [
                {"origin": origin, **dict(zip(names, row, strict=True))}
                for origin, row in zip(self.triangle.origins, or_none(np.column_stack(columns)), strict=True)
            ],
            "left_out": self.left_out,
            "notes": list(self.notes),
        }


def chain_ladder(
    triangle: Triangle,
    *,
    window: int | None = None,
    excluded: Flags | None = None,
    tail: float | Literal["curve"] | None = None,
) -> ChainLadder:
    """Develop a triangle. ``excluded`` comes from :meth:`Triangle.select`. No tail is added unasked.

    >>> chain_ladder(Triangle.from_rows([[0, 200], [100, 200], [50]])).ultimates
    array([200., 200., 200.])
    """
    factors = fit_factors(triangle, window, excluded)
    fitted_tail = float(fit_curve(factors).prod())
    chosen = fitted_tail if tail == "curve" else 1.0 if tail is None else float(tail)
    if not 0 < chosen < np.inf:
        raise InputError(f"A tail factor of {tail} is not possible. Give a positive number, such as 1.05.")
    ultimates, errors, total_error = _project(triangle, factors, chosen)
    notes = _gaps(triangle, factors)
    if tail is None and abs(fitted_tail - 1) > MATERIAL_TAIL:
        notes.append(f"The oldest ages are still developing: a curve suggests a tail of {fitted_tail:.3f}.")
    developing = (triangle.latest_column < len(triangle.ages) - 1) | (chosen != 1)
    lower, upper = ultimate_range(ultimates, carried_errors(ultimates, errors, developing))
    if (empty := _still_empty(triangle)).any():
        notes.append(_fill_empty(triangle, factors, chosen, empty, ultimates, upper))
    return ChainLadder(triangle, factors, chosen, ultimates, errors, total_error, lower, upper, tuple(notes))


def _project(triangle: Triangle, factors: Factors, tail: float) -> tuple[Floats, Floats, float]:
    """Ultimates, their standard errors and that of their sum.

    Each step takes process variance P to f² P + σ² |C| and estimation variance Q to f² Q + Var(f) C².
    Origins share the factors, so the sum's Q is run on the sum of C.

    Between two ages the share developed is linear. With a part w of the step left, the factor is
    f / (f − w (f − 1)), which takes that part of σ² and, by the delta method, of Var(f).
    """
    ages, elapsed = np.array(triangle.ages), _first_age_elapsed(triangle)
    value = triangle.latest / elapsed
    process = _first_age_variation(triangle) * value**2 * (1 / elapsed - 1)
    estimation, shared = np.zeros(len(value)), 0.0
    parts_left = np.clip((ages[1:, None] - triangle.latest_age) / np.diff(ages)[:, None], 0, 1)
    steps = zip(
        np.append(factors.values, tail),
        np.append(factors.sigma2, 0.0),
        np.append(factors.variances, (TAIL_ERROR * (tail - 1)) ** 2),
        [*parts_left, np.ones(len(value))],
        strict=True,
    )
    for factor, sigma2, variance, left in steps:
        moving = (left > 0) & ~np.isnan(value)
        if moving.any():
            grown = left[moving] + (1 - left[moving]) * factor
            rest, slope = divide(factor, grown), divide(left[moving], grown**2) * value[moving]
            process[moving] = rest**2 * process[moving] + left[moving] * sigma2 * np.abs(value[moving])
            estimation[moving] = rest**2 * estimation[moving] + variance * slope**2
            shared = factor**2 * shared + variance * slope.sum() ** 2
            value[moving] *= rest
    errors = np.where(np.isnan(value), np.nan, np.sqrt(process + estimation))
    return value, errors, float(np.sqrt(process[~np.isnan(value)].sum() + shared))


def _first_age_elapsed(triangle: Triangle) -> Floats:
    """The part of the first age that each origin has reached. Its value is taken to grow in proportion."""
    age, first = triangle.latest_age, np.array(triangle.ages[0])
    return np.where((0 < age) & (age < first), divide(age, first), 1.0)


def _first_age_variation(triangle: Triangle) -> float:
    """The first column's squared coefficient of variation, from successive differences so as to ignore growth."""
    first = triangle.values[~np.isnan(triangle.values[:, 0]), 0]
    return float(divide((np.diff(first) ** 2).sum() / 2, (first[1:] ** 2).sum()))


def _gaps(triangle: Triangle, factors: Factors) -> list[str]:
    if not np.nan_to_num(triangle.values).any():
        return ["Every value is zero, so there is nothing to develop."]
    notes = []
    if triangle.interim:
        notes.append("The latest values fall between the ages shown, so their factors are interpolated.")
    if young := ", ".join(np.array(triangle.origins)[_first_age_elapsed(triangle) < 1]):
        notes.append(
            f"{young} is scaled up in proportion to age {triangle.ages[0]:g}, so its ultimate is for the whole "
            "period. It is too low if claims emerge faster as that age nears."
        )
    if len(triangle.ages) == 1:
        notes.append("There is one age only, so no development can be seen.")
    if (undefined := np.flatnonzero(factors.before == 0)).size:
        ages = ", ".join(f"{triangle.ages[step]:g}" for step in undefined)
        notes.append(f"There is no volume to develop from at age {ages}, so the factor is taken as 1.")
    if (factors.values <= 0).any():
        notes.append("A factor is zero or negative, so the ultimates that use it mean little.")
    if np.isnan(factors.sigma2).any():
        notes.append("No age has two link ratios, so standard errors cannot be estimated.")
    return notes


def _still_empty(triangle: Triangle) -> Flags:
    """Origins with nothing yet, at an age after which others have grown."""
    grew = (np.diff(triangle.values, axis=1) > 0).any(axis=0)
    last_growth = np.flatnonzero(grew).max(initial=-1)
    nothing = ~np.nan_to_num(triangle.values).any(axis=1) & (triangle.latest == 0)
    exposed = True if triangle.exposure is None else triangle.exposure > 0
    return nothing & exposed & (triangle.latest_column <= last_growth)


def _fill_empty(
    triangle: Triangle, factors: Factors, tail: float, empty: Flags, ultimates: Floats, upper: Floats
) -> str:
    """No factor moves a zero. Use the Cape Cod loss ratio, in place.

    Without exposure, origins are taken as equal in size. That estimates only a lone newest origin, and only
    if the triangle shows that one with business can be empty at its age. Otherwise it more often had none.
    """
    shares = divide(np.ones(1), np.cumprod(np.append(factors.values, tail)[::-1])[::-1])
    share = np.clip(np.interp(triangle.latest_age, triangle.ages, shares), 0, 1) * _first_age_elapsed(
        triangle
    )
    size = np.ones(len(share)) if triangle.exposure is None else np.nan_to_num(triangle.exposure)
    others = ~empty & (size > 0) & ~np.isnan(ultimates)
    to_come = (size * (1 - share))[empty]
    upper[empty] = to_come * (ultimates[others] / size[others]).max(initial=0)
    names = ", ".join(np.array(triangle.origins)[empty])
    too_young = _first_age_elapsed(triangle)[-1] < 1
    has_precedent = (triangle.values[others, triangle.latest_column[-1]] == 0).any()
    if triangle.exposure is None and (empty[:-1].any() or not (too_young or has_precedent)):
        return (
            f"Nothing is reported yet for {names}, so the chain ladder gives 0 and only the range allows "
            "for late claims. Add a column headed 'exposure' or 'premium' to estimate them."
        )
    ratio = divide(triangle.latest[others].sum(), (size * share)[others].sum())
    ultimates[empty] = to_come * max(float(ratio), 0)
    upper[empty] = np.maximum(upper, ultimates)[empty]
    if triangle.exposure is None:
        return (
            f"Nothing is reported yet for {names}, so its ultimate is what an average origin would still "
            "have to come. If its size differs, or is nil, add a column headed 'exposure' or 'premium'."
        )
    return f"Nothing is reported yet for {names}, so the ultimate comes from exposure (Cape Cod)."
