"""From a fitted series to pass, warn or fail: how sure, how large, and a gap between opening and closing."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.checks.drift.distribution import Distribution
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.posterior import Posterior, fit
from insurance_monitor.checks.drift.prior import STEP, Prior
from insurance_monitor.checks.drift.results import DriftFigures, DriftVerdict, Remark, Spread
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.findings import Status
from insurance_monitor.periods import month_end

PRECISE = 0.04  # a judgement: a level with this standard error needs no longer window
VAGUE = 0.15  # a judgement: a level less sure than this cannot pass
# Judgements. A step of the whole book this large is as often a fault in the data or a passing event. So is a level
# this far out, and so, at a larger size, is a segment's. A surge seldom outlasts a season. A lull can last a year,
# and a price that is cut in error cannot be taken back.
SUDDEN, FAR_OFF, SEGMENT_FAR_OFF = np.log(1.25), np.log(1.5), np.log(2.5)
MONTHS_TO_LAST = {1: 4, -1: 12}


def judge(level: Distribution, z: float, least: float, sure: float, standing: float | None) -> Status:
    """An alert opens on a material error that is surely over half that size. ``z`` is the score of that.

    One that is ``standing`` closes when its error is under half of what is material, or has halved into the noise.
    """
    size = float(np.expm1(level.median))
    if abs(size) >= least and z >= sure:
        return "fail"
    if standing:
        return "fail" if size * np.sign(standing) >= max(least, abs(standing)) / 2 else "pass"
    return "warn" if abs(size) >= least else "pass"


def score(level: Distribution, least: float, sign: float | None = None) -> float:
    """Of an error of over half of what is material, on one side: by default the median's."""
    sign = sign or np.sign(level.median) or 1
    return float(sign * level.score_above(np.log1p(sign * least / 2)))


@dataclass(frozen=True)
class Tested:
    """One series, fitted. ``hint`` is as :class:`Posterior` takes it."""

    history: RecentExperience
    series: RatioSeries
    prior: Prior
    hint: Floats | None = None

    @classmethod
    def against_rest(cls, history: RecentExperience, series: RatioSeries, rivals: float) -> Self:
        return cls(history, series, history.prior(history.settings.segment_materiality, rivals))

    @cached_property
    def _fits(self) -> tuple[Posterior, Posterior]:
        return fit(self.series, self.prior, self.hint)

    @property
    def fitted(self) -> Posterior:
        return self._fits[1]

    @cached_property
    def level(self) -> Distribution:
        return self.fitted.level()

    @property
    def sign(self) -> int:
        return 1 if self.level.median > 0 else -1

    @cached_property
    def slope(self) -> Distribution:
        return self.fitted.slope()

    @cached_property
    def z(self) -> float:
        """A normal error is only approximate, so the test must pass around a right model as well as around the fit.

        Where a trend is sure, the model is sure to fall behind, and all that is left to ask is how far it has.
        """
        fits, least = self._fits[1:] if self.fitted.earlier else self._fits, self.prior.materiality or 0
        wrong = min(score(each.level(self.sign), least, self.sign) for each in fits)
        return max(wrong, score(self.slope, least, self.sign))

    @property
    def evidence(self) -> float:
        """The log odds against a right model, by which rival causes are compared."""
        return self._fits[0].evidence

    def status(self, standing: float | None = None) -> Status:
        history = self.history
        if not len(self.series.pooling) or not (standing or self.series.expected[history.unseen :].any()):
            return "pass" if standing and history.unseen >= history.grid.size else "too_little_data"
        status = judge(self.level, self.z, self.prior.materiality or 0, history.sure, standing)
        vague = self.series.level(min(history.unseen, history.grid.last_year)).error > VAGUE
        return "too_little_data" if status == "pass" and vague and not standing else status

    def figures(self, shown: RatioSeries | None = None) -> DriftFigures:
        """The level is the plain sum over ``shown``, or over the series itself."""
        grid, fitted, series = self.history.grid, self.fitted, shown or self.series
        cause, unseen = fitted.cause(self.sign), min(self.history.unseen, grid.size - 1)
        onset = int(fitted.changes.first[cause]) if cause else unseen
        is_step = cause and fitted.changes.kind[cause] == STEP
        first = max(onset if is_step else 0, unseen)
        starts = [max(grid.size - years * grid.per_year, first) for years in (1, 2, 3)]
        window = next((start for start in starts if series.level(start).error <= PRECISE), first)
        trending = self.sign * self.slope.median >= (self.prior.materiality or 0) / 2
        return DriftFigures(
            grid.start(onset),
            self.sign * self.z,
            *self.level.change,
            float(np.expm1(fitted.size(cause))) if cause and is_step else None,
            float(np.expm1(self.slope.median)) if trending else None,
            series.level(window),
            grid.start(window),
            *series.totals(window),
        )

    def spread(self) -> Spread:
        if self.series.load != 1:  # its error is the last of the shared ones
            ordinary = replace(self, series=replace(self.series, load=1.0, shared=self.series.shared[:-1]))
            return replace(ordinary.spread(), ordinary=ordinary.level)
        series, first, weather = self.series, self.history.grid.last_year, self.fitted.noise[1]
        trend = 1 - min(float(divide(self.fitted.level(today=True).width, self.level.width, 1.0)), 1) ** 2
        error, sampling = series.level(first).error, replace(series, shared=()).level(first).error
        return Spread(
            trend, (1 - trend) * float(divide(error**2 - sampling**2, error**2 + weather**2)), weather
        )

    def reason_to_wait(
        self, figures: DriftFigures, alert: DriftVerdict | None, *, whole_book: bool
    ) -> Remark | None:
        """Why prices should not yet follow a failure: until someone confirms it, or it has lasted."""
        history, step = self.history, abs(np.log1p(figures.step or 0))
        was_advised = alert and alert.advice and alert.advice.action != "check_data"
        if alert and was_advised and self.sign * (alert.figures.change or 0) > 0:
            return None
        sudden, far_off = (SUDDEN, FAR_OFF) if whole_book else (SEGMENT_FAR_OFF, SEGMENT_FAR_OFF)
        # A gap that a trend has opened is no sign of a fault.
        at_start = (
            self.sign
            * self.fitted.path[min(history.unseen, history.grid.size - 1)]
            * (not history.changed_on)
        )
        reasons: dict[Remark, date | None] = {}
        if step >= sudden:
            reasons["sudden"] = figures.since
        if min(max(at_start, step), abs(self.level.median)) >= far_off:
            reasons["far_off"] = figures.first_seen
        for reason, since in reasons.items():
            assert since and figures.since, "a failure has its dates"
            confirmed = figures.since <= (history.settings.confirmed_through or date.min)
            months = MONTHS_TO_LAST[self.sign] - (since.day == 1)
            if not confirmed and history.experience.as_of < month_end(since, months):
                return reason
        return None

    def excused(self, effect: Floats | float = 1.0, errors: tuple[Floats, ...] = ()) -> bool:
        """Whether it would be in doubt, had something multiplied each period by ``effect``, or erred by ``errors``."""
        series = replace(self.series, expected=self.series.expected * effect).with_correlated_errors(*errors)
        return score(replace(self, series=series).level, self.prior.materiality or 0, self.sign) < 0
