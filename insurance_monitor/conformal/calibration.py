"""A book's calibration: what the monthly run stores and a pricing service loads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import earlier_claims, outcomes_of, risks_of, supported_targets
from insurance_monitor.conformal.predictor import Predictor
from insurance_monitor.conformal.ranks import rows_needed
from insurance_monitor.conformal.samples import Side, Target
from insurance_monitor.conformal.widths import reference_rows, width_range
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience, Targets
from insurance_monitor.findings import Finding

FORMAT = 1
# A width whose 90% range reaches this far above it is worth a warning.
UNCERTAIN_WIDTH = 0.25
# Slopes fitted on this many claims need no help from earlier years.
STEADY = 20_000


class Quote(NamedTuple):
    lower: float
    point: float
    upper: float


@dataclass(frozen=True)
class Calibrated:
    """One target: its predictor, its window, and its mean width for a full year's cover."""

    predictor: Predictor
    years: tuple[int, ...]
    width: dict[str, float | None]


@dataclass(frozen=True)
class Calibration:
    """Intervals at any level for each target that the book supports."""

    level: float
    min_points: int
    years: tuple[int, ...]
    parts: dict[Target, Calibrated]
    empty: tuple[Target, ...]
    amount_error: float
    count_error: float
    provisional: bool

    @property
    def targets(self) -> tuple[Target, ...]:
        return tuple(self.parts)

    @property
    def features(self) -> list[str]:
        """The features that scoring needs: none, unless there is a segment or a spread model."""
        return sorted({name for part in self.parts.values() for name in part.predictor.features})

    def intervals(
        self,
        rows: pl.DataFrame,
        target: Target,
        level: float = 0.9,
        side: Side = "two-sided",
        features: pl.DataFrame | None = None,
    ) -> pl.DataFrame:
        """``lower``, ``point`` and ``upper`` for rows that hold ``exposure`` and the model's predictions.

        ``point`` is the model's own expected value for the row's exposure. It lies above ``upper`` where
        the chance of no claim alone reaches the level. ``upper`` is infinite where the sample is too small.
        """
        if target not in self.parts:
            raise InputError(
                f"There is no calibration for '{target}'. It has: {', '.join(self.parts) or 'none'}."
            )
        predictor = self.parts[target].predictor
        return predictor.intervals(risks_of(rows, target, predictor.uses_frequency, features), level, side)

    def quote(
        self,
        target: Target,
        level: float = 0.9,
        side: Side = "two-sided",
        *,
        exposure: float = 1.0,
        features: Mapping[str, Any] | None = None,
        **predictions: float,
    ) -> Quote:
        """One interval, from ``frequency``, ``severity`` or ``cost`` given by name."""
        row = pl.DataFrame({name: [value] for name, value in {"exposure": exposure, **predictions}.items()})
        known = pl.DataFrame({name: [value] for name, value in features.items()}) if features else None
        return Quote(*self.intervals(row, target, level, side, known).row(0))

    @property
    def findings(self) -> list[Finding]:
        nothing = [
            Finding(
                "coverage",
                f"calibration_{target}",
                "too_little_data",
                f"There is nothing to calibrate {target} on.",
            )
            for target in self.empty
        ]
        return nothing + [finding for target in self.parts for finding in self._findings(target)]

    def _findings(self, target: Target) -> Iterator[Finding]:
        part, figures = self.parts[target], self._figures(target)
        size, years = part.predictor.size, part.years
        width, low, high = (part.width[name] for name in ("width", "low", "high"))
        points = f"{size:,} {'claims' if target == 'severity' else 'policy periods'}"

        def finding(check: str, status: Any, message: str) -> Finding:
            return Finding("coverage", f"{check}_{target}", status, message, figures=figures)

        if len(years) > 1:
            yield finding(
                "window",
                "warn",
                f"One year is too thin for {target} intervals, so they rest on accident years {years[0]} to "
                f"{years[-1]}, trended: {points}.",
            )
        if part.predictor.set_aside:
            message = (
                f"{part.predictor.set_aside:,} rows had no usable {target} or prediction and were set aside."
            )
            yield finding("set_aside", "warn", message)
        if width is None:
            yield finding(
                "calibration",
                "too_little_data",
                f"With {points}, some {self.level * 100:g}% {target} intervals have no upper bound. That "
                f"level needs at least {rows_needed(self.level):,}, and enough claims among them.",
            )
        elif (
            size < self.min_points
            or high is None
            or (target == "severity" and high > width * (1 + UNCERTAIN_WIDTH))
        ):
            reach = "has no upper limit" if high is None else f"could be from {low:,.2f} to {high:,.2f}"
            message = f"The {target} intervals rest on {points}. Their mean width of {width:,.2f} {reach}."
            yield finding("width_uncertainty", "warn", message)

    def _figures(self, target: Target) -> dict[str, Any]:
        part = self.parts[target]
        return {
            "method": part.predictor.method,
            "years": list(part.years),
            "rows": part.predictor.size,
            "set_aside": part.predictor.set_aside,
            "highest_level": part.predictor.size / (part.predictor.size + 1),
            "width": part.width["width"],
            "width_low": part.width["low"],
            "width_high": part.width["high"],
        }

    def figures(self) -> dict[str, Any]:
        return {
            "accident_year": max(self.years, default=None),
            "years": list(self.years),
            "level": self.level,
            "provisional": self.provisional,
            "targets": {target: self._figures(target) for target in self.parts},
        }

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **_DOCUMENT.dump_python(self, mode="json")}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        return read_document(_DOCUMENT, document)


