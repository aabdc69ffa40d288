"""Do 90% ranges hold on Schedule P, and how near is the chain ladder on French motor triangles?

Usage: python -m benchmarks.development_ranges
"""

from time import perf_counter

import numpy as np
import polars as pl

from insurance_monitor.development import Triangle, chain_ladder
from insurance_monitor.development.ranges import Z_90, ultimate_range
from tests.shared_data import DATA

MEASURES = {"paid": pl.col("CumulativePaid"), "case-incurred": pl.col("CumulativeIncurred") - pl.col("IBNR")}
WIDENINGS = np.arange(1, 2, 0.01)


def develop(square):
    return chain_ladder(Triangle.from_rows([square[row, : 10 - row] for row in range(10)]))


def schedule_p():
    files = sorted((DATA / "schedule_p").glob("*.parquet"))
    cells = pl.concat(pl.read_parquet(file).sort("GroupCode", "AccidentYear", "Lag") for file in files)
    results = []
    for name, measure in MEASURES.items():
        squares = cells.select(measure).to_numpy().reshape(-1, 10, 10)
        start = perf_counter()
        ladders = [develop(square) for square in squares]
        print(f"{len(ladders)} {name} squares in {perf_counter() - start:.2f} s\n")
        results += [
            (each.ultimates[-1], each.standard_errors[-1], square[-1, -1], len(results) > 0)
            for each, square in zip(ladders, squares, strict=True)
        ]
    ultimate, error, outcome, incurred = np.array(results).T
    fold = np.tile(cells["GroupCode"].rank("dense").to_numpy()[::100] % 5, 2)
    usable = (ultimate > 0) & np.isfinite(error)
    ranges = [ultimate_range(ultimate, error, widening) for widening in WIDENINGS]
    held = np.array([(lower <= outcome) & (outcome <= upper) for lower, upper in ranges])
    fits = np.array([np.searchsorted(held[:, usable & (fold != n)].mean(axis=1), 0.9) for n in range(5)])
    left_out, mack = held[fits[fold], np.arange(len(fold))], np.abs(outcome - ultimate) <= Z_90 * error
    print(f"Widening fitted without each fifth of the companies: {WIDENINGS[fits].round(2)}\n")
    print("| Measure | Squares | Mack | Widened, company left out |\n|---|---|---|---|")
    for number, name in enumerate(MEASURES):
        rows = usable & (incurred == number)
        print(f"| {name} | {rows.sum()} | {mack[rows].mean():.1%} | {left_out[rows].mean():.1%} |")


def french_motor():
    cells = pl.read_csv(DATA / "french_motor_triangles" / "diagnostic-snapshots.csv").sort(
        "origin", "valuation"
    )
    print("\n| French motor, 2004 at 12 months | Error at 120 months |\n|---|---|")
    for name in ("reported", "gross_incurred", "gross_paid"):
        square = np.array([cells.filter(origin=year)[name][:10] for year in range(1995, 2005)], dtype=float)
        print(f"| {name} | {develop(square).ultimates[-1] / square[-1, -1] - 1:+.1%} |")


if __name__ == "__main__":
    schedule_p()
    french_motor()
