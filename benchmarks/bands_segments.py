"""How long do the monitor's segments take on a large book, and how often is pure noise split?

python benchmarks/bands_segments.py
"""

import time
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.config.book import BookSettings
from insurance_monitor.experience import Experience, exposure_from_dates
from insurance_monitor.modelling.bands import Outcome, fit_bands
from insurance_monitor.simulation import Scenario
from insurance_monitor.simulation.policies import FEATURES, simulate_policies

rng = np.random.default_rng(0)
policies = simulate_policies(Scenario(1_000_000, 2016, 10), rng)
cover = np.flatnonzero(rng.random(policies.height) < policies["pred_frequency"].to_numpy())
book = Experience(
    date(2025, 12, 31),
    policies.select("start_date", "end_date", exposure=exposure_from_dates()),
    policies.select(FEATURES).with_columns(pl.selectors.numeric().cast(pl.Float32)),
    pl.DataFrame({"cover": cover, "report_date": policies["start_date"].gather(cover)}),
    pl.DataFrame(),
)
source = {"source": "unread.parquet"}
settings = BookSettings(
    name="simulated",
    policies=source,
    claims=source,
    model={"cost": "cost", "trained_through": date(2022, 12, 31)},
)
print("| Segments of 10M policies | Seconds | CPU seconds |\n|---|---|---|")
for name, draw in {
    "Plain": lambda: plain_segments(book.features),
    "With bands": lambda: segments_for(book, settings),
}.items():
    start, processor = time.perf_counter(), time.process_time()
    draw()
    print(f"| {name} | {time.perf_counter() - start:.2f} | {time.process_time() - processor:.2f} |")

print("\n| Target | Noise features split, of 1,000 on 10,000 rows |\n|---|---|")
noise = pl.DataFrame(
    {
        f"x{n}": rng.random(10_000) if n % 2 else rng.integers(0, 2 + n // 10, 10_000).astype(str)
        for n in range(1_000)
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
    print(f"| {kind} | {sum(each.is_split for each in fit_bands(noise, Outcome.of(y, kind)))} |", flush=True)
