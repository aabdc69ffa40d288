"""What the drift checks find, as figures. Levels and changes are shares: 0.1 is 10% above the model."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from insurance_monitor.checks.drift.distribution import Distribution
from insurance_monitor.findings import Advice, Kind, Status
from insurance_monitor.metrics import DevianceSplit, Estimate
from insurance_monitor.periods import Window
from insurance_monitor.terms import ANNUAL

# Why a verdict has no figures of its own, or what qualifies them.
Remark = Literal[
    "no_whole_period",
    "data_gone",
    "no_exposure",
    "replaced",
    "covered",
    "sudden",
    "far_off",
    "one_of_many",
    "explained_by_reporting",
    "without_segments",
    "may_be_event_load",
    "may_be_unreported",
    "may_be_reporting",
    "may_be_reserving",
    "may_be_settlement",
    "all_missing",
    "new_levels",
]


@dataclass(frozen=True)
class Members:
    """A segment in terms of raw values, so that its alert can follow it when the bands are redrawn."""

    missing: bool
    least: float | None = None
    most: float | None = None
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Condition:
    """One band or group of one feature. It has no ``members`` if they cannot be listed."""

    feature: str
    label: str
    members: Members | None = None


@dataclass(frozen=True)
class DriftFigures:
    """For a price, ``change`` and its range are what the indication asks. Otherwise they are the move at ``since``.

    Attributes:
        step: The size of the step at ``since``, if there was one.
        trend: The yearly growth that began then, if any did.
        level: ``actual / expected − 1`` in the A/E table, over the accidents from ``level_from``.
        first_seen: The date of the run that first raised it.
        conditions: Those of a segment. An alert of format 1 has a ``feature`` and its ``members``.
        group: The bins of a feature whose share of new business went from ``before`` to ``now``.
    """

    since: date | None = None
    z: float | None = None
    change: float | None = None
    lower: float | None = None
    upper: float | None = None
    step: float | None = None
    trend: float | None = None
    level: Estimate | None = None
    level_from: date | None = None
    actual: float | None = None
    expected: float | None = None
    annual_cost: float | None = None
    first_seen: date | None = None
    conditions: tuple[Condition, ...] | None = None
    feature: str | None = None
    members: Members | None = None
    group: str | None = None
    named: str | None = None
    before: float | None = None
    now: float | None = None


@dataclass(frozen=True)
class Spread:
    """What a forecast needs of a part, on the log scale.

    Attributes:
        trend: The share of its variance that comes of looking ahead, and ``development`` that from immature claims.
        weather: The standard deviation of a year around it.
        ordinary: Its level without events, if it has a load for them.
    """

    trend: float = 0.0
    development: float = 0.0
    weather: float = 0.0
    ordinary: Distribution | None = None


@dataclass(frozen=True)
class Part:
    """One factor of the true rate over the model's, for the policies to be written over the next year.

    With no ``conditions`` it is the whole book's. A segment's multiplies that.

    Attributes:
        level: Its log.
        recent: Its log as fitted on the accidents in the report's window.
        trend: Its yearly growth from now on.
        held: Whether it waits for someone to confirm it.
        rated: Whether a table of relativities can name it.
        by_period: The A/E of the segment, or of the book outside the segments, and ``fitted`` the same as modelled.
    """

    measure: str
    conditions: tuple[Condition, ...]
    level: Distribution
    recent: float
    trend: float
    held: bool = False
    rated: bool = True
    by_period: list[float | None] = field(default_factory=list)
    fitted: list[float] = field(default_factory=list)
    spread: Spread = Spread()

    @property
    def segment(self) -> str | None:
        return segment_name(self.conditions)


def segment_name(conditions: tuple[Condition, ...]) -> str | None:
    return " & ".join(f"{each.feature}={each.label}" for each in conditions) or None


@dataclass(frozen=True)
class DriftVerdict:
    """``related`` names the alerts that explain this one, or the features that moved with it."""

    kind: Kind
    check: str
    status: Status
    segment: str | None = None
    figures: DriftFigures = DriftFigures()
    advice: Advice | None = None
    remarks: tuple[Remark, ...] = ()
    related: tuple[str, ...] = ()


@dataclass(frozen=True)
class ByPeriod:
    """``lower`` and ``upper`` hold nine ratios in ten if the model is right."""

    actual: list[float | None]
    expected: list[float | None]
    ratio: list[float | None]
    lower: list[float | None]
    upper: list[float | None]


@dataclass(frozen=True)
class SegmentLevel:
    label: str
    actual: float
    expected: float
    ratio: float
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class MeasureLevels:
    level: Estimate | None
    by_period: ByPeriod
    by_segment: dict[str, list[SegmentLevel]]


@dataclass(frozen=True)
class Lift:
    exposure: float
    actual: float
    expected: float


@dataclass(frozen=True)
class RankingWindow(Window):
    in_sample: bool
    gini: Estimate
    lift: list[Lift]
    deviance: DevianceSplit


@dataclass(frozen=True)
class RankingLevels:
    measure: str
    now: RankingWindow | None
    before: RankingWindow | None


@dataclass(frozen=True)
class FeatureMix:
    """``distance`` is the population stability index. ``by_period`` is the share of the group that an alert names."""

    feature: str
    labels: list[str]
    reference: list[float]
    current: list[float]
    distance: float
    verdict: Status
    by_period: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class Mix:
    reference: Window
    current: Window
    features: list[FeatureMix]

    def moved_most(self) -> list[FeatureMix]:
        return sorted(self.features, key=lambda feature: (feature.verdict != "fail", -feature.distance))


@dataclass(frozen=True)
class DriftResult:
    """Levels are for the ``window`` of the last twelve months that test the current model.

    A book without one whole period has none. ``annual_cost`` is what the model expects of the last twelve months.
    ``shares`` divide it by the segments in ``parts``: the nth binary digit of a place says whether it is in the nth.
    The parts are for policies that run for ``term_months``.
    """

    periods: list[date] = field(default_factory=list)
    months_per_period: int = 12
    window: Window | None = None
    measures: dict[str, MeasureLevels] = field(default_factory=dict)
    ranking: RankingLevels | None = None
    mix: Mix | None = None
    verdicts: list[DriftVerdict] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    annual_cost: float | None = None
    term_months: int = ANNUAL
