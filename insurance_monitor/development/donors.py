"""Older claims, seen at the age that an open year has now and again today."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints, day_number, days, divide
from insurance_monitor.claim_sizes import point_masses
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.book import BookDevelopment
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.reserving import Reserves
from insurance_monitor.development.settlement import still_open
from insurance_monitor.experience import Experience
from insurance_monitor.periods import months_before

DEVELOPED, FEWEST_DONORS = 0.95, 30  # judgements: the years that may donate, and how many claims they need
ENOUGH_DONORS, MOST_DONOR_YEARS = 20_000, 5  # size caps
DONORS_PER_GROUP, NEIGHBOURS = 300, 15  # judgements: how finely donors are matched
# A judgement: a donor's growth is scaled up at most this much, lest a token reserve's leap be multiplied.
LARGEST_STRETCH = 2.0


@dataclass(frozen=True)
class Cohort:
    """Claims on one date. ``size`` is incurred over predicted severity, at the open year's prices."""

    size: Floats
    open: Flags
    days_known: Ints
    severity: Floats


@dataclass(frozen=True)
class Donors:
    """What became of claims like an open year's.

    Attributes:
        then: Those already reported at the same age; None where too few valuations go back that far.
        outcomes: Their sizes today.
        late: Today's sizes of those reported afterwards.
        fixed: The limit or fixed benefit at which each of ``outcomes`` settled, or NaN. It is passed on
            as it is, because it does not scale with predicted severity.
        late_fixed: The same for ``late``.
        developed: Whether the donor years are themselves near ultimate.
    """

    then: Cohort | None
    outcomes: Floats
    late: Floats
    fixed: Floats
    late_fixed: Floats
    developed: bool


class ClaimHistory:
    """Any claim's position on any date."""

    def __init__(self, experience: Experience, development: BookDevelopment) -> None:
        self.experience, self.development = experience, development
        self.year = experience.claims["accident_date"].dt.year().to_numpy()
        self.cover = experience.claims["cover"].to_numpy()
        self._reported = days(experience.claims["report_date"])

    def severity(self, covers: Ints) -> Floats:
        """Predicted cost per claim, or 1 where the model has none."""
        if "severity" not in self.experience.covers.columns:
            return np.ones(len(covers))
        predicted = self.experience.covers["severity"].gather(covers).to_numpy()
        return np.where(predicted > 0, predicted, 1.0)

    @cached_property
    def fixed_amounts(self) -> Floats:
        """Limits and fixed benefits: the positive amounts at which many claims have settled."""
        fixed = point_masses(self._settled[~np.isnan(self._settled)])
        return np.sort(fixed[fixed > 0])

    @cached_property
    def limit(self) -> float:
        """A fixed amount that no settled claim exceeds, or infinity."""
        fixed = self.fixed_amounts
        return float(fixed[-1]) if len(fixed) and fixed[-1] == np.nanmax(self._settled) else np.inf

    @cached_property
    def _settled(self) -> Floats:
        """Each claim's amount, or NaN while it is open."""
        latest = self.experience.latest
        if not self.experience.has_amounts:
            return np.full(latest.height, np.nan)
        amounts = latest["incurred"].to_numpy().round(8)
        return np.where(latest["open"].fill_null(False).to_numpy(), np.nan, amounts)

    def cohort(self, claims: Ints, years_back: Ints | int = 0) -> Cohort:
        """The claims as they stood that many years ago, trended by as many."""
        day = self._anniversaries[years_back]
        keys, incurred, is_open = self._positions
        row = np.searchsorted(keys, _key(claims, day), side="right") - 1
        row = np.where(keys[row] >> 32 == claims, row, 0)
        severity = self.severity(self.cover[claims])
        size = incurred[row] / severity * (1 + self.development.trend.rate) ** years_back
        return Cohort(size, is_open[row], day - self._reported[claims], severity)

    def donors(self, year: int) -> Donors:
        """From the nearest developed years, or failing that the oldest there are."""
        development = self.development
        shares = development.leading.shares
        older = [each for each in development.years[::-1] if each < year]
        developed = [each for each in older if abs(1 - shares[each - development.years[0]]) <= 1 - DEVELOPED]
        claims = self._claims_of(developed)
        enough = len(claims) >= FEWEST_DONORS
        if not enough:
            claims = self._claims_of(older[-max(len(developed) + 1, 2) :])
        back = year - self.year[claims]
        today = self.cohort(claims)
        outcomes = today.size * (1 + development.trend.rate) ** back * self._still_to_come(claims, today)

        late = self._reported[claims] > self._anniversaries[back]
        start = self.experience.history_start
        seen = ~late & (self._anniversaries[back] >= day_number(start) if start else True)
        then = self.cohort(claims[seen], back[seen]) if seen.sum() >= FEWEST_DONORS else None
        if late.sum() < FEWEST_DONORS:
            delay = self._reported[claims] - days(self.experience.claims["accident_date"])[claims]
            late = np.argsort(delay, kind="stable")[-FEWEST_DONORS:]
        fixed = np.where(np.isin(self._settled[claims], self.fixed_amounts), self._settled[claims], np.nan)
        return Donors(then, outcomes[seen], outcomes[late], fixed[seen], fixed[late], enough)

    def _claims_of(self, years: list[int]) -> Ints:
        """Whole years, in the order given, until there are enough."""
        found = np.empty(0, dtype=np.int64)
        for year in years[:MOST_DONOR_YEARS]:
            if len(found) < ENOUGH_DONORS:
                found = np.append(found, np.flatnonzero(self.year == year))
        return found

    def _still_to_come(self, claims: Ints, today: Cohort) -> Floats:
        """A factor that spreads each donor year's remaining growth in mean size over its open claims."""
        amounts, counts = self.development.leading, self.development.counts
        row = self.year[claims] - self.development.years[0]
        growth = divide(amounts.ultimates * counts.reported, counts.ultimates) - amounts.reported
        on_open = np.bincount(row, today.size * today.severity * today.open, len(growth))
        return np.where(today.open, np.clip(1 + divide(growth, on_open), 0.5, 2)[row], 1.0)

    @cached_property
    def _anniversaries(self) -> Ints:
        as_of = self.experience.as_of
        return np.array(
            [day_number(months_before(as_of, 12 * n)) for n in range(len(self.development.years))]
        )

    @cached_property
    def _positions(self) -> tuple[Ints, Floats, Flags]:
        """Sorted search keys, incurred and status. Row 0 stands for a claim not yet valued."""
        positions, bases = self.experience.positions, self.development.handling.bases
        incurred = positions["incurred"].fill_null(0.0).to_numpy()
        if bases:  # donors and the claims that follow them must be reserved alike
            incurred = Reserves(Aggregator(Calendar(self.experience))).restated(bases)
        keys = _key(positions["claim"].to_numpy(), days(positions["valuation_date"]))
        flags = np.append(True, still_open(positions)) & (not self.experience.final)
        return np.append(-1, keys), np.append(0.0, incurred), flags


