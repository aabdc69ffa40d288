"""A book's calibration: what the monthly run stores and a pricing service loads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.book import (
    earlier_claims,
    outcomes_of,
    risks_of,
    supported_targets,
    uses_frequency,
)
from insurance_monitor.conformal.predictor import Predictor
from insurance_monitor.conformal.results import (
    CalibrationSummary,
    SizeVerdict,
    Target,
    TargetSummary,
    WidthRange,
)
from insurance_monitor.conformal.samples import Side
from insurance_monitor.conformal.widths import full_years, width_range
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience, Targets

FORMAT = 1
UNCERTAIN_WIDTH = 0.25  # a judgement: a width that could be this much greater is worth a warning


class Quote(NamedTuple):
    lower: float
    point: float
    upper: float


@dataclass(frozen=True)
class TargetCalibration:
    """One target: its predictor, its window, and its mean width for a full year's cover."""

    predictor: Predictor
    years: tuple[int, ...]
    width: WidthRange
    rows: int | None = None  # claims, for severity; release 0.1.0 stored none


@dataclass(frozen=True)
class Calibration:
    """Intervals at any level for each target that the book supports."""

    level: float
    min_points: int
    years: tuple[int, ...]
    parts: dict[Target, TargetCalibration]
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

    def can_score(self, target: Target, experience: Experience) -> bool:
        """A change of model or features since the calibration was made can leave it nothing to score with."""
        return (
            target in self.parts
            and set(self.parts[target].predictor.features) <= set(experience.features.columns)
            and self.parts[target].predictor.uses_frequency == uses_frequency(experience, target)
        )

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

    def summary(self) -> CalibrationSummary:
        targets = {}
        for target, part in self.parts.items():
            made, size = part.predictor, part.predictor.size
            targets[target] = TargetSummary(
                made.method,
                part.years,
                part.rows or size,
                made.set_aside,
                size / (size + 1),
                part.width.width,
                part.width.low,
                part.width.high,
                ranked=size if made.conformal else None,
            )
        latest = max(self.years, default=None)
        return CalibrationSummary(latest, self.years, self.level, self.provisional, targets)

    def verdicts(self) -> Iterator[SizeVerdict]:
        """Each way in which a target had less data than it should."""
        yield from (SizeVerdict(target, "no_rows") for target in self.empty)
        for target, part in self.summary().targets.items():
            if len(part.years) > 1:
                yield SizeVerdict(target, "several_years")
            if part.set_aside:
                yield SizeVerdict(target, "rows_set_aside")
            if part.width is None:
                yield SizeVerdict(target, "unbounded")
            elif (
                part.rows < self.min_points
                or part.width_high is None
                or (target == "severity" and part.width_high > part.width * (1 + UNCERTAIN_WIDTH))
            ):
                yield SizeVerdict(target, "uncertain_width")

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **_DOCUMENT.dump_python(self, mode="json", by_alias=True)}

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
    parts: dict[Target, TargetCalibration] = {}
    supported = supported_targets(experience, targets)
    for target in supported if years else []:
        by_claims = target == "severity"
        dated = year_of_unit.gather(targets.claims["unit"]) if by_claims else year_of_unit
        draws = targets.draws if by_claims else 1
        needed = settings.min_points * draws
        since = next((year for year in reversed(years) if (dated >= year).sum() >= needed), years[0])
        sample = outcomes_of(experience, targets, target, features, since)
        if not sample.size:
            continue
        # Settled years before the window play the part that training rows do in a notebook.
        pooled = settings.method == "distributional" and target != "count" and not targets.provisional
        earlier = earlier_claims(experience, target, since) if pooled else None
        predictor = Predictor.calibrate(target, sample, settings, earlier)
        full_year = full_years(experience, target, np.flatnonzero(np.bincount(sample.policy)), features)
        width = width_range(predictor, full_year, settings.level, targets.count_error, targets.amount_error)
        rows = round((dated >= since).sum() / draws) - sample.set_aside
        parts[target] = TargetCalibration(predictor, years[years.index(since) :], width, rows)
    empty = tuple(target for target in supported if target not in parts)
    errors = float(targets.amount_error), float(targets.count_error)
    return Calibration(
        settings.level, settings.min_points, years, parts, empty, *errors, bool(targets.provisional)
    )
