"""Simulates  total = model × level and trend × weather, as claims and large losses, plus events.

The level and trend are drawn from the indication's posterior. Claims are compound Poisson, and those above the cap
have a Pareto tail. Events are drawn from the book's own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.checks.drift.results import Part
from insurance_monitor.checks.events.costs import UNSEEN_EVENT
from insurance_monitor.errors import InputError
from insurance_monitor.forecasting.results import Covers, Forecast, Source, Surge, Variability
from insurance_monitor.indication.answer import draw_parts, is_held, membership
from insurance_monitor.terms import ANNUAL, years_ahead

HIGHEST_LEVEL = 0.995
DRAWS, MOST_LARGE = 20_000, 60  # size caps: with these, the ends of a 99.5% range rest on 50 draws each
LEAST_INDEX = 1.2  # a cap on how heavy a fitted Pareto tail may be
EVENT_SPREAD = (
    0.5  # a judgement: on the log scale, how far the next event's size strays from one that was seen
)
# Judgements: the correlation of two perils before any is measured, and the periods that this is worth.
USUAL_CORRELATION, PRIOR_PERIODS = 0.25, 24


@dataclass(frozen=True)
class Peril:
    """One run's view of one peril, and the covers to forecast. The parts are for policies of ``term_months``."""

    as_of: date
    parts: Sequence[Part]
    variability: Variability
    covers: Covers
    term_months: int = ANNUAL

    @property
    def months(self) -> tuple[Floats, Floats]:
        """Each accident month's share of the cost, with its season, and the years from the run to its middle."""
        place = self.covers.first_month + np.arange(len(self.covers.by_month))
        season = np.take(self.variability.season, self.as_of.month + place, mode="wrap")
        return np.multiply(self.covers.by_month, season), (place + 0.5) / 12

    @property
    def span(self) -> float:
        """The years over which the covers earn, had they earned evenly."""
        return 1 / (12 * float(np.square(self.covers.by_month).sum()))


def forecast(perils: Mapping[str, Peril], level: float = 0.9) -> Forecast:
    """With several perils, their ``expected`` add up and their ranges do not."""
    if not 0 < level <= HIGHEST_LEVEL:
        raise InputError(
            f"--level is {level:g} and must be above 0 and at most {HIGHEST_LEVEL}, such as 0.9."
        )
    rng, ends = np.random.default_rng(0), [(1 - level) / 2, (1 + level) / 2]
    events = _events(list(perils.values()), rng)
    drawn = [_Drawn(each, shares, rng) for each, shares in zip(perils.values(), events, strict=True)]
    own = {
        name: _summary([each], each.ordinary, level, ends) for name, each in zip(perils, drawn, strict=True)
    }
    if len(drawn) == 1:
        return replace(next(iter(own.values())), perils={name: each for name, each in own.items() if name})
    scores = rng.multivariate_normal(
        np.zeros(len(drawn)), _correlations(list(perils.values())), DRAWS, method="cholesky"
    )
    # Iman and Conover (1982): each peril's draws are put in the order of correlated normal scores.
    together = sum(
        np.sort(each.ordinary)[ranks]
        for each, ranks in zip(drawn, scores.argsort(0).argsort(0).T, strict=True)
    )
    total = _summary(drawn, np.asarray(together), level, ends)
    apart = _half_width(sum(each.ordinary + rng.permutation(each.events) for each in drawn), ends)
    return replace(
        total, sources=total.sources | {"dependence": (total.upper - total.lower) / 2 - apart}, perils=own
    )


class _Drawn:
    """One peril's draws. ``alone`` has each source's part in them."""

    def __init__(self, peril: Peril, event_shares: Floats, rng: np.random.Generator) -> None:
        parts, varied, (weights, years) = peril.parts, peril.variability, peril.months
        cells, inside = np.array(peril.covers.by_segment) * weights.sum(), membership(parts)
        ahead, spreads = float(weights @ years / weights.sum()), [part.spread for part in parts]
        lead = years_ahead(peril.term_months)
        moved = np.log1p([part.trend for part in parts]) * (ahead - lead)
        trend = np.array([each.trend for each in spreads])
        of_trend = trend * max(ahead / lead, 0) ** 2
        stretch = np.sqrt(1 - trend + of_trend)
        ordinary = [replace(part, level=part.spread.ordinary or part.level) for part in parts]
        medians, loaded = (
            np.array([part.level.median / (1 + is_held(part, parts)) for part in each])
            for each in (ordinary, parts)
        )
        logs = medians + moved + (draw_parts(ordinary, DRAWS, rng) - medians) * stretch
        usual, indicated, level = (
            np.exp(each @ inside) @ cells for each in (medians + moved, loaded + moved, logs)
        )
        # The indication may take the model to hold its events already. Here they are counted, if that is more.
        seen = (
            sum(each.share for each in varied.surges)
            * _credibility(len(varied.surges))
            / max(varied.years, 1)
        )
        self.model, self.premium = float(sum(peril.covers.by_segment)), peril.covers.premium
        self.expected = float(max(indicated, usual * (1 + seen)))

        # Covers that earn over longer than a year meet more of the weather, and so less of any one year's.
        weather = np.linalg.norm([part.spread.weather for part in parts if not part.conditions]) / np.sqrt(
            max(peril.span, 0.25)
        )
        swing = rng.lognormal(-(weather**2) / 2, weather, DRAWS)
        mean, size = level * swing, max(varied.dispersion, 1e-9) / 2
        capped = rng.gamma(rng.poisson(mean * (1 - varied.excess) / size), size)
        large = _large_losses(mean, varied, rng)
        self.ordinary, self.events = capped + large, (event_shares + self.expected / usual - 1 - seen) * level

        variances = np.square(
            [part.level.width * (row @ cells) for part, row in zip(ordinary, inside, strict=True)]
        )
        shares = {
            "trend": divide(variances @ of_trend, variances @ stretch**2),
            "development": divide(variances @ [each.development for each in spreads], variances @ stretch**2),
        }
        self.alone: dict[Source, Floats] = {
            "level": (level - usual) * np.sqrt(np.maximum(1 - shares["trend"] - shares["development"], 0)),
            "development": (level - usual) * np.sqrt(shares["development"]),
            "trend": (level - usual) * np.sqrt(shares["trend"]),
            "weather": usual * (swing - 1),
            "events": self.events,
            "large_losses": large - mean * varied.excess,
            "other_claims": capped - mean * (1 - varied.excess),
        }


