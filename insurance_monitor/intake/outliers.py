"""Claims whose current amount is more likely a slip than a loss."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from insurance_monitor.findings import Finding

# Derived: above this, a 64-bit float no longer holds pence.
LARGEST_AMOUNT = 2**53 / 100
TOO_LARGE = "amount too large to be money"
# Derived: in a Pareto tail of index a, the largest claim is r times the next with probability r^-a. That is 1% for
# a tail so heavy that it has no mean. Measured: r is under 5 in every public book that we test on.
GAP = 100
# A size cap: more than this share of the claims are a class of their own, such as real ones among nominal reserves.
FEW = 0.05
# A size cap on how far a claim that was accepted may grow before it is queried again.
GROWTH = 2
AMOUNT = pl.col("amount")


def outlying_claims(rows: pl.DataFrame, *, movements: bool) -> pl.DataFrame:
    """The ``index``, date ``known`` and ``amount`` of each, from valid rows by claim and then in time.

    A loss is outlying if it towers over the next largest. A net recovery is, if it is far beyond the usual
    claim and also more than its policy's other claims have cost.
    """
    claims = rows.select("index", "known", "policy_id", "^claim_id$", amount="incurred")
    if movements:
        largest = pl.col("index", "known", "policy_id").get(AMOUNT.abs().arg_max())
        claims = claims.group_by("claim_id").agg(largest, AMOUNT.sum())
    elif "claim_id" in claims:
        claims = claims.filter(pl.col("claim_id").ne_missing(pl.col("claim_id").shift(-1)))
    losses = np.sort(claims.filter(AMOUNT > 0)["amount"].to_numpy())
    ceiling, floor = np.inf, -np.inf
    if len(losses):
        top = losses[-1 - int(FEW * len(losses)) :]
        ceiling, floor = min(top[1:][top[1:] > GAP * top[:-1]], default=np.inf), -GAP * np.median(losses)
    outlying = AMOUNT >= ceiling
    if (claims["amount"] < floor).any():
        outlying |= (AMOUNT < floor) & (-AMOUNT > AMOUNT.clip(lower_bound=0).sum().over("policy_id"))
    return claims.filter(outlying).select("index", "known", "amount").sort("index")


def judge_outliers(outliers: pl.DataFrame, earlier: Sequence[Finding]) -> list[Finding]:
    """Blocks on any that the last completed run, whose findings are ``earlier``, had not already accepted."""
    if outliers.is_empty():
        return []
    figures = outliers.select(
        losses=(AMOUNT > 0).sum(),
        recoveries=(AMOUNT < 0).sum(),
        unusable=AMOUNT.null_count(),
        # Orders of magnitude, so that no claim's own amount is recorded.
        log_size=AMOUNT.abs().log(GROWTH).ceil().max().fill_null(0),
    ).row(0, named=True)
    accepted = next((finding.figures for finding in earlier if finding.check == "claim_size"), {})
    if accepted and all(figures[name] <= accepted[name] + (name == "log_size") for name in figures):
        message = f"{describe(outliers)} An earlier month accepted this."
        return [
            Finding(
                "data_quality",
                "claim_size",
                "warn",
                message,
                figures=figures | {"log_size": accepted["log_size"]},
            )
        ]
    action = "Mend the amount at the source or, if it is right, add this month to [checks.accepted_months]."
    return [Finding("data_quality", "claim_size", "fail", describe(outliers), action=action, figures=figures)]


def describe(outliers: pl.DataFrame) -> str:
    rule = (
        pl.when(AMOUNT > 0)
        .then(pl.lit(f"over {GAP} times the largest ordinary claim"))
        .when(AMOUNT < 0)
        .then(
            pl.lit(f"negative by over {GAP} times the median claim, and by more than its policy has claimed")
        )
        .otherwise(pl.lit("too large to be money, and is set aside"))
    )
    named = (
        outliers.head(5).select(pl.format("The claim in {}, row {} is {}.", "file", "row", rule)).to_series()
    )
    return " ".join(named) + f" There are {outliers.height:,} such claims." * (outliers.height > len(named))
