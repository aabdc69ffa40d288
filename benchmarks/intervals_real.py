"""Coverage by decile on three public books, priced by small CatBoost frequency and severity models.

fremtpl2 is split at random, 60:20:20. pg16 and lgpif are tested on their last year and calibrated on the year
before. Peers have no notion of exposure, so they are given each row's expected cost.
"""

import numpy as np
import polars as pl
from catboost import CatBoostRegressor

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.deciles import decile_coverage
from benchmarks.support.interval_methods import Known, peers
from insurance_monitor.conformal import ConformalIntervals
from rigs.shared_data import DATA, need_data

TRAIN, CALIBRATE, TEST = range(3)
LEVELS = (0.9, 0.99)
DEFAULT = {"Book": TEXT, "Target": TEXT, "Test rows": ",d", "Level": ".0%"} | dict.fromkeys(
    ["Coverage", "Attainable", "Lowest decile", "Highest decile"], ".1%"
)
PEERS = {"Book": TEXT, "Peer": TEXT, "Lowest cost decile at 90%": ".1%", "At 99%": ".1%"}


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


def by_default(policies, claims):
    for target, rows, outcome, given in [
        ("cost", policies, "cost", {"predictions": "rate", "exposure": "exposure", "frequency": "frequency"}),
        ("severity", claims, "amount", {"predictions": "rate"}),
        ("count", policies, "count", {"predictions": "frequency", "exposure": "exposure"}),
    ]:
        fitted = ConformalIntervals(target=target).calibrate(rows.filter(part=CALIBRATE), outcome, **given)
        for level in LEVELS:
            table = fitted.coverage(rows.filter(part=TEST), outcome, level, **given)
            overall = [np.average(table[name], weights=table["rows"]) for name in ("coverage", "attainable")]
            yield [
                target,
                table["rows"].sum(),
                level,
                *overall,
                table["coverage"].min(),
                table["coverage"].max(),
            ]


def by_peers(policies, rivals):
    parts = [policies.filter(part=part) for part in range(3)]
    training, calibration, (X, y) = (
        (
            part.select(pl.col("rate") * pl.col("exposure"), "frequency", "exposure").to_numpy(),
            part["cost"].to_numpy(),
        )
        for part in parts
    )
    rate = parts[TEST]["rate"].to_numpy()
    for name, peer in rivals.items():
        bounds = peer(Known(), training, calibration)
        yield [name, *(decile_coverage(rate, y, *bounds(X, level)).min() for level in LEVELS)]


def run(smoke: bool) -> list[Table]:
    books, rivals, ours, theirs = [lgpif] if smoke else [fremtpl2, pg16, lgpif], peers(), [], []
    need_data(*(book.__name__ for book in books))
    for book in books:
        policies, claims = priced(*book())
        ours += [[book.__name__, *row] for row in by_default(policies, claims)]
        theirs += [[book.__name__, *row] for row in by_peers(policies, rivals)]
    return [Table("default", DEFAULT, ours), Table("peers", PEERS, theirs)]
