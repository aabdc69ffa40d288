"""From valid claim rows of any shape to claims and their cumulative positions."""

from datetime import date, timedelta

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.intake.claims import Shape

CLAIM, KNOWN = pl.col("claim"), pl.col("known")
AMOUNTS = pl.col("^(incurred|paid)$")
LAST_OF_CLAIM = CLAIM.ne_missing(CLAIM.shift(-1))
CLAIM_COLUMNS = ("claim_id", "cover", "accident_date", "report_date", "notified_date", "first_accident_date")
CLAIM_ORDER = ("report_date", "cover", "accident_date", "claim_id", "incurred", "paid", "open")


def build_histories(
    rows: pl.DataFrame, shape: Shape, as_of: date
) -> tuple[pl.DataFrame, pl.DataFrame, date | None]:
    """Claims by report date, positions by claim and date, and the date from which amounts are known.

    ``rows`` come by claim and then in time. A claim's latest row gives its policy and accident date.
    """
    new_claim = pl.col("claim_id").ne_missing(pl.col("claim_id").shift(1))
    rows = rows.with_columns(
        claim=new_claim.cum_sum() - 1 if "claim_id" in rows else pl.int_range(pl.len(), dtype=pl.UInt32)
    )
    if "open" not in rows:
        rows = rows.with_columns(open=pl.lit(None, pl.Boolean))
    if shape == "transactions":
        rows = rows.with_columns(
            AMOUNTS.fill_null(0.0).cum_sum().over(CLAIM).round(6), pl.col("open").forward_fill().over(CLAIM)
        )
    if "paid" in rows and rows["paid"].has_nulls():
        rows = rows.with_columns(pl.col("paid").forward_fill().over(CLAIM).fill_null(0.0))

    history_start = _history_start(rows, shape, as_of)
    claims = _claims(rows, shape, history_start)
    claims = claims.sort([name for name in CLAIM_ORDER if name in claims])
    if shape in ("final", "current"):
        valued = pl.col("report_date") if shape == "final" else pl.lit(as_of)
        still_open = pl.lit(False) if shape == "final" else pl.col("open")
        positions = claims.select(AMOUNTS, valuation_date=valued, open=still_open).with_row_index("claim")
    else:
        last_of_day = rows.filter(LAST_OF_CLAIM | KNOWN.ne(KNOWN.shift(-1)))
        renumbered = claims["claim"].arg_sort().gather(last_of_day["claim"])
        positions = last_of_day.select("open", AMOUNTS, claim=renumbered, valuation_date=KNOWN)
    claims = claims.select(name for name in CLAIM_COLUMNS if name in claims)
    return claims, in_claim_order(positions), history_start


def in_claim_order(positions: pl.DataFrame) -> pl.DataFrame:
    key = (
        CLAIM.cast(pl.Int64) * 2**20 + pl.col("valuation_date").to_physical()
    )  # derived: 2²⁰ days is 2,870 years
    return positions.select("claim", "valuation_date", "open", AMOUNTS).sort(key)


def _claims(rows: pl.DataFrame, shape: Shape, history_start: date | None) -> pl.DataFrame:
    claims = rows.filter(LAST_OF_CLAIM)
    first_known = rows.filter(CLAIM.ne_missing(CLAIM.shift(1)))["known"]
    stated = pl.col("report_date") if "report_date" in rows else pl.lit(None, pl.Date)
    if shape in ("final", "current"):
        reported = stated.fill_null(pl.col("accident_date"))
    else:
        # A claim counts from when the extract first shows it, or past diagonals would look fuller than today's.
        reported = (
            pl.when(pl.lit(first_known) == (history_start or date.min)).then(stated).fill_null(first_known)
        )
    earliest = rows.group_by(CLAIM.set_sorted(), maintain_order=True).agg(pl.min("accident_date"))
    return claims.with_columns(
        report_date=pl.max_horizontal(reported, "accident_date"),
        notified_date=stated,
        first_accident_date=earliest["accident_date"],
    )