def _summary(drawn: Sequence[_Drawn], ordinary: Floats, level: float, ends: list[float]) -> Forecast:
    lower, upper = np.quantile(ordinary + sum(each.events for each in drawn), ends).tolist()
    sources = {name: _half_width(sum(each.alone[name] for each in drawn), ends) for name in drawn[0].alone}
    premiums = [each.premium for each in drawn if each.premium is not None]
    model, expected = (sum(getattr(each, name) for each in drawn) for name in ("model", "expected"))
    return Forecast(
        level, model, expected, lower, upper, sources, sum(premiums) if len(premiums) == len(drawn) else None
    )


def _half_width(draws: Floats | int, ends: list[float]) -> float:
    return float(np.ptp(np.quantile(draws, ends)) / 2)


def _large_losses(mean: Floats, varied: Variability, rng: np.random.Generator) -> Floats:
    """The tail's index is the one whose mean is the book's own mean excess."""
    if not varied.excess:
        return np.zeros(len(mean))
    average, counts = varied.excess / varied.large_claims, rng.poisson(mean * varied.large_claims)
    index, drawn = max(1 + varied.cap / average, LEAST_INDEX), np.minimum(counts, MOST_LARGE)
    sizes = np.bincount(
        np.repeat(np.arange(len(mean)), drawn), rng.pareto(index, drawn.sum()) * (index - 1), len(mean)
    )
    return average * (counts + (sizes - drawn) * np.sqrt(divide(counts, drawn))).clip(0)


def _credibility(events: int) -> float:
    """A book's one storm may be its worst in decades: n / (n + 1) of their rate is taken to go on."""
    return events / (events + 1)


def _events(perils: Sequence[Peril], rng: np.random.Generator) -> Floats:
    """Their cost as a share of each peril's, shaped (perils, draws). Those that overlap in time strike together.

    Each past event recurs at a rate that is itself uncertain, and so does half of one that is not yet seen.
    """
    kinds: list[tuple[Surge, Floats]] = []
    for n, surge in sorted(
        ((n, each) for n, peril in enumerate(perils) for each in peril.variability.surges),
        key=lambda each: each[1].first,
    ):
        if not kinds or surge.first > kinds[-1][0].last:
            kinds.append((surge, np.zeros(len(perils))))
        kinds[-1][1][n] += surge.share
    sizes = np.array(
        [*(each[1] for each in kinds), [UNSEEN_EVENT * each.variability.more_events for each in perils]]
    )
    span, years = perils[0].span, max(max(each.variability.years for each in perils), 1)
    counts = rng.poisson(
        rng.gamma([_credibility(len(kinds))] * len(kinds) + [0.5], span / years, (DRAWS, len(sizes)))
    )
    draw, kind = (np.repeat(each.ravel(), counts.ravel()) for each in np.indices(counts.shape))
    scale = rng.lognormal(-(EVENT_SPREAD**2) / 2, EVENT_SPREAD, len(draw)) / span
    return np.array([np.bincount(draw, each[kind] * scale, DRAWS) for each in sizes.T])


def _correlations(perils: Sequence[Peril]) -> Floats:
    """Of the periods' residuals, which hold shared weather and the accidents that claim on several perils."""
    size, lengths = len(perils), {len(each.variability.residuals) for each in perils}
    usual = np.full((size, size), USUAL_CORRELATION) + (1 - USUAL_CORRELATION) * np.eye(size)
    periods = min(lengths) if max(lengths) <= 2 * min(lengths) else 0  # else their periods are not alike
    residuals = np.array(
        [each.variability.residuals[len(each.variability.residuals) - periods :] for each in perils]
    )
    scores = divide(residuals, np.linalg.norm(residuals, axis=1, keepdims=True))
    measured = scores @ scores.T
    np.fill_diagonal(measured, 1)
    return (periods * measured + PRIOR_PERIODS * usual) / (periods + PRIOR_PERIODS)
