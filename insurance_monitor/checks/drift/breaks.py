"""Where a series stepped, under one false-alarm budget for all checks, segments and months."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from insurance_monitor.checks.drift.series import RatioSeries, Scan, scan

# Judgements: shares of the yearly budget. A book without a frequency model gives that model's shares to cost.
BUDGET = {
    "frequency": 0.18,
    "severity": 0.15,
    "cost": 0.03,
    "frequency segments": 0.2,
    "severity segments": 0.1,
    "cost segments": 0.02,
    "ranking": 0.08,
    "reporting": 0.05,
    "reserving": 0.04,
    "mix": 0.15,
}
Z_SUPPORTING = 2.0  # a judgement: the score that a second, supporting test must reach
Z_WARNING = 2.75  # a judgement: the score that earns a warning


@dataclass(frozen=True)
class CriticalValues:
    """The scores that a step and a level must reach."""

    step: float
    level: float

    @classmethod
    def at(cls, yearly_rate: float, per_year: int, tests: int = 1) -> Self:
        """Bonferroni over tests and looks.

        Each run tries every onset. Near z = 4 the overlapping windows come to about five separate looks a
        run: Σ z⁴ ν(z / √k)² / 4k² over window lengths k, where ν (Siegmund, 1985) corrects for discrete time.
        """
        each = yearly_rate / max(tests, 1) / 2
        step_looks, level_looks = 5 * per_year, 1 + per_year
        return cls(float(-ndtri(0.75 * each / step_looks)), float(-ndtri(0.25 * each / level_looks)))


@dataclass(frozen=True)
class Steps:
    """Onsets in order. ``scans[i]`` allows for the first i of them, so the last allows for all."""

    onsets: tuple[int, ...]
    scans: tuple[Scan, ...]

    @property
    def regime(self) -> int:
        """The first period since the latest step."""
        return self.onsets[-1] if self.onsets else 0

    def z(self, index: int) -> float:
        return float(self.scans[index].step_z[self.onsets[index]])

    def refitted(self, series: RatioSeries) -> "Steps":
        """The same onsets on another series."""
        return Steps(self.onsets, tuple(scan(series, self.onsets[:n]) for n in range(len(self.scans))))


def find_steps(series: RatioSeries, bar: float, known: int | None = None) -> Steps:
    """Binary segmentation towards the present, starting near an open alert's ``known`` onset.

    A step must outlast its worst period, so one storm is no drift.
    """
    onsets: list[int] = []
    scans = [scan(series)]
    if known:
        near = np.arange(max(known - series.per_year // 4, 1), known + series.per_year // 4 + 1)
        near = near[near < len(series.actual)]
        onsets.append(int(near[np.abs(scans[0].step_z[near]).argmax()]))
        scans.append(scan(series, onsets))
    for _ in range(5):
        onset = strongest(series, scans[-1], onsets[-1] if onsets else 0)
        z = scans[-1].step_z[onset]
        if not onset or abs(z) < bar:
            break
        trimmed = without_worst(series, onset, scans[-1].before[onset], z)
        rest = scan(trimmed, onsets)
        if rest.step_z[onset] * np.sign(z) >= Z_SUPPORTING:
            onsets.append(onset)
            scans.append(scan(series, onsets))
        else:
            series, scans[-1] = trimmed, rest
    return Steps(tuple(onsets), tuple(scans))


def strongest(series: RatioSeries, fit: Scan, regime: int) -> int:
    """The likeliest onset that leaves some reference after ``regime``, or 0 if none does."""
    used = (series.expected > 0) & (np.arange(len(series.actual)) >= regime)
    allowed = used & (np.cumsum(used) > max(series.per_year // 4, 1))
    return int(np.where(allowed, np.abs(fit.step_z), 0).argmax())


def without_worst(series: RatioSeries, onset: int, norm: float, direction: float) -> RatioSeries:
    """The series less the period from ``onset`` that strays furthest from ``norm``. A year is no blip."""
    if series.per_year == 1:
        return series
    straying = np.sign(direction) * (series.ratio - norm) / np.sqrt(series.variance + 1e-4)
    return series.without(onset + int(np.where(series.expected > 0, straying, -np.inf)[onset:].argmax()))


def first_of_run(signs: Sequence[float], direction: float) -> int | None:
    """Where the closing run of steps in ``direction`` begins."""
    index = len(signs)
    while index and signs[index - 1] * direction > 0:
        index -= 1
    return index if index < len(signs) else None