_DOCUMENT = TypeAdapter(Calibration)


def read_document(adapter: TypeAdapter, document: Mapping[str, Any]) -> Any:
    found = document.get("format") if isinstance(document, Mapping) else None
    if found != FORMAT:
        raise InputError(
            f"This calibration has format {found}, and this release reads format {FORMAT}. "
            "Check the file, or upgrade insurance-monitor."
        )
    try:
        return adapter.validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"This calibration is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}."
        ) from None


def calibrate_book(experience: Experience, targets: Targets, settings: IntervalSettings) -> Calibration:
    """Calibrate each target on the newest of the years in ``targets`` that give it enough points."""
    features = [] if settings.segment is None else [settings.segment]
    if settings.method == "locally_weighted":
        features = experience.features.columns
    year_of_unit = targets.units["accident_year"]
    years = tuple(year_of_unit.unique().sort())
    parts: dict[Target, Calibrated] = {}
    supported = supported_targets(experience, targets)
    for target in supported if years else []:
        by_claims = target == "severity"
        dated = year_of_unit.gather(targets.claims["unit"]) if by_claims else year_of_unit
        needed = settings.min_points * (targets.draws if by_claims else 1)
        since = next((year for year in reversed(years) if (dated >= year).sum() >= needed), years[0])
        outcomes = outcomes_of(experience, targets, target, features, since)
        usable = np.flatnonzero(outcomes.usable)
        if round(len(usable) * outcomes.share) < 1:
            continue
        # Settled years before the window steady the default's slopes, as training rows do in a notebook.
        steadied = settings.method == "distributional" and target != "count" and not targets.provisional
        earlier = (
            earlier_claims(experience, target, since) if steadied and len(outcomes.row) < STEADY else None
        )
        predictor = Predictor.calibrate(target, outcomes, settings, earlier)
        risks = outcomes.risks.take(usable[reference_rows(len(usable))])
        full_year = replace(risks, exposure=np.ones(len(risks)))
        width = width_range(predictor, full_year, settings.level, targets.count_error, targets.amount_error)
        parts[target] = Calibrated(predictor, tuple(year for year in years if year >= since), width)
    empty = tuple(target for target in supported if target not in parts)
    errors = float(targets.amount_error), float(targets.count_error)
    return Calibration(
        settings.level, settings.min_points, years, parts, empty, *errors, bool(targets.provisional)
    )
