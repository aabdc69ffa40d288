"""Coverage by decile on three public books, priced by small CatBoost frequency and severity models.

    python benchmarks/intervals_real.py [FOLDER]

fremtpl2 is split at random, 60:20:20. pg16 and lgpif are tested on their last year and calibrated on the year
before. Peers have no notion of exposure, so they are given each row's expected cost.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from catboost import CatBoostRegressor
from intervals_books import decile_coverage, print_table
from intervals_rivals import PEERS, Known

from insurance_monitor.conformal import ConformalIntervals

DATA = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared" / "data"
TRAIN, CALIBRATE, TEST = range(3)


def fremtpl2():
    policies = pl.read_parquet(DATA / "fremtpl2/freMTPL2freq.parquet")
    claims = pl.read_parquet(DATA / "fremtpl2/freMTPL2sev.parquet").cast({"IDpol": pl.Float64})
    part = np.random.default_rng(0).choice(3, policies.height, p=[0.6, 0.2, 0.2])
    policies = policies.with_columns(part=part, exposure="Exposure")
    return policies, claims.select("IDpol", amount="ClaimAmount"), policies.columns[3:12]


def pg16():
    policies = pl.read_parquet(DATA / "pg16/pg16trainpol.parquet")
    keys = ["PolicyID", "LicNb", "Year", "BeginDate", "EndDate"]
    claims = pl.read_parquet(DATA / "pg16/pg16trainclaim.parquet").select(*keys, amount="ClaimCharge")
    features = policies.drop(*keys, "Exposure", "ClaimNb").columns
    return policies.with_columns(part=pl.col("Year") - 2011, exposure="Exposure"), claims, features


def lgpif():
    policies, claims = (
        pl.read_csv(DATA / "lgpif" / name, infer_schema_length=None)
        for name in ("PropertyFundInsample.csv", "CLAIMLEVEL.csv")
    )
    features = ["LnCoverage", "lnDeduct", "Fire5", "NoClaimCredit", *policies.select("^Type.*$").columns]
    policies = policies.with_columns(part=(pl.col("Year") - 2008).clip(0), exposure=1.0)
    return policies, claims.select("PolicyNum", "Year", amount="Claim"), features


def predicted(rows, features, target, weight, loss, everyone):
    def numbered(frame):
        return frame[features].with_columns(pl.col(pl.String).replace_strict(labels, range(len(labels))))

    text = everyone[features].select(pl.col(pl.String))
    labels = sorted({label for column in text for label in column.unique()}) or [""]
    scale = np.average(target, weights=weight)
    model = CatBoostRegressor(150, 0.05, 4, loss_function=loss, verbose=False, allow_writing_files=False)
    model.fit(numbered(rows), target / scale, sample_weight=weight)
    return scale * model.predict(numbered(everyone), prediction_type="Exponent")


def priced(policies, claims, features):
    """Policies and claims with their outcomes and predictions."""
    policies = policies.with_row_index("row")
    claims = claims.join(policies, on=claims.drop("amount").columns, maintain_order="left")
    count, cost = (np.bincount(claims["row"], by, policies.height) for by in (None, claims["amount"]))
    policies = policies.with_columns(count=count, cost=cost)
    rows, sizes = policies.filter(part=TRAIN), claims.filter(pl.col("amount") > 0, part=TRAIN)
    rate, capped = rows["count"] / rows["exposure"], sizes["amount"].clip(0, sizes["amount"].quantile(0.99))
    frequency = predicted(rows, features, rate, rows["exposure"], "Poisson", policies)
    severity = predicted(sizes, features, capped, None, "Tweedie:variance_power=1.9", policies)
    policies = policies.with_columns(frequency=frequency, rate=frequency * severity)
    return policies, claims.with_columns(rate=severity[claims["row"]])


def measure(book):
    policies, claims = priced(*book())
    for target, rows, outcome, given in [
        ("cost", policies, "cost", {"predictions": "rate", "exposure": "exposure", "frequency": "frequency"}),
        ("severity", claims, "amount", {"predictions": "rate"}),
        ("count", policies, "count", {"predictions": "frequency", "exposure": "exposure"}),
    ]:
        fitted = ConformalIntervals(target=target).calibrate(rows.filter(part=CALIBRATE), outcome, **given)
        for level in (0.9, 0.99):
            table = fitted.coverage(rows.filter(part=TEST), outcome, level, **given)
            overall = [
                f"{np.average(table[name], weights=table['rows']):.1%}" for name in ("coverage", "attainable")
            ]
            deciles = " ".join(f"{100 * each:.1f}" for each in table["coverage"])
            ours.append(
                [book.__name__, target, f"{table['rows'].sum():,}", f"{level:.0%}", *overall, deciles]
            )

    parts = [policies.filter(part=part) for part in range(3)]
    training, calibration, (X, y) = (
        (
            part.select(pl.col("rate") * pl.col("exposure"), "frequency", "exposure").to_numpy(),
            part["cost"].to_numpy(),
        )
        for part in parts
    )
    for name, peer in PEERS.items():
        bounds = peer(Known(), training, calibration)
        lowest = (
            decile_coverage(parts[TEST]["rate"].to_numpy(), y, *bounds(X, at)).min() for at in (0.9, 0.99)
        )
        peers.setdefault(name, []).append(", ".join(f"{each:.1%}" for each in lowest))


if __name__ == "__main__":
    ours, peers = [], {}
    for book in (fremtpl2, pg16, lgpif):
        measure(book)
    print_table(
        ["Book", "Target", "Test rows", "Level", "Coverage", "Attainable", "Deciles, lowest risk first"], ours
    )
    print_table(
        ["Lowest cost decile at 90%, 99%", "fremtpl2", "pg16", "lgpif"], [[k, *v] for k, v in peers.items()]
    )
