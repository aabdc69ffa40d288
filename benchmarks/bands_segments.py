"""How long do bands take on a long simulated book and on a wide one, and how often is pure noise split?"""

from datetime import date

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.settings import in_memory
from benchmarks.support.text_features import ROWS, simulated
from benchmarks.support.timing import timed
from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.experience import Experience, exposure_from_dates
from insurance_monitor.modelling.bands import Outcome, fit_bands
from insurance_monitor.modelling.bands.estimators import Bander
from insurance_monitor.simulation import Scenario
from insurance_monitor.simulation.policies import FEATURES, simulate_policies

SPEED = {"Task": TEXT, "Rows": ",d", "Features": "d", "Seconds": ".1f", "CPU seconds": ".1f"}
NOISE = {"Target": TEXT, "Noise features split": ".1%"}


def segments(policies_per_year, rng):
    policies = simulate_policies(Scenario(policies_per_year, 2016, 10), rng)
    cover = np.flatnonzero(rng.random(policies.height) < policies["pred_frequency"].to_numpy())
    book = Experience(
        date(2025, 12, 31),
        policies.select("start_date", "end_date", exposure=exposure_from_dates()),
        policies.select(FEATURES).with_columns(pl.selectors.numeric().cast(pl.Float32)),
        pl.DataFrame({"cover": cover, "report_date": policies["start_date"].gather(cover)}),
        pl.DataFrame(),
    )
    settings = in_memory(cost="cost", trained_through=date(2022, 12, 31))
    yield ["Plain segments", *book.features.shape, *timed(lambda: plain_segments(book.features))[1:]]
    yield ["Segments with bands", *book.features.shape, *timed(lambda: segments_for(book, settings))[1:]]


def wide(features, real, rows):
    X, y, orders = simulated(features, real, rows)
    return [
        "Bands",
        rows,
        features,
        *timed(lambda: Bander("binary", orders=orders).fit(X, y, time=np.arange(rows)))[1:],
    ]


def noise_split(features, rng):
    noise = pl.DataFrame(
        {
            f"x{n}": rng.random(10_000) if n % 2 else rng.integers(0, 2 + n // 10, 10_000).astype(str)
            for n in range(features)
        }
    )
    counts = rng.poisson(rng.gamma(1, 0.1, 10_000))
    targets = {
        "frequency": counts,
        "binary": counts > 0,
        "ordered": counts.clip(max=2),
        "classes": counts.clip(max=2),
        "amount": counts * rng.lognormal(7, 1.5, 10_000),
    }
    for kind, y in targets.items():
        yield [kind, np.mean([each.is_split for each in fit_bands(noise, Outcome.of(y, kind))])]


def run(smoke: bool) -> list[Table]:
    policies, table, features = (2_000, (4, 2, 5_000), 4) if smoke else (1_000_000, (435, 100, ROWS), 1_000)
    rng = np.random.default_rng(0)
    return [
        Table("speed", SPEED, [*segments(policies, rng), wide(*table)]),
        Table("noise", NOISE, noise_split(features, rng)),
    ]
