"""The one model behind every alert and every piece of advice. For period t,

    log(A/E)ₜ = level + slope × t + change(t) + season + weather + monthly noise + sampling and development error

where the change is none, a step, a trend that begins, or a spell that passes. Given the change, its date and the
sizes of the noises, this is a normal linear model. Every combination is fitted by generalised least squares and
weighted by its marginal likelihood (Bayesian model averaging). The odds of a recent step are then the
Shiryaev-Roberts statistic.
"""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy.special import logsumexp

from insurance_monitor.arrays import Flags, Floats, divide
from insurance_monitor.checks.drift.distribution import SCORES, Distribution
from insurance_monitor.checks.drift.prior import PASSING, STEP, TREND, Prior, changes, noises
from insurance_monitor.checks.drift.series import SYMMETRIC, RatioSeries

NEGLIGIBLE = 9.0  # a size cap: a noise that is this far behind in log likelihood is dropped
SUPPORTED = 3.0  # the usual log Bayes factor for strong evidence
SETTLED = 0.05  # derived: a path that moves less than this leaves a second-order error under a thousandth
MOST_FITS = 7  # a size cap


class _Products:
    """For each noise, the products x′Σ⁻¹z of the log ratios, the bases and the changes, around one ``path``."""

    def __init__(self, series: RatioSeries, prior: Prior, path: Floats) -> None:
        self.series, self.prior, self.path, size = series, prior, path, len(path)
        self.changes = each = changes(size, series.per_year, series.showing is not None)
        years = (np.arange(size) + 0.5 - size) / series.per_year - prior.set_for
        elapsed = (size - each.first) / series.per_year + prior.ahead
        self.ahead = np.select([each.kind == STEP, each.kind == TREND], [1.0, elapsed])
        self.seen = each.paths * (1.0 if series.showing is None else series.showing) ** each.shown[:, None]
        # A right model has allowed for the changes that came before it was set, and for no others.
        at_setting = np.where(each.kind == TREND, self.ahead - (prior.ahead - prior.set_for), self.ahead)
        allowed = at_setting * (each.first < prior.set_in)
        self.bases = np.array([np.ones(size), years, np.arange(size) < prior.unseen])

        pooling, (y, variance) = series.pooling, series.around(path)
        log_chance, covariances, *self.noises = noises(size, series.per_year, prior.climate)
        shared = np.reshape(series.shared, (-1, size)) @ pooling.T
        covariances = pooling @ covariances @ pooling.T + np.diag(variance + 1e-9) + shared.T @ shared
        self.precision = np.linalg.inv(covariances)
        self.log_chance = log_chance - np.linalg.slogdet(covariances)[1] / 2
        self.y, self.moving = y, pooling @ self.seen.T
        # Most changes are flat over a run of periods, and their products are sums over a square.
        sums = np.pad((pooling.T @ self.precision @ pooling).cumsum(1).cumsum(2), ((0, 0), (1, 0), (1, 0)))
        first, stop = each.first, each.stop
        self.own = sums[:, stop, stop] - 2 * sums[:, first, stop] + sums[:, first, first]
        shaped = (each.kind == TREND) | (each.shown > 0)
        self.own[:, shaped] = (self.precision @ self.moving[:, shaped] * self.moving[:, shaped]).sum(axis=1)
        evenly = self.precision.sum(axis=1)
        self.own += allowed * (allowed * evenly.sum(axis=1, keepdims=True) - 2 * evenly @ self.moving)
        self.seen, self.moving = self.seen - allowed[:, None], self.moving - allowed
        self.ahead = self.ahead - allowed

    def with_bases(self, bases: Floats) -> tuple[Floats, Floats, Floats]:
        fixed = np.column_stack([self.y, self.series.pooling @ bases.T])
        weighted = fixed.T @ self.precision
        return weighted @ fixed, weighted @ self.moving, self.own


