"""Are our bands as good as AutoCarver's and optbinning's, and how much faster?

uv run --with AutoCarver --with optbinning python benchmarks/bands_peers.py [FREMTPL2_FREQ.parquet]

Every library gets the same pandas frame, a binary target, a 2% minimum share and at most five bands. It
fits on the first 70% of the rows and checks on the rest (optbinning, which has no check, fits on all).
Association is then measured on rows that none has seen. `--wide` times 435 features without the peers.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import xlogy

from insurance_monitor.modelling.bands.estimators import Bander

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


def fremtpl2(path):
    table = pl.read_parquet(path).sample(fraction=1, shuffle=True, seed=0)
    features = table.drop("IDpol", "ClaimNb", "Exposure")
    features = features.with_columns((~pl.selectors.numeric()).cast(pl.String)).to_pandas()
    return features, (table["ClaimNb"] > 0).to_pandas().astype(int), {"Area": list("ABCDEF")}


def ours(X, y, orders):
    return Bander("binary", orders=orders).fit(X, y, time=np.arange(len(y))).transform


def autocarver(X, y, orders, **options):
    from AutoCarver import BinaryCarver, Features

    numbers = list(X.select_dtypes("number"))
    levels = [name for name in X if name not in orders and name not in numbers]
    carver = BinaryCarver(Features(levels, numbers, orders), min_freq=0.02, max_n_mod=5, **options)
    cut = int(0.7 * len(y))
    carver.fit(X[:cut], y[:cut], X_dev=X[cut:], y_dev=y[cut:])
    kept = [feature.name for feature in carver.features]
    return lambda rows: carver.transform(rows).assign(**{name: 0 for name in X if name not in kept})


def autocarver_v(X, y, orders):
    from AutoCarver.combinations import CramervCombinations

    return autocarver(X, y, orders, combination_evaluator=CramervCombinations())


def optbinning(X, y, orders):
    from optbinning import BinningProcess

    def ranked(rows):
        return rows.assign(
            **{name: pd.Categorical(rows[name], order).codes for name, order in orders.items()}
        )

    levels = [name for name in X.select_dtypes(exclude="number") if name not in orders]
    process = BinningProcess(
        list(X), categorical_variables=levels, min_prebin_size=0.02, min_bin_size=0.02, max_n_bins=5
    )
    process.fit(ranked(X), y)
    return lambda rows: process.transform(ranked(rows), metric="indices")


def association(fitted, y, unseen, unseen_y):
    """On unseen rows: Cramér's V, Tschuprow's T, and the deviance that the fitted rates save."""
    rates = y.groupby(fitted.to_numpy()).mean()
    table = unseen_y.groupby(unseen.to_numpy()).agg(["size", "mean"])
    n, p, mean = table["size"], table["mean"], unseen_y.mean()
    v = np.sqrt((n * (p - mean) ** 2).sum() / (mean * (1 - mean) * n.sum()))
    q = rates.reindex(table.index).fillna(y.mean())
    saved = 2 * (n * (xlogy(p, q / y.mean()) + xlogy(1 - p, (1 - q) / (1 - y.mean())))).sum()
    return v, v / max(len(table) - 1, 1) ** 0.25, saved


def compare(title, X, y, orders, rows):
    real = [name for name in X if not name.startswith("noise")]
    print(f"\n{title}: {rows:,} rows × {X.shape[1]} features\n")
    print(
        "| Library | Seconds | CPU seconds | Mean V | Mean T | Deviance saved | Noise features split |\n"
        "|---|---|---|---|---|---|---|"
    )
    fits = {
        "Ours": ours,
        "AutoCarver": autocarver,
        "AutoCarver, set to V": autocarver_v,
        "optbinning": optbinning,
    }
    for name, fit in fits.items():
        fit(
            X.iloc[:20_000, :1], y[:20_000], {key: orders[key] for key in X.columns[:1] if key in orders}
        )  # imports
        start, processor = time.perf_counter(), time.process_time()
        transform = fit(X[:rows], y[:rows], orders)
        seconds = f"{time.perf_counter() - start:.2f} | {time.process_time() - processor:.2f}"
        fitted, unseen = transform(X[:rows]), transform(X[rows:])
        v, t, saved = np.array(
            [association(fitted[each], y[:rows], unseen[each], y[rows:]) for each in real]
        ).T
        split = sum(fitted[each].nunique() > 1 for each in X if each not in real)
        print(
            f"| {name} | {seconds} | {v.mean():.5f} | {t.mean():.5f} | {saved.sum():,.0f} | "
            f"{split} of {X.shape[1] - len(real)} |",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if "--wide" in sys.argv:
        data, start = simulated(435, 100, ROWS), time.perf_counter()
        ours(*data)
        print(
            f"| Rows | Features | Seconds |\n|---|---|---|\n| {ROWS:,} | 435 | {time.perf_counter() - start:.1f} |"
        )
    else:
        compare("Simulated", *simulated(40, 10, 2 * ROWS), ROWS)
        if sys.argv[1:]:
            compare("freMTPL2", *fremtpl2(sys.argv[1]), ROWS)
