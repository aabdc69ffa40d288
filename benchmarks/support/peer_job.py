"""The monthly job glued from the best peer libraries, as a capable team would write it.

Usage: python -m benchmarks.support.peer_job FOLDER   (a simulated book that ends in 2025)
"""

import os
import sys
import warnings
from datetime import date
from pathlib import Path

os.environ |= {"GX_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
warnings.simplefilter("ignore")

import chainladder  # noqa: E402
import great_expectations as gx  # noqa: E402
import insurance_cv  # noqa: E402
import polars as pl  # noqa: E402
from evidently import Report  # noqa: E402
from evidently.presets import DataDriftPreset  # noqa: E402
from insurance_conformal import InsuranceConformalPredictor  # noqa: E402
from insurance_monitoring import MonitoringReport  # noqa: E402

AS_OF = date(2025, 12, 31)
FEATURES = ["driver_age", "vehicle_age", "ncd_years", "mileage", "region", "fuel"]
EVIDENTLY_ROWS = 100_000


class Column:
    def predict(self, rows):
        return rows[:, 0]


def validate(name, rows, key, positive):
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas(name)
    batch = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
    expect = gx.expectations
    checks = [expect.ExpectColumnValuesToNotBeNull(column=column) for column in rows.columns]
    checks += [expect.ExpectColumnValuesToBeBetween(column=column, min_value=0) for column in positive]
    checks += [expect.ExpectColumnValuesToBeUnique(column=key)] if key else []
    assert (
        batch.get_batch({"dataframe": rows.to_pandas()}).validate(gx.ExpectationSuite(name, checks)).success
    )


def factors_to_ultimate(claims):
    cells = (
        claims.sort("claim_id", "valuation_date")
        .with_columns(pl.col("incurred") - pl.col("incurred").shift(1, fill_value=0).over("claim_id"))
        .group_by(origin=pl.col("accident_date").dt.year(), valuation=pl.col("valuation_date").dt.year())
        .agg(pl.sum("incurred"))
    )
    triangle = chainladder.Triangle(
        cells.to_pandas(), "origin", "valuation", "incurred", cumulative=False
    ).incr_to_cum()
    ultimates = chainladder.MackChainladder().fit(triangle).ultimate_
    return dict(
        zip(triangle.origin.year, (ultimates.values / triangle.latest_diagonal.values).ravel(), strict=True)
    )


def accident_year(policies, latest, year, factor):
    first, last = date(year, 1, 1), date(year, 12, 31)
    days = (pl.col("end_date").clip(upper_bound=last) - pl.col("start_date").clip(first)).dt.total_days() + 1
    losses = latest.filter(pl.col("accident_date").dt.year() == year).group_by("policy_id")
    return (
        policies.with_columns(exposure=days / 365.25)
        .filter(pl.col("exposure") > 0)
        .join(losses.agg(loss=pl.sum("incurred") * factor, claims=pl.len()), "policy_id", "left")
        .with_columns(
            pl.col("loss", "claims").fill_null(0),
            expected=pl.col("pred_frequency") * pl.col("pred_severity") * pl.col("exposure"),
        )
    )


def main(folder):
    policies = pl.read_parquet(folder / "policies.parquet").filter(pl.col("start_date") <= AS_OF)
    claims = pl.read_parquet(folder / "claims.parquet").filter(pl.col("valuation_date") <= AS_OF)
    validate("policies", policies, "policy_id", ["pred_frequency", "pred_severity"])
    validate("claims", claims, None, ["paid"])
    for name, rows in (("policies", policies), ("claims", claims)):
        rows.write_parquet(folder / f"peers-snapshot-{name}.parquet")

    factors = factors_to_ultimate(claims)
    latest = claims.sort("valuation_date").unique("claim_id", keep="last")
    before, now = (accident_year(policies, latest, year, factors[year]) for year in (2024, 2025))
    intervals = InsuranceConformalPredictor(Column(), nonconformity="pearson", tweedie_power=1.5)
    intervals.calibrate(before.select("expected"), before["loss"].to_numpy())
    print(intervals.coverage_by_decile(now.select("expected"), now["loss"].to_numpy()))
    intervals.calibrate(now.select("expected"), now["loss"].to_numpy())

    dates = policies.select("start_date")
    print(
        insurance_cv.temporal_leakage_check(
            insurance_cv.walk_forward_split(dates, "start_date", 24, 12, 12, 12), dates, "start_date"
        )
    )

    # Its Gini is quadratic in the number of distinct predictions, so they are rounded.
    sides = [
        rows[name].round(3).to_numpy() for rows in (before, now) for name in ("claims", "pred_frequency")
    ]
    numeric = FEATURES[:4]
    drift = MonitoringReport(
        *sides,
        now["exposure"].to_numpy(),
        before["exposure"].to_numpy(),
        before[numeric],
        now[numeric],
        numeric,
    )
    print(drift.recommendation)
    samples = [
        rows.select(FEATURES).sample(min(EVIDENTLY_ROWS, rows.height), seed=0).to_pandas()
        for rows in (now, before)
    ]
    Report([DataDriftPreset(method="psi")]).run(*samples).save_html(str(folder / "peers-drift.html"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
