"""A simulated table of text features with a binary target, for the benchmarks of bands."""

import numpy as np
import pandas as pd
import polars as pl

ROWS = 383_610


def simulated(width, real, rows, seed=0):
    """Text features of 3 to 30 levels, every other one ordinal; the first ``real`` move a 5% claim rate."""
    rng, columns, orders, logit = np.random.default_rng(seed), {}, {}, np.full(rows, -3.1)
    for n in range(width):
        size, name = int(rng.integers(3, 31)), f"{'real' if n < real else 'noise'}_{n}"
        levels = [f"L{level:02}" for level in range(size)]
        codes = rng.choice(size, rows, p=rng.dirichlet(np.full(size, 3.0)))
        effects = rng.normal(size=size)
        if n % 2:
            orders[name], effects = levels, np.cumsum(effects + 0.5)
        logit += (n < real) * rng.uniform(0.05, 0.25) * ((effects - effects.mean()) / effects.std())[codes]
        columns[name] = pl.Series(levels).gather(codes).to_pandas()
    return pd.DataFrame(columns), pd.Series(rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(int), orders
