"""The ``development`` check: changes in claims handling, and what they can pass themselves off as."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.checks.drift.breaks import Z_SUPPORTING, Z_WARNING
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.reporting import Speed, delay_series, likeliest_speed
from insurance_monitor.checks.drift.reserving import adequacy_series, revision_series
from insurance_monitor.checks.drift.results import DriftFigures, DriftVerdict, Remark
from insurance_monitor.checks.drift.series import RatioSeries, scan
from insurance_monitor.checks.drift.verdicts import LevelTest, OpenAlert, Shift, judge_shift
from insurance_monitor.findings import Advice
from insurance_monitor.metrics import Estimate

MATERIAL_SPEED, MATERIAL_RESERVING = np.log(1.25), np.log(1.1)  # judgements


@dataclass(frozen=True)
class Handling:
    """How claims are reported and reserved."""

    history: RecentExperience

    @cached_property
    def reporting(self) -> Shift:
        return self._judge("reporting", delay_series(self.history), MATERIAL_SPEED)

    @cached_property
    def adequacy(self) -> RatioSeries | None:
        history = self.history
        return adequacy_series(history) if history.experience.has_amounts else None

    @cached_property
    def reserving(self) -> Shift:
        if self.adequacy is None:
            return Shift("too_little_data")
        shift = self._judge("reserving", self.adequacy, MATERIAL_RESERVING)
        if shift.since is not None and not self._estimates_moved(shift):
            return Shift("pass")
        return shift

    @cached_property
    def speed(self) -> Speed | None:
        """The new speed, if reporting has changed materially at any time on the grid."""
        history = self.history
        first = self.reporting.since or history.onset(self._alert("reporting"))
        if not first or not history.claims.delay.any():
            return None
        speed = likeliest_speed(history, self._onsets_from(first - history.grid.per_year // 4))
        slowest, fastest = speed.bounds(Z_WARNING)
        return (
            speed if abs(np.log(speed.best)) >= MATERIAL_SPEED / 2 and not slowest <= 1 <= fastest else None
        )

    def allow_for(self, measure: Portion) -> RatioSeries:
        """The measure's series, with its immature periods in doubt after a change in handling."""
        series, speed = measure.series, self.speed
        periods = np.arange(len(series.actual))
        if measure.kind == "frequency":
            if not speed:
                return series
            moved_by = np.log(divide(speed.reported(speed.best), speed.reported(1.0), 1.0) + 1e-9)
            series = speed.counts(series, measure.cells.expected_ultimate, speed.best).with_correlated_errors(
                moved_by / 2
            )
            return replace(series, variance=series.variance + (moved_by / 4) ** 2)
        if speed and measure.kind == "cost":
            effect = divide(
                speed.reported(speed.best) * measure.cells.expected_ultimate, measure.cells.volume, 1.0
            )
            series = replace(series, expected=series.expected * effect).with_correlated_errors(
                np.log(effect + 1e-9)
            )
        for onset in filter(None, (speed.onset if speed else None, self.reserving.since)):
            unsettled = self._unsettled()
            series = series.with_correlated_errors(
                unsettled, unsettled * (periods >= onset), unsettled**0.5 / 2
            )
        return series

    def could_explain(self, alert: OpenAlert) -> bool:
        """Whether reporting changed near an alert's onset, in the direction that would have raised it."""
        speed, year = self.speed, self.history.grid.per_year
        return bool(speed and abs(alert.since - speed.onset) <= year and (speed.best - 1) * alert.level > 0)

    def doubt(self, measure: Portion, verdict: LevelTest) -> Remark | None:
        """Why a new failure may yet prove to be a change in handling."""
        history, sign, onset = self.history, np.sign(verdict.level.value), verdict.since
        series = measure.series
        if not history.claims.delay.any():
            mature = series.without(slice(history.grid.last_year, None))
            if sign < 0 and scan(mature).level_z[onset] > -Z_SUPPORTING:
                return "may_be_unreported"
        elif measure.per_year and not self.speed and verdict.change:
            for speed in (
                Speed(history, onset, False),
                likeliest_speed(history, self._onsets_from(onset), [True]),
            ):
                excusing = speed.excusing(sign)
                effect = divide(speed.reported(excusing), speed.reported(1.0), 1.0)
                if (
                    sign * scan(replace(series, expected=series.expected * effect)).step_z[onset]
                    < Z_SUPPORTING
                ):
                    return "may_be_reporting"
        if measure.kind != "frequency" and self.adequacy and self.reserving.since is None:
            onset = max(onset, history.grid.last_year)
            fit, step = scan(self.adequacy), abs((verdict.change or verdict.level).value)
            drifting = sign * fit.step_z[onset] > 2.5 and abs(fit.after[onset] - fit.before[onset]) > step / 2
            if drifting or self._revalued(sign):
                return "may_be_reserving"
        return None

    def findings(self) -> list[DriftVerdict]:
        found = [self._reporting_finding(), self._reserving_finding()]
        if self.history.alerts("development") and any(finding.status == "warn" for finding in found):
            found = [finding for finding in found if finding.status != "pass"]
        return found

    def _judge(self, check: str, series: RatioSeries, material: float) -> Shift:
        history = self.history
        known = history.onset(self._alert(check))
        return judge_shift(
            series, history.critical_values(check), lambda a, b: abs(b - a) / material, self._learned, known
        )

    def _alert(self, check: str) -> DriftVerdict | None:
        alert = self.history.alerts("development").get(None)
        return alert if alert and alert.check == check else None

    @property
    def _learned(self) -> int:
        """A change before this period is a year old, and the model was trained past it."""
        return min(self.history.unseen, self.history.grid.last_year)

    def _onsets_from(self, first: int) -> range:
        """A backlog shows in accidents long before it began."""
        grid = self.history.grid
        return range(max(first, 1), min(first + 2 * grid.per_year, grid.size))

    def _unsettled(self) -> Floats:
        reported = self.speed.reported(self.speed.best) if self.speed else 1.0
        return np.clip(1 - reported * (1 - self.history.unsettled), 0, 1)

    def _estimates_moved(self, shift: Shift) -> bool:
        """Where first estimates stood still and settlements moved, it is severity that changed."""
        valuations, predicted = self.history.valuations, self.history.experience.predicted("severity")
        first = np.flatnonzero(valuations.first & (valuations.incurred > 0))
        size = np.log(valuations.incurred[first])
        if predicted is not None:
            size -= np.log(predicted[self.history.claims.cover[valuations.claim[first]]] + 1e-9)
        period = valuations.period[first]
        earlier = (period < (shift.since or 0)) & (
            period >= (shift.since or 0) - 2 * self.history.grid.per_year
        )
        before, after = size[earlier], size[period >= shift.window]
        if not (len(before) and len(after)):
            return False
        return bool((after.mean() - before.mean()) / (shift.now - shift.before) > 1 / 3)

    def _revalued(self, sign: float) -> bool:
        """Whether open claims were marked that way, far beyond habit, in the last nine months."""
        series = revision_series(self.history)
        used, excess = series.expected > 0, series.ratio - 1
        if used.sum() < 6:
            return False
        excess = excess - np.median(excess[used])
        spread = np.sqrt(np.maximum(series.variance, (1.5 * np.median(np.abs(excess[used]))) ** 2))
        recent = (used & (sign * excess > np.maximum(4 * spread, 0.04)))[-max(series.per_year * 3 // 4, 1) :]
        return bool(recent.any())

    def _reporting_finding(self) -> DriftVerdict:
        shift, speed = self.reporting, self.speed
        least = MATERIAL_SPEED / 2 if self._alert("reporting") else MATERIAL_SPEED
        if not speed or speed.onset < self._learned or abs(np.log(speed.best)) < least:
            return _quiet("reporting", shift)
        shift = replace(shift, status="fail", since=speed.onset)
        slowest, fastest = speed.bounds(1.645)
        change = Estimate(1 / speed.best - 1, shift.error, 1 / fastest - 1, 1 / slowest - 1)
        hidden = (speed.reported(1.0) - speed.reported(speed.best))[self.history.grid.last_year :].mean()
        return self._finding("reporting", shift, change, float(hidden))

    def _reserving_finding(self) -> DriftVerdict:
        shift = self.reserving
        if shift.status not in ("fail", "warn"):
            return _quiet("reserving", shift)
        log = Estimate.normal(shift.now - shift.before, shift.error)
        value, lower, upper = np.expm1([log.value, log.lower, log.upper]).tolist()
        still_open = float(self.history.unsettled[self.history.grid.last_year :].mean())
        change = Estimate(value, shift.error, lower, upper)
        return self._finding("reserving", shift, change, value * still_open)

    def _finding(self, check: str, shift: Shift, change: Estimate, misread: float) -> DriftVerdict:
        """``misread`` is the share of a year's claims that the change would misstate."""
        start, cost = self.history.grid.start(shift.since or 0), self.history.annual_cost()
        figures = DriftFigures(start, None, shift.z, change.value, change.lower, change.upper)
        figures = replace(figures, annual_cost=None if cost is None else abs(misread) * cost)
        return DriftVerdict("development", check, shift.status, None, figures, Advice("check_data"))


def _quiet(check: str, shift: Shift) -> DriftVerdict:
    return DriftVerdict(
        "development", check, "too_little_data" if shift.status == "too_little_data" else "pass"
    )