class Posterior:
    """Arrays are shaped (noises, bases, changes).

    Args:
        earlier: Changes that are taken as given, so that another can be sought.
        hint: Each change's log Bayes factor in another view of the same claims. The two views are averaged.
    """

    def __init__(self, data: _Products, earlier: Sequence[int] = (), hint: Floats | None = None) -> None:
        self.data, self.earlier, self.changes, prior = data, list(earlier), data.changes, data.prior
        self._bases = np.vstack([data.bases, data.seen[self.earlier]])
        self._ahead = np.array([1, prior.ahead - prior.set_for, 0, *data.ahead[self.earlier]])
        log_chance, variances = prior.bases()
        variances = np.column_stack(
            [variances, np.tile(self.changes.variance[self.earlier], (len(variances), 1))]
        )
        log_rate = np.log(self.changes.rate) - np.log(prior.rivals) * (self.changes.kind > 0)

        products = data.with_bases(self._bases)
        widest = self._fit(*products, variances.max(axis=0, keepdims=True))[:, 0] + data.log_chance[:, None]
        behind = (each.max() - each for each in (widest[:, 0], (widest + log_rate).max(axis=1)))
        self._kept = np.minimum(*behind) < NEGLIGIBLE
        fixed, cross, own = (each[self._kept] for each in products)
        log_weight = self._fit(fixed, cross, own, variances)
        log_weight += data.log_chance[self._kept, None, None] + log_chance[:, None]
        top = log_weight.max(axis=(0, 1))
        weight = np.exp(log_weight - top)
        by_change = top + np.log(weight.sum(axis=(0, 1)))
        self.log_factors = by_change - by_change[0]
        factors = self.log_factors if hint is None else np.logaddexp(self.log_factors, hint) - np.log(2)
        total = float(logsumexp(factors + log_rate))
        self.chances, self._supported = np.exp(factors + log_rate - total), factors > SUPPORTED
        self._weight = weight * (self.chances / weight.sum(axis=(0, 1)))
        self.log_likelihood = total + by_change[0] + log_rate[self.earlier].sum()
        # The first base is a right model with no trend, and the first change is none.
        self.evidence = float(self.log_likelihood - logsumexp(log_weight[:, 0, 0]))

    def _fit(self, fixed: Floats, cross: Floats, own: Floats, variances: Floats) -> Floats:
        """The log marginal likelihoods. Each change is added to the bases by a rank-one update."""
        information = fixed[:, None, 1:, 1:] + np.eye(variances.shape[1]) / variances[:, None, :]
        self._covariance = np.linalg.inv(information)
        self._base = (self._covariance @ fixed[:, None, 1:, :1])[..., 0]
        self._absorbed = self._covariance @ cross[:, None, 1:]
        signal = cross[:, None, 0] - (self._base[:, :, None] @ cross[:, None, 1:])[:, :, 0]
        left = own[:, None] - np.einsum("hgpj,hpj->hgj", self._absorbed, cross[:, 1:])
        self._variance = 1 / (left.clip(0) + 1 / self.changes.variance)
        self._size = signal * self._variance
        misfit = fixed[:, None, 0, 0] - np.einsum("hgp,hp->hg", self._base, fixed[:, 1:, 0])
        misfit += np.linalg.slogdet(information)[1] + np.log(variances).sum(axis=1)
        return (signal * self._size + np.log(self._variance / self.changes.variance) - misfit[..., None]) / 2

    def _distribution(self, bases: Floats, moves: Floats, direction: float) -> Distribution:
        """Of a linear function of the terms. Changes of one kind in one quarter are taken together as one normal."""
        lever = moves - np.einsum("p,hgpj->hgj", bases, self._absorbed)
        mean = (self._base @ bases)[..., None] + lever * self._size
        variance = (self._covariance @ bases @ bases)[..., None] + lever**2 * self._variance
        each = self.changes
        group = (each.first * 4 // self.data.series.per_year * (each.kind != PASSING)) * 4 + each.kind
        # Whether claims have gone wrong is one question, and whether they may just have come right is another.
        since_end = (len(self.data.path) - each.stop) / self.data.series.per_year
        just_ended = (each.stop - each.first > 1) & (since_end <= 1 / 4)
        against = (self._means[1] * moves * direction < 0) & ~self._supported
        undoing = np.where(each.kind == PASSING, just_ended, against)
        members = (group[:, None] == np.unique(group)) & ~(undoing & bool(direction))[:, None]
        weight, total, squares = (
            (self._weight * term).sum(axis=0) @ members for term in (1, mean, variance + mean**2)
        )
        mean = divide(total, weight)
        return Distribution.of_mixture(
            weight.ravel(), mean.ravel(), (divide(squares, weight) - mean**2).ravel()
        )

    def level(self, direction: float = 0, *, today: bool = False) -> Distribution:
        """Of the accidents to be priced. With a ``direction``, it is taken that no change has gone against that.

        A trend that the actuary has given takes over from today.
        """
        prior, (bases, trends) = self.data.prior, self._growth
        back = prior.ahead * (today or prior.trend is not None)
        found = self._distribution(self._ahead - back * bases, self.data.ahead - back * trends, direction)
        return found if today else found.shifted(back * np.log1p(prior.trend or 0))

    def slope(self) -> Distribution:
        """The yearly growth in the log ratio from now on."""
        if (given := self.data.prior.trend) is not None:
            return Distribution((float(np.log1p(given)),) * len(SCORES))
        return self._distribution(*self._growth, 0)

    @property
    def _growth(self) -> tuple[Floats, Floats]:
        trends = np.where(self.changes.kind == TREND, 1.0, 0.0)
        return np.array([0, 1, 0, *trends[self.earlier]]), trends

    def moved_since(self, period: int, direction: float = 0) -> Distribution:
        lasting = self.changes.paths * (self.changes.kind != PASSING)[:, None]
        bases = np.vstack([self._bases[:3], lasting[self.earlier]])
        return self._distribution(
            bases[:, -1] - bases[:, period], lasting[:, -1] - lasting[:, period], direction
        )

    @cached_property
    def _means(self) -> tuple[Floats, Floats]:
        sizes = self._weight * self._size
        bases = np.einsum("hg,hgp->p", self._weight.sum(axis=2), self._base)
        return bases - np.einsum("hgj,hgpj->p", sizes, self._absorbed), sizes.sum(axis=(0, 1))

    @property
    def path(self) -> Floats:
        """The fitted log ratios, without season or noise."""
        return self._means[0] @ self._bases + self._means[1] @ self.data.seen

    @property
    def noise(self) -> tuple[float, float]:
        """The standard deviation of a period and of a year around the path, however large the book."""
        by_period, by_year = (
            float(np.sqrt(self._weight.sum(axis=(1, 2)) @ each[self._kept])) for each in self.data.noises
        )
        return by_period, by_year

    def size(self, change: int) -> float:
        if change in self.earlier:
            return float(self._means[0][3 + self.earlier.index(change)])
        return float(divide(self._means[1][change], self.chances[change]))

    def likeliest(self, among: Flags | bool = True) -> int | None:
        """Of the likeliest kind, if one of those changes is more likely than not, and on strong evidence."""
        chances = self.chances * (self._supported & among)
        kind = np.bincount(self.changes.kind, chances).argmax()
        return int((chances * (self.changes.kind == kind)).argmax()) if chances.sum() > 0.5 else None

    def cause(self, direction: float) -> int | None:
        """The lasting change that has moved the level that way, if the evidence points to one."""
        lasting = np.isin(self.changes.kind, (STEP, TREND))
        first, unseen = self.changes.first, self.data.prior.unseen
        found = [n for n in self.earlier if lasting[n] and self.size(n) * direction > 0]
        found += filter(None, [self.likeliest(lasting & (self._means[1] * direction > 0))])
        return max(
            found, key=lambda n: (first[n] >= unseen, abs(self.size(n)) * self.data.ahead[n]), default=None
        )


def fit(series: RatioSeries, prior: Prior, hint: Floats | None = None) -> tuple[Posterior, Posterior]:
    """Around a right model, as a test should be, and then around the fitted path and with any further changes."""
    fitted = first = Posterior(_Products(series, prior, np.zeros(len(series.actual))), hint=hint)
    for _ in range(MOST_FITS):
        moved = np.abs(series.pooling @ (fitted.path - fitted.data.path)).max(initial=0)
        if series.power != SYMMETRIC and moved > SETTLED:
            fitted = Posterior(
                _Products(series, prior, fitted.path), fitted.earlier, None if fitted.earlier else hint
            )
        elif better := _with_another_change(fitted):
            fitted = better
        else:
            break
    return first, fitted


def _with_another_change(fitted: Posterior) -> Posterior | None:
    """Two steps can pass for one trend, so each kind is tried first, and chosen again once its partner is known."""
    each, given = fitted.changes, cache(lambda n: Posterior(fitted.data, [*fitted.earlier, n]))
    pairs = []
    for kind in (STEP, TREND, PASSING):
        chances = fitted.chances * (each.kind == kind)
        start = int(chances.argmax())
        other = given(start).likeliest() if fitted.log_factors[start] > SUPPORTED else None
        if other and (again := given(other).likeliest()):
            # The later one is left open, with all its possible dates.
            pairs.append(given(min(again, other, key=lambda n: (each.kind[n] != PASSING, each.first[n]))))
    best = max(pairs, key=lambda pair: pair.log_likelihood, default=None)
    return best if best and best.log_likelihood > fitted.log_likelihood else None
