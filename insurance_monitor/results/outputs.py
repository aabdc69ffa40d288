"""What a run found, which the ledger, the report, the dashboard and the next run all read."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from insurance_monitor.checks.drift.results import DriftResult
from insurance_monitor.checks.events.results import Events
from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.checks.premium.results import PremiumResult
from insurance_monitor.conformal.results import CalibrationComparison, CalibrationSummary, Judgement, Target
from insurance_monitor.development.results import DevelopmentResult
from insurance_monitor.findings import Finding
from insurance_monitor.forecasting.results import Outlook
from insurance_monitor.indication.results import Indication
from insurance_monitor.results.inputs import FORMAT


@dataclass(frozen=True)
class JudgedYear:
    """With no date of issue, it is what a run at the end of the year before would have issued.

    ``accidents_from`` is set where the start of the year is no test of the model that the intervals were for.
    """

    accident_year: int
    issued_on: date | None
    calibration_years: tuple[int, ...]
    in_sample: bool
    coverage: Judgement
    accidents_from: date | None = None


@dataclass
class Figures:
    """Filled in step by step. A blocked run has only what came before the block.

    Attributes:
        judged: The newest year first.
        comparisons: This calibration against the last, and the same for the runs before.
    """

    development: DevelopmentResult | None = None
    judged: list[JudgedYear] = field(default_factory=list)
    calibration: CalibrationSummary | None = None
    comparisons: list[CalibrationComparison] = field(default_factory=list)
    drift: DriftResult = field(default_factory=DriftResult)
    model: ModelResult | None = None
    premium: PremiumResult | None = None
    events: Events = field(default_factory=Events)
    indication: Indication | None = None
    outlook: Outlook | None = None


@dataclass(frozen=True)
class CoverageInBrief:
    """``attainable`` is for the whole book, then for each decile."""

    accident_year: int
    overall: float
    deciles: list[float]
    attainable: list[float]


@dataclass(frozen=True)
class RunInBrief:
    """What later runs chart over time. ``forecast`` and its range are multiples of what the model expected."""

    as_of: date
    ultimates: dict[int, float | None]
    coverage: dict[Target, CoverageInBrief]
    action: str | None = None
    change: float | None = None
    forecast: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class RunResult:
    """``calibration`` names the stored object, and ``held_because`` says why it waits for a person."""

    book: str
    as_of: date
    status: Literal["completed", "blocked"]
    result_digest: str
    figures: Figures
    findings: list[Finding]
    open_alerts: list[Finding]
    history: list[RunInBrief]
    calibration: str | None = None
    held_because: str | None = None
    format: int = FORMAT

    @property
    def coverage(self) -> dict[Target, CoverageInBrief]:
        return self.history[-1].coverage if self.status == "completed" else {}