def _key(claims: Ints, day: Ints) -> Ints:
    return (claims.astype(np.int64) << 32) + day + 2**30


def borrow_movements(
    own: Cohort, donors: Cohort, outcomes: Floats, fixed: Floats, draws: int, rng: np.random.Generator
) -> Floats:
    """Each claim's size at ultimate in each draw, following a donor near it in size within its group.

    Groups are by status and sign and, as donors allow, by time since report and predicted severity. A
    claim with no donor in its group stays as it is.
    """
    sizes = np.tile(own.size, (draws, 1))
    own_group, donor_group = _groups(own, donors)
    for group in np.intersect1d(own_group, donor_group):
        takers, pool = np.flatnonzero(own_group == group), np.flatnonzero(donor_group == group)
        pool = rng.permutation(pool)  # so that ties in size are in no particular order
        pool = pool[np.argsort(donors.size[pool], kind="stable")]
        size = own.size[takers]
        # Standard first estimates tie, and then every tied donor is as near as any other.
        first = np.searchsorted(donors.size[pool], size, side="left") - NEIGHBOURS
        last = np.searchsorted(donors.size[pool], size, side="right") + NEIGHBOURS
        chosen = pool[rng.integers(np.maximum(first, 0), np.minimum(last, len(pool)), (draws, len(takers)))]
        movement = outcomes[chosen] - donors.size[chosen]
        stretch = divide(size, donors.size[chosen], 1.0)
        moved = size + movement * np.where(movement > 0, np.minimum(stretch, LARGEST_STRETCH), stretch)
        copied = own.open[takers] & ~np.isnan(fixed[chosen])
        sizes[:, takers] = np.where(copied, fixed[chosen] / own.severity[takers], moved)
    return sizes


def _groups(own: Cohort, donors: Cohort) -> tuple[Ints, Ints]:
    room = donors.open.sum() // DONORS_PER_GROUP
    time_bands = int(np.clip(room, 1, 4))
    severity_bands = int(np.clip(room // time_bands, 1, 3))
    basis = donors.days_known[donors.open] if donors.open.any() else donors.days_known
    time_edges = np.quantile(basis, np.arange(1, time_bands) / time_bands)

    def group(cohort: Cohort) -> Ints:
        # Each side's own quantiles, because predictions rise with the prices the model knows about.
        edges = np.quantile(cohort.severity, np.arange(1, severity_bands) / severity_bands)
        band = np.searchsorted(time_edges, cohort.days_known) * 3 + np.searchsorted(edges, cohort.severity)
        return np.where(cohort.open, band + 1, 0) * 3 + np.sign(cohort.size).astype(np.int64) + 1

    return group(own), group(donors)
