"""Calibrated intervals for one target. The monthly run and the notebook API both use this."""

from dataclasses import dataclass, replace
from typing import Annotated, Self, get_args

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import ndtri

from insurance_monitor.arrays import Flags, Floats, Ints
from insurance_monitor.claim_sizes import cap_clusters
from insurance_monitor.config.intervals import IntervalSettings, Method
from insurance_monitor.conformal.amounts import MAX_FITTED, AmountModel
from insurance_monitor.conformal.counts import CountModel
from insurance_monitor.conformal.ranks import Ranks, rows_needed
from insurance_monitor.conformal.residuals import Residual
from insurance_monitor.conformal.results import Target
from insurance_monitor.conformal.samples import MAX_ZERO_ROWS, Risks, Side, WeightedSample, group_codes
from insurance_monitor.conformal.scores import Bounds, PitScore, ResidualScore
from insurance_monitor.conformal.spread import SpreadModel
from insurance_monitor.errors import InputError, TooLittleDataError

DEFAULT_POWER = {"cost": 1.5, "severity": 2.0, "count": 1.0}  # the usual Tweedie, gamma and Poisson powers
MAX_SEGMENTS = 50  # size cap
# The default is fitted on the rows that it ranks, and one rank more makes up for that. Measured by
# benchmarks/intervals_edges.py: without it, 90% intervals on 19 rows cover 89.2%.
SPARE_RANKS = 1

Model = Annotated[AmountModel | CountModel, Field(discriminator="kind")]


