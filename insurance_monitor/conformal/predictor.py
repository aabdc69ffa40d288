"""Calibrated intervals for one target. The monthly run and the notebook API both use this."""

from dataclasses import dataclass, replace
from typing import Annotated, Self, get_args

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import ndtri

from insurance_monitor.arrays import Floats, Ints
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
# Measured on 100 to 10,000 claims: a fifth leaves large books' slopes noisier, and a half small books' ranks.
FITTED_SHARE = 1 / 3

Model = Annotated[AmountModel | CountModel, Field(discriminator="kind")]


@dataclass(frozen=True)
class Predictor:
    """Everything needed to issue intervals at any level.

    Attributes:
        model: The outcome's distribution, fitted on policies that are not ranked.
        dispersion: The root mean square Tweedie-Pearson residual, for the parametric baseline.
        signed: Whether outcomes can be negative. If not, no bound is.
        ranks: The calibration scores of the whole book, for each side.
        segments: The same for each level of the feature ``segment``.
        whole: The distribution fitted on every row. It says what coverage is attainable and which tails lie
            beyond the claims seen, and narrows no interval. It is None where ``model`` saw every row: in the
            parametric baseline, which ranks nothing, and in release 0.1.0.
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
    whole: Model | None = None

    @classmethod
    def calibrate(
        cls,
        target: Target,
        sample: WeightedSample,
        settings: IntervalSettings,
        training: WeightedSample | None = None,
    ) -> Self:
        """Fit on some policies of ``sample``, with ``training`` if there is any, and rank the others."""
        if not sample.size:
            raise TooLittleDataError(
                f"There is no row with a prediction and an outcome to calibrate {target} on."
            )
        names, strata = _segments(sample.risks, settings.segment)
        sample = sample.at_most(MAX_ZERO_ROWS, sample.outcome == 0, strata if names else None)
        power = DEFAULT_POWER[target] if settings.power is None else settings.power
        residual, whole = Residual(settings.score, power), _fit(target, sample)
        pearson = Residual("tweedie", power).of(sample.outcome, sample.risks)
        baseline = cls(
            target,
            "parametric",
            residual,
            whole,
            spread=None,
            dispersion=float(np.sqrt(np.average(pearson**2, weights=sample.weight))),
            signed=bool((sample.outcome < 0).any()),
            uses_frequency=sample.risks.frequency is not None,
            ranks=_unranked(sample.size),
            segment=None,
            segments={},
            set_aside=sample.set_aside,
        )
        if settings.method == "parametric":
            return baseline
        fitting, ranked = sample.split(FITTED_SHARE)
        model, spread = _fit(target, fitting, training), None
        if settings.method == "locally_weighted":
            rows = (training or fitting).at_most(MAX_FITTED)
            spread = SpreadModel.fit(rows.risks, residual.of(rows.outcome, rows.risks), rows.weight)

        def ranks(rows: WeightedSample) -> dict[Side, Ranks]:
            scores = _score(settings.method, model, residual, spread, rows.risks).scores(rows.outcome)
            return {side: Ranks.of(each, rows.weight) for side, each in scores.items()}

        present, codes = _segments(ranked.risks, settings.segment)
        own = {name: ranks(ranked.where(codes == at)) for at, name in enumerate(present)}
        return replace(
            baseline,
            method=settings.method,
            model=model,
            spread=spread,
            ranks=ranks(ranked),
            segment=settings.segment,
            segments={name: own.get(name, _unranked(0)) for name in names},
            whole=whole,
        )

    @property
    def size(self) -> int:
        """The rows that stand behind the bounds."""
        return self.ranks["upper"].size

    @property
    def conformal(self) -> bool:
        """Whether the bounds come from ranking rows that no fit has seen."""
        return self.whole is not None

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
        if isinstance(score, PitScore) and isinstance(seen := self.whole or self.model, AmountModel):
            upper[~seen.supports(risks, 1 - level)] = np.inf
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
        whole = (self.whole or self.model).given(risks)
        if self.method != "distributional":
            return np.maximum(1 - whole.p_nonzero, level)
        threshold, fitted = self._thresholds(risks, level, side), self.model.given(risks)
        lower, upper = PitScore(fitted).bounds(threshold, side)
        two_tails = side == "two-sided" and (self.signed or lower.any())
        meant, miss = (
            each.tails(upper)[1] + (each.tails(lower)[0] if two_tails else 0) for each in (fitted, whole)
        )
        exact = meant > -threshold * (1 - 1e-6)  # rounding guard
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


def _unranked(rows: int) -> dict[Side, Ranks]:
    return dict.fromkeys(get_args(Side), Ranks(rows, (), ()))


def _fit(target: Target, sample: WeightedSample, training: WeightedSample | None = None) -> Model:
    return CountModel.fit(sample) if target == "count" else AmountModel.fit(sample, target, training)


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
