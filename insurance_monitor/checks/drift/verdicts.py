"""From a series to pass, warn or fail: significance, materiality, and a gap between opening and closing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from insurance_monitor.checks.drift.breaks import (
    Z_SUPPORTING,
    Z_WARNING,
    CriticalValues,
    Steps,
    find_steps,
    first_of_run,
    strongest,
    without_worst,
)
from insurance_monitor.checks.drift.series import RatioSeries, Scan, scan
from insurance_monitor.findings import Status
from insurance_monitor.metrics import Estimate

Z_STAYS_OPEN = 1.645  # derived: the end of a 90% range
PRECISE = 0.04  # a judgement: a level with this standard error needs no longer window
VAGUE = 0.15  # a judgement: a level less sure than this cannot pass


@dataclass(frozen=True)
class OpenAlert:
    """What an open alert last recorded: its first period, whether that was a step, and its level."""

    since: int
    stepped: bool
    level: float


@dataclass(frozen=True)
class LevelTest:
    """``level`` is the model's error from period ``window`` on; ``change`` is the step at ``since``, if any."""

    status: Status
    since: int
    window: int
    level: Estimate
    change: Estimate | None
    z: float
    actual: float
    expected: float


def judge_level(
    series: RatioSeries,
    bar: CriticalValues,
    materiality: float,
    unseen: int,
    standing: OpenAlert | None = None,
    detector: RatioSeries | None = None,
) -> LevelTest:
    """Whether the model is wrong now, by a recent step or all along.

    A step alerts only if it leaves the model wrong, so rebasing clears it; and a wrong level alerts however
    old it is, so nothing fades. ``unseen`` is the first period that the model was not trained on. A
    ``detector`` is a less noisy series in which to look for the step.
    """
    known = standing.since if standing and standing.stepped else None
    found = find_steps(detector or series, bar.step, known)
    steps = found.refitted(series) if detector else found
    fit, size = steps.scans[-1], len(series.actual)
    first = min(max(steps.regime, min(unseen, standing.since) if standing else unseen), size - 1)
    windows = [max(size - years * series.per_year, first) for years in (1, 2, 3, 10)]
    window = next((start for start in windows if fit.level_error[start] <= PRECISE), first)
    level, sign = fit.level(window), np.sign(fit.observed[window] - 1)
    surest = max(windows, key=lambda start: sign * fit.level_z[start])
    z = abs(fit.level_z[surest])
    step = first_of_run([found.z(n) for n in range(len(found.onsets))], sign)
    since, change = surest, None
    if step is not None:
        since, change = steps.onsets[step], steps.scans[step].change(steps.onsets[step])

    if standing:
        status = _still_wrong(level, fit.level_z[window], materiality, standing)
    elif unseen >= size:
        status = "too_little_data"
    else:
        status = _quiet(level, z, materiality)
    if status != "fail" and unseen < size and abs(level.value) >= materiality:
        recent_step = change is not None and step is not None and since >= unseen
        if recent_step and step is not None and abs(found.z(step)) >= bar.step and not standing:
            left_wrong = change is not None and abs(level.value) >= abs(change.value) / 2
            status = "fail" if left_wrong and abs(fit.level_z[window]) >= Z_STAYS_OPEN else status
        if z >= bar.level and _holds_up(series, detector or series, found, fit, surest, materiality):
            status = "fail"
    if step is not None:
        z = max(z, abs(found.z(step)))
    actual, expected = (float(totals[window]) for totals in series.totals_from())
    return LevelTest(status, since, window, level, change, float(sign * z), actual, expected)


def _quiet(level: Estimate, z: float, materiality: float) -> Status:
    if z >= Z_WARNING and abs(level.value) >= materiality:
        return "warn"
    return "pass" if level.error <= VAGUE else "too_little_data"


def _still_wrong(level: Estimate, z: float, materiality: float, standing: OpenAlert) -> Status:
    """An open alert closes at half the size that opens one, or when its error has halved into the noise."""
    sign = np.sign(standing.level)
    left, z = sign * level.value, sign * z
    halved = left < abs(standing.level) / 2 and (left < materiality or z < Z_SUPPORTING)
    if left < materiality / 2 or halved:
        return "pass" if level.error <= max(VAGUE, abs(standing.level) / 2) else "too_little_data"
    return "fail" if z >= Z_STAYS_OPEN else "warn"


def _holds_up(
    series: RatioSeries, detector: RatioSeries, found: Steps, fit: Scan, start: int, least: float
) -> bool:
    """A wrong level must not rest on one period, nor on periods before a suspected step that mended it."""
    sign = np.sign(fit.level_z[start])
    onset = strongest(detector, found.scans[-1], found.regime)
    suspected = onset > start and -sign * found.scans[-1].step_z[onset] >= Z_WARNING
    if suspected and sign * fit.level(onset).value < least:
        return False
    return bool(
        sign * scan(without_worst(series, start, 1, sign), found.onsets).level_z[start] >= Z_SUPPORTING
    )


@dataclass(frozen=True)
class Shift:
    """A figure ``before`` period ``since``, from period ``reference``, and ``now``, from period ``window``."""

    status: Status
    since: int | None = None
    reference: int = 0
    window: int = 0
    before: float = 1.0
    now: float = 1.0
    error: float = 0.0
    z: float = 0.0


def judge_shift(
    series: RatioSeries,
    bar: CriticalValues,
    size: Callable[[float, float], float],
    unseen: int,
    known: int | None = None,
) -> Shift:
    """Whether a figure with no model of its own has left where it stood before.

    ``size(before, now)`` is 1 for a move that is just material. A step before period ``unseen`` is part of
    what the model learned, so it passes. ``known`` is an open alert's onset.
    """
    if (series.expected > 0).sum() < max(series.per_year // 2, 2):
        return Shift("too_little_data")
    known = None if known is None or known < unseen else max(known, 1)
    steps = find_steps(series, bar.step, known)
    fresh = [n for n, onset in enumerate(steps.onsets) if onset >= unseen or known]
    if not steps.onsets:
        vague = steps.scans[0].step_error[len(series.actual) // 2] > VAGUE
        return Shift("too_little_data" if vague else "pass")
    first = fresh[0] if fresh else len(steps.onsets) - 1
    since, earlier, latest = steps.onsets[first], steps.scans[first], steps.scans[-1]
    before, now = float(earlier.before[since]), float(latest.after[steps.regime])
    error, z = earlier.step_error[since], abs(steps.z(first))
    if since != steps.regime:
        error = np.hypot(error, latest.level_error[steps.regime])
        z = min(z, abs(now - before) / (error * series.scale))
    status: Status = "pass"
    if known and size(before, now) >= 0.5:
        status = "fail" if z >= Z_STAYS_OPEN else "warn"
    elif fresh and size(before, now) >= 1:
        status = "fail" if z >= Z_WARNING else "warn"
    reference = steps.onsets[first - 1] if first else 0
    return Shift(status, since, reference, steps.regime, before, now, float(error), float(z))
