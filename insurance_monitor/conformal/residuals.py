"""Signed residuals of a Tweedie outcome, and their inverses (McCullagh and Nelder, 1989).

With rate μ, exposure e, power p and x = y / (e μ), every residual is  √e × μ^(1 − p/2) × g(x):

    tweedie    g = x − 1;  ``pearson`` is the same with p = 1
    deviance   g = ±√(2 [x (x^(1−p) − 1) / (1 − p) − (x^(2−p) − 1) / (2 − p)])
    anscombe   g = (x^(1 − p/3) − 1) / (1 − p/3)

``absolute`` is y − e μ. Below zero, where the last two are undefined, g carries on with slope 1.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import boxcox

from insurance_monitor.arrays import Floats
from insurance_monitor.config.intervals import Score
from insurance_monitor.conformal.samples import TINY, Risks


@dataclass(frozen=True)
class Residual:
    score: Score
    power: float

    def of(self, outcome: Floats, risks: Risks) -> Floats:
        ratio = outcome / np.maximum(risks.point, TINY)
        if self.score in ("deviance", "anscombe"):
            return self._scale(risks) * np.interp(ratio, *_curve(self.score, self.power))
        return self._scale(risks) * (ratio - 1)

    def outcome_at(self, residual: Floats, risks: Risks) -> Floats:
        scaled = residual / self._scale(risks)
        if self.score in ("deviance", "anscombe"):
            ratios, curve = _curve(self.score, self.power)
            ratio = np.interp(scaled, curve, ratios, left=-np.inf, right=np.inf)
        else:
            ratio = scaled + 1
        return np.maximum(risks.point, TINY) * ratio

    def _scale(self, risks: Risks) -> Floats:
        if self.score == "absolute":
            return np.maximum(risks.point, TINY)
        power = 1.0 if self.score == "pearson" else self.power
        return np.exp(risks.log_exposure / 2 + (1 - power / 2) * risks.log_rate)


@lru_cache(maxsize=8)
def _curve(score: Score, power: float) -> tuple[Floats, Floats]:
    """g on a grid fine enough for six digits. One table read both ways inverts exactly, with no solver."""
    ratio = np.geomspace(TINY, 1 / TINY, 20_001)
    if score == "anscombe":
        curve = boxcox(ratio, 1 - power / 3)
    else:
        deviance = 2 * (ratio * boxcox(ratio, 1 - power) - boxcox(ratio, 2 - power))
        curve = np.sign(ratio - 1) * np.sqrt(np.maximum(deviance, 0))
    ratio[0] = 0
    return np.append(-1 / TINY, ratio), np.maximum.accumulate(np.append(curve[0] - 1 / TINY, curve))
