from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from insurance_monitor.modelling.bands import Outcome
from insurance_monitor.modelling.bands.cells import level_cells
from insurance_monitor.modelling.bands.search import best_cuts
from insurance_monitor.modelling.bands.tallies import BOTH, Tallies


@given(st.integers(0, 10_000), st.integers(1, 9), st.integers(1, 3), st.sampled_from([0.01, 0.1, 0.3]))
def test_the_search_finds_what_brute_force_does(seed, cells, width, min_share):
    rng = np.random.default_rng(seed)
    weights, scores = rng.gamma(1, 10, cells), rng.normal(size=(cells, width))
    shares = weights / weights.sum()

    def gain(starts):
        between = np.square(np.add.reduceat(scores, starts)).sum(axis=1) / np.add.reduceat(weights, starts)
        return between.sum() - np.square(scores.sum(axis=0)).sum() / weights.sum()

    found = best_cuts(weights, scores, shares, min_share, 5, keep=4)
    assert len(found) == min(cells, 5) - 1
    for cuts, best in enumerate(found, 1):
        every = [(0, *each) for each in combinations(range(1, cells), cuts)]
        allowed = [starts for starts in every if np.add.reduceat(shares, starts).min() >= min_share]
        expected = sorted(allowed, key=gain, reverse=True)[:4]
        assert [starts for _, starts in best] == expected
        assert [value for value, _ in best] == pytest.approx([gain(starts) for starts in expected])


@pytest.mark.parametrize("seed", range(3))
def test_sorting_levels_by_rate_loses_no_grouping(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 6, 3_000)
    outcome = Outcome.of(rng.poisson(rng.uniform(0.2, 1, 6)[codes]))
    cells = level_cells(pl.Series("level", codes).cast(pl.String), outcome, None)
    row = cells.by_value.pooled(cells.arrange(BOTH))
    [(gain, _)] = best_cuts(row.weight(), row.excess(), row.weight() / 3_000, 0.02, 3, keep=1)[-1]
    assert gain == pytest.approx(
        max(cells.by_value.pooled(each).chi_square() for each in product(range(3), repeat=6))
    )


def test_the_measures_of_association_are_scipys():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, 2_000)
    y = np.minimum(rng.poisson(0.3 + 0.2 * codes), 2)
    table = stats.contingency.crosstab(codes, y).count
    ordered, classes = (Tallies.of(Outcome.of(y, kind), codes, 4) for kind in ("ordered", "classes"))
    assert ordered.tau_c() == pytest.approx(stats.kendalltau(codes, y, variant="c").statistic)
    kruskal = stats.kruskal(*(y[codes == n] for n in range(4))).statistic
    assert ordered.chi_square() == pytest.approx(kruskal, rel=1e-3)
    assert classes.cramers_v() == pytest.approx(stats.contingency.association(table))
    assert classes.p_value() == pytest.approx(stats.chi2_contingency(table).pvalue)
    binary = Tallies.of(Outcome.of(y > 0, "binary"), codes, 4)
    assert binary.cramers_v() == pytest.approx(
        stats.contingency.association(stats.contingency.crosstab(codes, y > 0).count)
    )
