"""Whether a group's share of new business has moved since the model was trained."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.posterior import fit
from insurance_monitor.checks.drift.prior import STEP, Prior
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.checks.drift.verdicts import judge, score
from insurance_monitor.findings import Status

LEAST_POINTS = 0.005  # a judgement: the least move in a group's share that is material


@dataclass(frozen=True)
class Shift:
    """A share ``before`` period ``since``, from period ``reference``, and ``now``, from period ``window``."""

    status: Status
    since: int | None = None
    reference: int = 0
    window: int = 0
    before: float = 1.0
    now: float = 1.0
    error: float = 0.0
    evidence: float = 0.0


def judge_share(
    history: RecentExperience,
    inside: Floats,
    total: Floats,
    rows: Floats,
    rivals: float,
    standing: float | None,
) -> Shift:
    """On the log odds. A move that the model saw is part of what it learned. ``standing`` is an open alert's move."""
    grid, usual, least = history.grid, float(inside.sum() / total.sum()), history.settings.mix_materiality
    series = RatioSeries(inside, usual * total, divide((1 - usual) / usual, rows), grid.per_year, share=usual)
    if len(series.pooling) < max(grid.per_year // 2, 2):
        return Shift("too_little_data")
    seen, fits = max(history.unseen - 1, 0), fit(series, Prior(None, history.unseen, rivals))
    fitted, moved = fits[1], fits[1].moved_since(seen)
    sign, cause = np.sign(moved.median), fitted.cause(moved.median)
    z = min(score(each.moved_since(seen, sign), least, sign) for each in fits[bool(fitted.earlier) :])
    since = min(max(int(fitted.changes.first[cause]) if cause else 0, seen + 1), grid.size - 1)
    stepped = cause and fitted.changes.kind[cause] == STEP and not fitted.earlier
    reference = max(since - grid.per_year, 0)
    window = since if stepped else max(grid.size - max(grid.per_year // 4, 1), since)
    spans = slice(reference, since), slice(window, None)
    before, now = (float(divide(inside[at].sum(), total[at].sum())) for at in spans)
    # An open alert's move is in points, so only its direction carries over.
    status = judge(moved, z, least, history.sure, standing and least * np.sign(standing))
    start = expit(logit(usual) + fitted.path[seen])
    if abs(expit(logit(start) + moved.median) - start) < LEAST_POINTS / (2 if standing else 1):
        status = "pass"
    error = np.sqrt(divide([before * (1 - before), now * (1 - now)], [rows[at].sum() for at in spans]).sum())
    return Shift(status, since, reference, window, before, now, float(error), fits[0].evidence)