def _history_start(rows: pl.DataFrame, shape: Shape, as_of: date) -> date | None:
    if shape in ("final", "current") or rows.is_empty():
        return as_of if shape == "current" else None
    # Judgements: the first valuation may trail reports by a month, and all but five accidents by about a year.
    first_known = rows.select(KNOWN.min()).item()
    if "report_date" in rows:
        earlier = rows.select((pl.col("report_date") < first_known - timedelta(days=31)).any()).item()
        return first_known if earlier else None
    if rows.select((pl.col("accident_date") < first_known - timedelta(days=400)).sum()).item() > 5:
        raise InputError(
            f"The claims' valuations begin on {first_known}, over a year after the first accidents, so they cannot "
            "say when those claims were reported. Map report_date under [claims.columns], or leave those years out."
        )
    return None


def refuse_doubtful_histories(rows: pl.DataFrame, *, shape_is_stated: bool) -> None:
    """An id that is no key, or movements read as positions, would give plausible wrong totals. The shares are judgements."""
    follows = pl.col("claim_id") == pl.col("claim_id").shift(1)
    falls = [pl.col("incurred") < 0] * ("incurred" in rows) + [pl.col("paid").diff() < 0] * ("paid" in rows)
    moves, moved_policy, fell = rows.select(
        moves=follows.sum(),
        moved=(follows & (pl.col("policy_id") != pl.col("policy_id").shift(1))).sum(),
        fell=(follows & pl.any_horizontal(False, *falls)).sum(),
    ).row(0)
    if moved_policy > max(0.2 * moves, 5):
        raise InputError(
            "claim_id does not identify a claim: many ids stand under several policies. Under [claims.columns], "
            'give every column of the key, as in claim_id = ["PolicyNo", "ClaimNo"].'
        )
    if fell > max(0.12 * moves, 10) and not shape_is_stated:
        raise InputError(
            f"In {fell / moves:.0%} of later valuations, paid falls or incurred is negative, so the rows look like "
            'movements. Set shape = "transactions" under [claims], or shape = "positions" if they are cumulative.'
        )


def continue_histories(
    claims: pl.DataFrame,
    positions: pl.DataFrame,
    earlier_claims: pl.DataFrame,
    earlier_positions: pl.DataFrame,
) -> pl.DataFrame:
    """A current-state table's positions, after those that earlier snapshots saw."""
    numbers = claims.select("claim_id").with_row_index("claim")
    earlier = earlier_positions.with_columns(
        claim=earlier_claims["claim_id"].gather(earlier_positions["claim"])
    )
    earlier = earlier.rename({"claim": "claim_id"}).join(numbers, on="claim_id").drop("claim_id")
    joined = in_claim_order(pl.concat([positions, earlier], how="diagonal").select(positions.columns))
    state = [name for name in joined.columns if name != "valuation_date"]
    return joined.filter(pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift(1)) for name in state))


def add_counted_claims(rows: pl.DataFrame | None, policies: pl.DataFrame) -> pl.DataFrame:
    """Claim rows with a nil claim for each one that a policy's ``claim_count`` has beyond them."""
    counts = policies.select("policy_id", "start_date", pl.col("claim_count").cast(pl.Int64)).with_row_index(
        "cover"
    )
    if rows is not None:
        listed = rows.group_by("cover").agg(
            listed=pl.n_unique("claim_id") if "claim_id" in rows else pl.len()
        )
        counts = counts.join(listed, on="cover", how="left", maintain_order="left")
        counts = counts.with_columns(pl.col("claim_count") - pl.col("listed").fill_null(0))
    unlisted = (
        counts.filter(pl.col("claim_count") > 0)
        .select(
            "cover",
            "policy_id",
            accident_date="start_date",
            known="start_date",
            n=pl.int_ranges("claim_count"),
        )
        .explode("n")
    )
    if rows is None:
        return unlisted.drop("n")
    filled = [pl.lit(0.0).alias(name) for name in ("incurred", "paid") if name in rows]
    filled += [pl.format("{} unlisted {}", "cover", "n").alias("claim_id")] * ("claim_id" in rows)
    return pl.concat([rows, unlisted.with_columns(filled).drop("n")], how="diagonal")
