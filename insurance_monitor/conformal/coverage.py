"""The coverage table: how intervals fared, overall and by decile of prediction and by segment."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import ndtri

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.conformal.methods import Bounds
from insurance_monitor.conformal.predictor import Predictor
from insurance_monitor.conformal.results import CoverageRow, IntervalPerformance
from insurance_monitor.conformal.samples import Outcomes, Sample, Side

BAND = float(ndtri(0.975))


@dataclass(frozen=True)
class Groups:
    """Names, the real number of rows under each, and the group of each entry of a sample."""

    names: list[str]
    rows: Floats
    codes: Ints


@dataclass(frozen=True)
class Tally:
    """Outcomes, ready to be counted by group."""

    outcomes: Outcomes

    @cached_property
    def sample(self) -> Sample:
        return self.outcomes.sample()

    def by(self, names: list[str], codes: Ints) -> Groups:
        rows = np.bincount(codes, self.outcomes.usable, minlength=len(names)) * self.outcomes.share
        return Groups(names, rows.astype(np.float64), codes[self.sample.row])

    @cached_property
    def overall(self) -> Groups:
        return Groups(["all"], np.array([self.sample.weight.sum()]), np.zeros(len(self.sample), np.intp))

    @cached_property
    def deciles(self) -> Groups:
        """Equal predictions share a bin, so a tariff with few levels has fewer than ten."""
        rate = self.outcomes.risks.rate
        ordered = np.sort(rate[self.outcomes.usable])
        edges = np.unique(ordered[np.maximum(np.arange(1, 10) * len(ordered) // 10 - 1, 0)])
        edges = edges[edges < ordered[-1]]
        codes = np.zeros(len(rate), np.int8)
        for edge in edges:
            codes += rate > edge
        return self.by([str(number + 1) for number in range(len(edges) + 1)], codes.astype(np.intp))


@dataclass(frozen=True)
class Trial:
    """One predictor's intervals at one level, set against a sample.

    Attributes:
        error: The standard error that development adds to the miss rate, as a share of it.
    """

    predictor: Predictor
    sample: Sample
    level: float
    side: Side = "two-sided"
    error: float = 0.0

    @cached_property
    def bounds(self) -> Bounds:
        return self.predictor.bounds(self.sample.risks, self.level, self.side)

    @cached_property
    def _weighted(self) -> dict[str, Floats]:
        sample, (lower, upper) = self.sample, self.bounds
        attainable = np.where(
            np.isinf(upper), 1.0, self.predictor.attainable(sample.risks, self.level, self.side)
        )
        # An upper bound has no lower end, and its interval score is the scaled quantile loss.
        width, tails = (upper, 1) if self.side == "upper" else (upper - lower, 2)
        overshoot = np.maximum(sample.outcome - upper, 0) + np.maximum(lower - sample.outcome, 0)
        columns = {
            "mean_prediction": sample.risks.rate,
            "attainable": attainable,
            "below": sample.outcome < lower,
            "above": sample.outcome > upper,
            "width": width,
            "interval_score": width + tails / (1 - self.level) * overshoot,
        }
        return {name: values * sample.weight for name, values in columns.items()}

    def table(self, groups: Groups) -> dict[str, list[Any]]:
        """One row a group. The interval score is that of Gneiting and Raftery (2007): lower is better."""
        weight = np.bincount(groups.codes, self.sample.weight, len(groups.names))
        seen = weight > 0
        weight, rows = weight[seen], groups.rows[seen]
        sums = {name: np.bincount(groups.codes, x, len(seen))[seen] for name, x in self._weighted.items()}
        below, above = (np.minimum(sums[name] / rows, 1) for name in ("below", "above"))
        miss = np.minimum(below + above, 1)
        least, most = _band(miss, rows, self.error)
        columns = {
            "mean_prediction": sums["mean_prediction"] / weight,
            "coverage": 1 - miss,
            "coverage_low": 1 - most,
            "coverage_high": 1 - least,
            "attainable": sums["attainable"] / weight,
            "below": below,
            "above": above,
            "width": sums["width"] / weight,
            "interval_score": sums["interval_score"] / weight,
        }
        return {
            "group": list(compress(groups.names, seen)),
            "rows": np.rint(rows).astype(np.int64).tolist(),
            **{name: values.tolist() for name, values in columns.items()},
        }

    def rows(self, groups: Groups) -> tuple[CoverageRow, ...]:
        table = self.table(groups)
        table |= {name: [finite(x) for x in table[name]] for name in ("width", "interval_score")}
        return tuple(CoverageRow(*row) for row in zip(*table.values(), strict=True))

    def summary(self, bounds: Bounds | None = None) -> IntervalPerformance:
        """Of these bounds, or of others."""
        (lower, upper), outcome, weight = bounds or self.bounds, self.sample.outcome, self.sample.weight
        inside, claimant = (lower <= outcome) & (outcome <= upper), outcome != 0
        return IntervalPerformance(
            coverage=float(np.average(inside, weights=weight)),
            claimants=float(np.average(inside, weights=weight * claimant)) if claimant.any() else None,
            width=finite(np.average(upper - lower, weights=weight)),
        )


def _band(miss: Floats, rows: Floats, error: float) -> Bounds:
    """Wilson's 95% band, each arm combined with the development error that all the rows share."""
    pull = BAND**2 / rows
    centre = (miss + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * miss * (1 - miss) + pull**2 / 4) / (1 + pull)
    down, up = (np.hypot(reach + sign * (centre - miss), BAND * error * miss) for sign in (-1, 1))
    return np.maximum(miss - down, 0), np.minimum(miss + up, 1)


def finite(value: Any) -> float | None:
    """For JSON, where an unbounded figure is null."""
    return float(value) if np.isfinite(value) else None
