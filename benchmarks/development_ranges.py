"""Do 90% ranges hold on Schedule P, and how near is the chain ladder on other real data?"""

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from insurance_monitor.development import Triangle, chain_ladder
from insurance_monitor.development.ranges import Z_90, carried_errors, ultimate_range
from rigs.shared_data import DATA, need_data

MEASURES = {"Paid": pl.col("CumulativePaid"), "Case-incurred": pl.col("CumulativeIncurred") - pl.col("IBNR")}
WIDENINGS = np.arange(1, 2, 0.01)
CARRIES = np.arange(0.4, 0.8, 0.025)
RANGES = {"Schedule P: 90% range holds, by age in years": TEXT} | {str(age): ".0%" for age in range(1, 10)}
CONSTANTS = {"Fifth of the companies left out": "d", "Widening": ".2f", "Carry": ".3f"}
LATER_CELLS = {"Chain ladder against later cells": TEXT, "Error": "+.1%"}


def develop(square):
    return chain_ladder(Triangle.from_rows([square[row, : 10 - row] for row in range(10)]))


def schedule_p(smoke):
    files = sorted((DATA / "schedule_p").glob("*.parquet"))
    cells = pl.concat(pl.read_parquet(file).sort("GroupCode", "AccidentYear", "Lag") for file in files)
    cells, results = cells.head(10_000) if smoke else cells, []
    for measure in MEASURES.values():
        squares = cells.select(measure).to_numpy().reshape(-1, 10, 10)
        ladders = [develop(square) for square in squares]
        results += [
            (each.ultimates[1:], each.standard_errors[1:], square[1:, -1], each.triangle.latest[1:])
            for each, square in zip(ladders, squares, strict=True)
        ]
    ultimate, error, outcome, latest = np.array(results).transpose(1, 0, 2)
    fold = np.tile(cells["GroupCode"].rank("dense").to_numpy()[::100] % 5, 2)
    usable = (ultimate > 0) & (latest > 0) & np.isfinite(error)
    carried = [
        np.array([carried_errors(*each, True, carry) for each in zip(ultimate, error, strict=True)])
        for carry in CARRIES
    ]

    def held(errors, widening):
        lower, upper = ultimate_range(ultimate, errors, widening)
        return (lower <= outcome) & (outcome <= upper)

    left_out, constants, ranges = np.zeros_like(usable), [], []
    for n in range(5):
        fitted = usable & (fold != n)[:, None]
        widening = next(each for each in WIDENINGS if held(error, each)[fitted[:, -1], -1].mean() >= 0.9)
        at = next(at for at, each in enumerate(carried) if held(each, widening)[fitted].mean() >= 0.9)
        left_out[fold == n] = held(carried[at], widening)[fold == n]
        constants.append([n + 1, widening, CARRIES[at]])
    mack = np.abs(outcome - ultimate) <= Z_90 * error
    for name, rows in zip(MEASURES, np.split(np.arange(len(fold)), 2), strict=True):
        for method, inside in (("Mack's", mack), ("ours", left_out)):
            shares = (inside & usable)[rows].sum(axis=0) / usable[rows].sum(axis=0)
            ranges.append([f"{name}, {method}", *shares[::-1]])
    return Table("ranges", RANGES, ranges), Table("constants", CONSTANTS, constants)


def french_motor():
    cells = pl.read_csv(DATA / "french_motor_triangles" / "diagnostic-snapshots.csv").sort(
        "origin", "valuation"
    )
    for name, title in {"reported": "counts", "gross_incurred": "incurred", "gross_paid": "paid"}.items():
        square = np.array([cells.filter(origin=year)[name][:10] for year in range(1995, 2005)], dtype=float)
        error = develop(square).ultimates[-1] / square[-1, -1] - 1
        yield [f"French motor {title}, 2004 from 12 to 120 months", error]


def later_cells(name, origin, settled, amount, cut):
    """Settlements in the period after ``cut``, for every origin whose next factor was already seen."""
    size = cut + 1
    grid = np.zeros((size, size + 1))
    kept = (origin >= 0) & (origin <= cut) & (settled >= origin) & (settled <= size)
    np.add.at(grid, (origin[kept], (settled - origin)[kept]), amount[kept])
    total = grid.cumsum(axis=1)
    ladder = chain_ladder(Triangle.from_rows([total[row, : size - row] for row in range(size)]))
    predicted = ladder.triangle.latest[1:] @ (ladder.factors.values[::-1] - 1)
    actual = sum(grid[row, size - row] for row in range(1, size))
    return [name, predicted / actual - 1]


def settlements():
    injuries = pl.read_parquet(DATA / "ausauto_bi" / "ausautoBI8999.parquet")
    years = [
        injuries[name].dt.offset_by("-6mo").dt.year().to_numpy() - 1993 for name in ("AccDate", "FinDate")
    ]
    yield later_cells(
        "Australian injury, the next year's settlements from June 1997",
        *years,
        injuries["AggClaim"].to_numpy(),
        3,
    )
    fleet = pl.read_parquet(DATA / "pg16" / "pg16trainclaim.parquet")
    years = [fleet[name].to_numpy() - 2011 for name in ("Year", "SettlYear")]
    yield later_cells(
        "French fleet, the next year's settlements from 2013", *years, fleet["ClaimCharge"].to_numpy(), 2
    )


def run(smoke: bool) -> list[Table]:
    need_data("schedule_p", "french_motor_triangles", "ausauto_bi", "pg16")
    return [*schedule_p(smoke), Table("later_cells", LATER_CELLS, [*french_motor(), *settlements()])]