@dataclass(frozen=True)
class Predictor:
    """Everything needed to issue intervals at any level.

    Attributes:
        model: The outcome's distribution. Every method has one, to say what coverage is attainable.
        dispersion: The root mean square Tweedie-Pearson residual, for the parametric baseline.
        signed: Whether outcomes can be negative. If not, no bound is.
        ranks: The calibration scores of the whole book, for each side.
        segments: The same for each level of the feature ``segment``.
    """

    target: Target
    method: Method
    residual: Residual
    model: Model
    spread: SpreadModel | None
    dispersion: float
    signed: bool
    uses_frequency: bool
    ranks: dict[Side, Ranks]
    segment: str | None
    segments: dict[str, dict[Side, Ranks]]
    set_aside: int

    @classmethod
    def calibrate(
        cls,
        target: Target,
        sample: WeightedSample,
        settings: IntervalSettings,
        training: WeightedSample | None = None,
    ) -> Self:
        """Fit the outcome's distribution, then rank the scores of ``sample``.

        A spread model learns from ``training``, or failing that from half the rows, which then take no
        part in the ranking.
        """
        _, strata = _segments(sample.risks, settings.segment)
        sample = sample.at_most(MAX_ZERO_ROWS, sample.outcome == 0, strata)
        if not sample.size:
            raise TooLittleDataError(
                f"There is no row with a prediction and an outcome to calibrate {target} on."
            )
        power = DEFAULT_POWER[target] if settings.power is None else settings.power
        residual, spread = Residual(settings.score, power), None
        if target == "severity":
            sample = replace(sample, weight=cap_clusters(sample.policy, sample.weight))
        model = CountModel.fit(sample) if target == "count" else AmountModel.fit(sample, target, training)
        pearson = Residual("tweedie", power).of(sample.outcome, sample.risks)
        dispersion = float(np.sqrt(np.average(pearson**2, weights=sample.weight)))
        signed = bool((sample.outcome < 0).any())
        if settings.method == "locally_weighted":
            if training is None:
                odd = sample.policy % 2 == 1
                training, sample = sample.where(odd), sample.where(~odd)
            training = training.at_most(MAX_FITTED)
            spread = SpreadModel.fit(
                training.risks, residual.of(training.outcome, training.risks), training.weight
            )
        scores = _score(settings.method, model, residual, spread, sample.risks).scores(sample.outcome)
        spare = SPARE_RANKS if settings.method == "distributional" else 0

        def ranks(rows: slice | Flags) -> dict[Side, Ranks]:
            return {side: Ranks.of(each[rows], sample.weight[rows], spare) for side, each in scores.items()}

        names, codes = _segments(sample.risks, settings.segment)
        return cls(
            target,
            settings.method,
            residual,
            model,
            spread,
            dispersion,
            signed,
            uses_frequency=sample.risks.frequency is not None,
            ranks=ranks(slice(None)),
            segment=settings.segment,
            segments={name: ranks(codes == at) for at, name in enumerate(names)},
            set_aside=sample.set_aside,
        )

    @property
    def size(self) -> int:
        return self.ranks["upper"].size

    @property
    def features(self) -> list[str]:
        """The features that scoring needs."""
        names = [] if self.spread is None else [*self.spread.numeric, *self.spread.text]
        return [*names, self.segment] if self.segment is not None and self.segment not in names else names

    def bounds(self, risks: Risks, level: float, side: Side = "two-sided") -> Bounds:
        """The upper bound is infinite where the sample is too small to place it."""
        if not 0 < level < 1:
            raise InputError(f"The level is {level}, but must lie between 0 and 1. Write 90% as 0.9.")
        if side not in get_args(Side):
            raise InputError(f"The side is '{side}', but must be 'two-sided' or 'upper'.")
        if self.uses_frequency != (risks.frequency is not None):
            raise InputError(
                "Give the predicted frequency both when calibrating and when scoring, or at neither."
            )
        if self.method == "parametric":
            return self.baseline(risks, level, side)
        score = _score(self.method, self.model, self.residual, self.spread, risks)
        threshold = self._thresholds(risks, level, side)
        lower, upper = score.bounds(threshold, side)
        if isinstance(score, PitScore):
            upper[~score.distribution.supports(1 - level)] = np.inf
        lower[np.isinf(threshold)], upper[np.isinf(threshold)] = -np.inf, np.inf
        return self._possible(lower, upper, risks)

    def baseline(self, risks: Risks, level: float, side: Side = "two-sided") -> Bounds:
        """The parametric interval, e μ ± z σ √e μ^(p/2). It is not conformal."""
        z = ndtri(level if side == "upper" else (1 + level) / 2)
        reach = np.full(len(risks), z * self.dispersion if self.size >= rows_needed(level) else np.inf)
        lower, upper = ResidualScore(Residual("tweedie", self.residual.power), risks).bounds(reach, side)
        return self._possible(lower, upper, risks)

    def attainable(self, risks: Risks, level: float, side: Side = "two-sided") -> Floats:
        """The coverage each row should have: the level, or more where zero or a whole count overshoots it."""
        score = PitScore(self.model.given(risks))
        if self.method != "distributional":
            return np.maximum(1 - score.distribution.p_nonzero, level)
        threshold = self._thresholds(risks, level, side)
        lower, upper = score.bounds(threshold, side)
        miss = score.distribution.tails(upper)[1]
        if side == "two-sided" and (self.signed or lower.any()):
            miss += score.distribution.tails(lower)[0]
        exact = miss > -threshold * (1 - 1e-6)  # rounding guard
        return np.where(exact, level, np.maximum(1 - miss, level))

    def intervals(self, risks: Risks, level: float, side: Side) -> pl.DataFrame:
        if not (usable := risks.usable).all():
            raise InputError(
                f"A prediction or exposure is missing, negative or infinite on {(~usable).sum():,} rows, "
                f"first on row {usable.argmin() + 1:,}. Mend them or leave them out."
            )
        lower, upper = self.bounds(risks, level, side)
        return pl.DataFrame({"lower": lower, "point": risks.point, "upper": upper})

    def _thresholds(self, risks: Risks, level: float, side: Side) -> Floats:
        """A segment that is new, or too small for the level, takes the whole book's threshold."""
        book = self.ranks[side].threshold(level)
        if self.segment is None:
            return np.full(len(risks), book)
        names, codes = group_codes(risks.columns([self.segment]).to_series())
        own = np.array([self.segments.get(name, self.ranks)[side].threshold(level) for name in names])
        return np.where(np.isinf(own), book, own)[codes]

    def _possible(self, lower: Floats, upper: Floats, risks: Risks) -> Bounds:
        """Drop values that the outcome cannot take."""
        if self.target == "count":
            lower, upper = np.ceil(lower - 1e-9), np.floor(upper + 1e-9)  # rounding guard
        if not self.signed:
            lower, upper = np.maximum(lower, 0) + 0.0, np.maximum(upper, 0)
        covered = risks.exposure > 0
        return np.where(covered, np.minimum(lower, upper), 0), np.where(covered, upper, 0)


def _score(
    method: Method, model: Model, residual: Residual, spread: SpreadModel | None, risks: Risks
) -> PitScore | ResidualScore:
    if method == "distributional":
        return PitScore(model.given(risks))
    return ResidualScore(residual, risks, spread(risks) if spread else 1.0, model.given(risks).p_nonzero)


def _segments(risks: Risks, feature: str | None) -> tuple[list[str], Ints]:
    if feature is None:
        return [], np.zeros(len(risks), np.intp)
    names, codes = group_codes(risks.columns([feature]).to_series())
    if len(names) > MAX_SEGMENTS:
        raise InputError(
            f"The segment '{feature}' has {len(names):,} levels, but at most {MAX_SEGMENTS} can each have "
            "their own calibration. Band it, or name another feature."
        )
    return names, codes
