"""What judging, comparing and calibrating find. Field names are the keys that runs store.

A figure that is unbounded or unknown is None, since JSON holds neither infinity nor NaN.
"""

from dataclasses import dataclass
from math import isfinite
from typing import Literal

Target = Literal["cost", "severity", "count"]
CoverageOutcome = Literal["covers", "too_narrow", "doubtful", "too_wide"]


def finite(value: float) -> float | None:
    return float(value) if isfinite(value) else None


@dataclass(frozen=True)
class CoverageRow:
    """How one group's intervals fared.

    Attributes:
        attainable: The level, or more where a point mass overshoots it.
        below: The share of outcomes under the lower bound. ``above`` is the share over the upper.
    """

    group: str
    rows: int
    mean_prediction: float
    coverage: float
    coverage_low: float
    coverage_high: float
    attainable: float
    below: float
    above: float
    width: float | None
    interval_score: float | None


@dataclass(frozen=True)
class IntervalPerformance:
    """Coverage of all rows, coverage of those with a claim, and mean width."""

    coverage: float
    claimants: float | None
    width: float | None


@dataclass(frozen=True)
class LevelCoverage:
    """One target at one level. ``baseline`` is the parametric interval, which is not conformal."""

    level: float
    overall: CoverageRow
    deciles: tuple[CoverageRow, ...]
    segments: dict[str, tuple[CoverageRow, ...]]
    claimants: float | None
    baseline: IntervalPerformance
    provisional: bool


@dataclass(frozen=True)
class CoverageVerdict:
    """The test of the book, or of a ``segment`` such as ``fuel=Electric``, and the row that decided it."""

    outcome: CoverageOutcome
    target: Target
    level: float
    row: CoverageRow
    p_value: float
    segment: str | None = None
    decile: bool = False


@dataclass(frozen=True)
class Judgement:
    """A calibration set against accident years that it had not seen.

    Attributes:
        partial: Whether one of the years is still in progress.
        verdicts: Empty where nothing could be tested. Release 0.1.0 stored none.
        undeveloped: The targets that are shown and not tested, because their development is too uncertain.
    """

    years: tuple[int, ...]
    provisional: bool
    partial: bool
    targets: dict[Target, tuple[LevelCoverage, ...]]
    verdicts: tuple[CoverageVerdict, ...] | None = None
    undeveloped: tuple[Target, ...] = ()


@dataclass(frozen=True)
class WidthRange:
    """A mean width and its 90% range."""

    width: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class ReferenceWidths:
    """Two calibrations' widths on the same covers. ``rows`` is a hash of those covers' predictions."""

    rows: str
    level: float
    new: WidthRange
    in_force: WidthRange


@dataclass(frozen=True)
class TargetComparison:
    new: IntervalPerformance
    in_force: IntervalPerformance
    width_change: float | None
    coverage_change: float
    reference: ReferenceWidths


@dataclass(frozen=True)
class CalibrationComparison:
    """A new calibration against the one in force."""

    level: float
    years: tuple[int, ...]
    in_force_years: tuple[int, ...]
    targets: dict[Target, TargetComparison]


@dataclass(frozen=True)
class WidthVerdict:
    """How far a width has moved: a jump if ``runs`` is 1, and otherwise creep.

    Attributes:
        change: The new width over the old, less 1.
        error: The standard error of the log of that ratio.
        significant: Whether the change is both material and beyond its error.
    """

    target: Target
    runs: int
    change: float
    error: float
    significant: bool


@dataclass(frozen=True)
class TargetSummary:
    """``ranked`` is the n of the conformal guarantee. The parametric baseline and release 0.1.0 have none."""

    method: str
    years: tuple[int, ...]
    rows: int
    set_aside: int
    highest_level: float
    width: float | None
    width_low: float | None
    width_high: float | None
    ranked: int | None = None


@dataclass(frozen=True)
class CalibrationSummary:
    accident_year: int | None
    years: tuple[int, ...]
    level: float
    provisional: bool
    targets: dict[Target, TargetSummary]


@dataclass(frozen=True)
class SizeVerdict:
    """One way in which a target had less data than it should."""

    target: Target
    problem: Literal["no_rows", "several_years", "rows_set_aside", "unbounded", "uncertain_width"]
