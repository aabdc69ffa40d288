"""Target leakage: values of a column that foretell claims more surely than any claim rate can.

Whatever is known at inception, claims then arrive by chance. So among covers that share some values of an
honest column, counts are a mixture of Poissons, and by Jensen's (1906) inequality on −p ln p

    P(one claim) ≤ −P(none) ln P(none).

A high rate that leaves few covers without a claim must give many of them two. This holds however strong the
column is, and needs neither the model nor the exposures. A column that has seen the outcome breaks it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints, divide, spread_rows

# Size caps, and the grid of claim rates over which a likelihood is maximised.
MOST_CLAIMANTS, MOST_OTHERS, MOST_BANDS, MOST_LEVELS = 10_000, 50_000, 12, 40
RATES = np.geomspace(1e-4, 40, 400)
# The rest, inline ones too, are judgements. benchmarks/validation_leaks.py measures what they catch together.
CLAIMANTS_PER_BAND, FEWEST_TO_POOL, SUSPECT_ODDS = 40, 10, 3.0
# Cover lapses and people take care after a claim, so an honest second claim may come this much slower.
SECOND_CLAIM_RATE = 0.8
# In log likelihood ratios: what a band must show to count at all, and what a column's bands must add up to.
BAND_ALLOWANCE, CONVINCING = 2.0, 14.0


@dataclass(frozen=True)
class TargetLeak:
    """The values that foretell claims hold ``claimants_found`` of them, and ``hit_rate`` of such covers claim."""

    evidence: float
    claimants_found: float
    hit_rate: float


@dataclass(frozen=True)
class CoverSample:
    """Covers with no claim, one claim and more, in that order. ``kept`` is the share sampled of each."""

    covers: Ints
    sizes: Ints
    kept: Floats

    @classmethod
    def of(cls, claims: Ints, first_cover: int) -> Self:
        """From the number of ``claims`` on every cover, a sample of those from ``first_cover`` on."""
        counts = claims[first_cover:]
        claimed = np.flatnonzero(counts > 0)
        drawn = spread_rows(0, len(counts), MOST_OTHERS)
        claimants = claimed[spread_rows(0, len(claimed), MOST_CLAIMANTS)]
        once = counts[claimants] == 1
        groups = [drawn[counts[drawn] == 0], claimants[once], claimants[~once]]
        kept = divide(
            [len(drawn), len(claimants), len(claimants)], [len(counts), len(claimed), len(claimed)], 1.0
        )
        return cls(np.concatenate(groups) + first_cover, np.array([len(group) for group in groups]), kept)

    @property
    def claimants(self) -> int:
        return int(self.sizes[1:].sum())

    @property
    def claim_share(self) -> float:
        return float(_claim_share(self.sizes / self.kept))

    def leak(self, column: pl.Series) -> TargetLeak | None:
        """How far the column foretells claims, or None if chance and a high rate can explain it."""
        if not self.claimants:
            return None
        values = column.gather(self.covers)
        table = self._by_band(values) if values.dtype.is_numeric() else self._by_level(values)
        table = table[table[:, 1] > 0]
        table = table[_claim_share(table / self.kept) >= self._suspect_share()]
        # Together, bands are still a mixture, and a small book may have too few claims in each.
        together = table[table[:, 1:].sum(axis=1) >= FEWEST_TO_POOL].sum(axis=0, keepdims=True)
        evidence, found = max(self._evidence(table), self._evidence(together), key=lambda each: each[0])
        if evidence < CONVINCING:
            return None
        share_found = float(found[1:].sum() / self.claimants)
        return TargetLeak(round(evidence, 1), share_found, float(_claim_share(found / self.kept)))

    def _evidence(self, table: Ints) -> tuple[float, Ints]:
        """The bands' evidence, and the covers in those that gave any."""
        excess = np.maximum(self._excess_of_single_claims(table) - BAND_ALLOWANCE, 0)
        return float(excess.sum()), table[excess > 0].sum(axis=0)

    def _suspect_share(self) -> float:
        """Where covers seldom or never claim twice the bound is no guide, and only near certainty is suspect."""
        share = min(self.claim_share, 0.999)
        repeats_expected = self.claimants * (1 + (1 - share) * np.log1p(-share) / share)
        odds = SUSPECT_ODDS * share / (1 - share)
        if self.sizes[2] + 2 * np.sqrt(repeats_expected) < SECOND_CLAIM_RATE * repeats_expected:
            odds = max(odds, SUSPECT_ODDS)
        return odds / (1 + odds)

    def _excess_of_single_claims(self, table: Ints) -> Floats:
        """Each band's log likelihood ratio against the rate that fits it best, if it has too many single claims."""
        none = np.exp(-RATES)
        one = (np.exp(-SECOND_CLAIM_RATE * RATES) - none) / (1 - SECOND_CLAIM_RATE)
        honest = np.column_stack([none, one, 1 - none - one]) * self.kept
        honest /= honest.sum(axis=1, keepdims=True)
        shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
        fits = (table[:, None, :] * np.log(honest)).sum(axis=2)
        ratio = (table * np.log(np.where(table > 0, shares, 1))).sum(axis=1) - fits.max(axis=1)
        return np.where(shares[:, 1] > honest[fits.argmax(axis=1), 1], ratio, 0.0)

    def _by_band(self, values: pl.Series) -> Ints:
        """Bands with equal shares of claimants. Each edge is a band too, so a common value stands alone."""
        numbers = values.cast(pl.Float32).fill_nan(None).fill_null(np.inf).to_numpy()
        bands = int(np.clip(self.claimants // CLAIMANTS_PER_BAND, 2, MOST_BANDS))
        shares = np.append(np.arange(bands + 1) / bands, [0.02, 0.98] if bands == MOST_BANDS else [])
        edges = np.unique(np.sort(numbers[self.sizes[0] :])[(shares * (self.claimants - 1)).astype(int)])
        columns = []
        for group in map(np.sort, np.split(numbers, self.sizes.cumsum()[:2])):
            cuts = np.column_stack([group.searchsorted(edges, "left"), group.searchsorted(edges, "right")])
            columns.append(np.diff(cuts.ravel(), prepend=0, append=len(group)))
        return np.column_stack(columns)

    def _by_level(self, values: pl.Series) -> Ints:
        """The commonest levels, and the rest as one: a claim reference is rare, and still a leak."""
        codes = values.to_physical() if values.dtype == pl.Enum else values.cast(pl.String).rank("dense")
        level = (codes.cast(pl.Int64) + 1).fill_null(0).to_numpy()
        cells = level * 3 + np.repeat(np.arange(3), self.sizes)
        table = np.bincount(cells, minlength=3 * (level.max() + 1)).reshape(-1, 3)
        table = table[np.argsort(-table.sum(axis=1), kind="stable")]
        common = min(MOST_LEVELS, int((table.sum(axis=1) >= FEWEST_TO_POOL).sum()))
        return np.vstack([table[:common], table[common:].sum(axis=0)])


def _claim_share(table: Floats) -> Floats:
    return 1 - table[..., 0] / table.sum(axis=-1)
