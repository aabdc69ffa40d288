"""Are our bands as good as AutoCarver's and optbinning's, and how much faster?

Every library gets the same pandas frame, a binary target, a 2% minimum share and at most five bands. It
fits on the first 70% of the rows and checks on the rest (optbinning, which has no check, fits on all).
Association is then measured on rows that none has seen.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import xlogy

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.text_features import ROWS, simulated
from benchmarks.support.timing import timed
from insurance_monitor.modelling.bands.estimators import Bander
from rigs.absent import need_libraries
from rigs.shared_data import DATA, need_data

LIBRARIES = {
    "Data": TEXT,
    "Library": TEXT,
    "Seconds": ".2f",
    "Cramér's V": ".5f",
    "Tschuprow's T": ".4f",
    "Deviance saved": ",.0f",
    "Noise features split": "d",
}


def fremtpl2():
    table = pl.read_parquet(DATA / "fremtpl2/freMTPL2freq.parquet").sample(fraction=1, shuffle=True, seed=0)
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


FITS = {
    "Ours": ours,
    "AutoCarver": autocarver,
    "AutoCarver, set to V": autocarver_v,
    "optbinning": optbinning,
}


def compare(title, X, y, orders, rows):
    real = [name for name in X if not name.startswith("noise")]
    noise = [name for name in X if name not in real]
    for name, fit in FITS.items():
        # A small fit first pays for the library's imports.
        fit(X.iloc[:20_000, :1], y[:20_000], {key: orders[key] for key in X.columns[:1] if key in orders})
        transform, _, seconds = timed(partial(fit, X[:rows], y[:rows], orders))
        fitted, unseen = transform(X[:rows]), transform(X[rows:])
        v, t, saved = np.array(
            [association(fitted[each], y[:rows], unseen[each], y[rows:]) for each in real]
        ).T
        split = sum(fitted[each].nunique() > 1 for each in noise) if noise else None
        yield [title, name, seconds, v.mean(), t.mean(), saved.sum(), split]


def run(smoke: bool) -> list[Table]:
    need_libraries("AutoCarver", "optbinning")
    with warnings.catch_warnings(action="ignore"):
        if smoke:
            return [Table("libraries", LIBRARIES, compare("Simulated", *simulated(3, 2, 40_000), 20_000))]
        need_data("fremtpl2")
        rows = [
            *compare("Simulated", *simulated(40, 10, 2 * ROWS), ROWS),
            *compare("freMTPL2", *fremtpl2(), ROWS),
        ]
    return [Table("libraries", LIBRARIES, rows)]
