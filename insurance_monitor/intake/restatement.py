"""What has changed in, or gone from, the periods that an earlier run reported on."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from insurance_monitor.features import WRITTEN
from insurance_monitor.findings import Finding, Status
from insurance_monitor.intake.policies import earned_by, is_prediction
from insurance_monitor.intake.premium import yearly_premium
from insurance_monitor.intake.snapshot import Snapshot, read_periods, stored_policies
from insurance_monitor.store.objects import Objects

COVER_KEY = ["policy_id", "start_date"]
RESTATED = (
    "Of the {rows} reported up to {then}, {vanished:,} have vanished, {changed:,} have changed and {added:,} "
    "arrived late."
)
# A judgement: standard errors by which new prices must favour the policies that claimed before we call it hindsight.
HINDSIGHT = 5
# Derived: a median that moves by this factor is a change of units, not of risk: it is half the least decimal slip.
UNIT_CHANGE = 5
# A judgement: exchange rates and indexation move every amount by one factor too, but not by this much in a month.
REVALUATION = 1.5
# Derived: rounding to whole units moves an amount of 50 or more by under this share.
ROUNDING = 0.01
# A size cap: so few rows are corrections, and show nothing about the extract.
FEW_ROWS = 10


def restatements(
    objects: Objects,
    now: Snapshot,
    manifest: Mapping[str, Any] | None,
    earlier: Mapping[str, Any],
    *,
    limit: float,
    rescorable_through: date,
    unchanged: Collection[str],
    current_state: bool,
) -> list[Finding]:
    """Compares two snapshots, reading only the earlier one's tables and periods whose digests differ.

    More than ``limit`` of the claims gone blocks the run. Predictions for cover that began by
    ``rescorable_through`` may change freely, as they do when the model is refitted. Only the prediction
    columns whose headers are ``unchanged`` are compared. ``manifest`` is None
    for a snapshot that was not stored, and then every period is compared.
    """
    then = date.fromisoformat(earlier["cut_off"])
    stale = {
        table: {
            start: name
            for start, name in periods.items()
            if not manifest or name != manifest["tables"][table].get(start)
        }
        for table, periods in earlier["tables"].items()
    }
    findings: list[Finding] = []
    if stale["policies"]:
        findings += _policies(objects, now, earlier, stale["policies"], then, rescorable_through, unchanged)
    if stale["claims"] or stale["positions"]:
        claims, positions = (
            read_periods(objects, earlier["tables"][name]) for name in ("claims", "positions")
        )
        findings += _claims(claims, positions, now, then, limit)
        # A table of today's state restates nothing: its past is our own earlier snapshots.
        findings += _units(claims, positions, now, then, now.cut_off if current_state else then, limit)
    return findings or [
        Finding("data_quality", "restatement", "pass", f"Nothing reported up to {then} has changed.")
    ]


def _policies(
    objects: Objects,
    now: Snapshot,
    earlier: Mapping[str, Any],
    stale: Mapping[str, str],
    then: date,
    rescorable_through: date,
    unchanged: Collection[str],
) -> Iterator[Finding]:
    numbered, joined = now.policies.with_row_index("cover"), []
    for start, end in pairwise([*sorted(earlier["tables"]["policies"]), date.max.isoformat()]):
        if start in stale:  # a period at a time, to bound memory
            within = pl.col("start_date").is_between(
                date.fromisoformat(start), date.fromisoformat(end), "left"
            )
            new = numbered.filter(within, pl.col("start_date") <= then)
            joined.append(_compared(stored_policies(objects, earlier, start), new, then, unchanged))
    rows = pl.concat(joined)
    gone, added = rows["earned"].is_null(), rows["earned before"].is_null()
    changed = int(rows["changed"].sum())
    if gone.any() or added.any() or changed:
        moved = float(rows["earned"].sum()) - float(rows["earned before"].sum())
        figures = {"vanished": int(gone.sum()), "added": int(added.sum()), "changed": changed}
        message = RESTATED.format(rows="policies", then=then, **figures)
        message += f" Earned exposure moved by {moved:+,.1f} years."
        yield Finding(
            "data_quality", "policies_restated", "warn", message, figures=figures | {"exposure": moved}
        )
    if "earned premium" in rows:
        yield from _premium(rows, then)
    priced = rows.filter(~gone & ~added, pl.col("start_date") > rescorable_through)
    if priced.height > FEW_ROWS and abs(scale := np.median(priced["rescoring"])) > np.log(UNIT_CHANGE):
        yield _change_of_units("predictions_units", "predictions", np.exp(scale), then)
    elif rescored := int((rows["rescoring"].abs() > 1e-6).sum()):
        yield replace(_rescoring(rescored, priced, now), figures={"share": rescored / now.policies.height})


def _premium(rows: pl.DataFrame, then: date) -> Iterator[Finding]:
    """A cancellation with its refund in proportion leaves what was already earned as it was."""
    now, before = rows["earned premium"], rows["earned premium before"]
    moves = (now / before).log().filter((now > 0) & (before > 0)).to_numpy()
    if len(moves) > FEW_ROWS and abs(usual := np.median(moves)) > np.log(REVALUATION):
        yield _change_of_units("premium_units", "premiums", np.exp(usual), then)
        return
    moved = now.fill_null(0.0) - before.fill_null(0.0)
    if changed := int((moved.abs() > ROUNDING * before.fill_null(0.0)).sum()):
        figures = {"changed": changed, "premium": round(float(moved.sum()), 2)}
        message = (
            f"The premium earned up to {then} has changed on {changed:,} policies, by {figures['premium']:+,.0f} "
            f"in all. It was {before.sum():,.0f}."
        )
        yield Finding("data_quality", "premium_restated", "warn", message, figures=figures)


def _compared(old: pl.DataFrame, new: pl.DataFrame, then: date, unchanged: Collection[str]) -> pl.DataFrame:
    old, new = (rows.with_columns(earned=earned_by(rows, then)["exposure"]) for rows in (old, new))
    if "premium" in old and "premium" in new:
        old, new = (
            rows.with_columns((yearly_premium(rows) * rows["earned"]).alias("earned premium"))
            for rows in (old, new)
        )
    new = new.cast({pl.selectors.enum(): pl.String})
    alike = [
        name
        for name in old.columns
        if old.schema[name] == new.schema.get(name) and name not in COVER_KEY and not name.startswith(WRITTEN)
    ]
    both = new.join(
        old, on=COVER_KEY, how="full", suffix=" before", coalesce=True, maintain_order="left_right"
    )
    not_facts = ("end_date", "exposure", "earned", "claim_count", "priced_at", "premium", "earned premium")
    differs = [
        both[name].ne_missing(both[f"{name} before"])
        for name in alike
        if name not in not_facts and not is_prediction(name)
    ]
    moved = (pl.col("earned") - pl.col("earned before")).abs() > 1e-9  # beyond rounding
    ratios = [(pl.col(name) / pl.col(f"{name} before")).log() for name in alike if name in unchanged]
    return both.select(
        "cover",
        "start_date",
        "earned",
        "earned before",
        "^earned premium( before)?$",
        changed=pl.any_horizontal(moved, *differs) & moved.is_not_null(),
        rescoring=pl.sum_horizontal(ratios) if ratios else 0.0,
        prediction=next(
            (pl.col(f"{name} before") for name in ("frequency", "cost") if name in alike), pl.lit(1.0)
        ),
    )


def _rescoring(rescored: int, rows: pl.DataFrame, now: Snapshot) -> Finding:
    """A rebase or a refit moves prices for claimants and others alike. Hindsight raises the claimants'."""
    claimed = rows["cover"].is_in(now.claims["cover"].implode()).to_numpy()
    hindsight = False
    if claimed.sum() >= 20:  # a judgement, as are the 1.5 and the 1% below
        # Within each month written, since newer business has had less time to claim.
        weight, month = pl.col("earned") * pl.col("prediction"), pl.col("start_date").dt.truncate("1mo")
        usual = ((pl.col("rescoring") * weight).sum() / weight.sum()).over(month)
        change, weights = rows.select(pl.col("rescoring") - usual, weight).to_numpy().T
        spread = np.sqrt(np.average(change**2, weights=weights))
        # An honest better model leans by about spread squared, and no more.
        lean = change[claimed].mean() - min(1.5 * spread**2, spread)
        hindsight = lean > max(HINDSIGHT * spread / np.sqrt(claimed.sum()), 0.01)
    message = f"The predictions of {rescored:,} policies have changed since an earlier snapshot"
    if hindsight:
        action = (
            "Restore the predictions made when cover began, or move trained_through to the refitted model's."
        )
        return Finding(
            "leakage", "rescored", "fail", f"{message}, and rose most where claims followed.", action=action
        )
    action = "If the model was refitted, make sure that trained_through says so."
    return Finding("leakage", "rescored", "warn", f"{message}, with no sign of hindsight.", action=action)


def _claims(
    claims: pl.DataFrame, positions: pl.DataFrame, now: Snapshot, then: date, limit: float
) -> Iterator[Finding]:
    key = "claim_id" if "claim_id" in claims and "claim_id" in now.claims else "accident_date"
    old, new = _standing(claims, positions, then, key), _standing(now.claims, now.positions, then, key)
    both = new.join(old, on=key, how="full", suffix=" before").drop(key, f"{key} before").fill_null(0)
    more, moved = both["claims"] - both["claims before"], both["incurred"] - both["incurred before"]
    figures = {
        "vanished": int(-more.clip(upper_bound=0).sum()),
        "added": int(more.clip(lower_bound=0).sum()),
        "changed": int(((more == 0) & (moved.abs() > 0.005)).sum()),  # half a penny
        "incurred": round(float(moved.sum()), 2),
    }
    if any(figures.values()):
        message = RESTATED.format(rows="claims", then=then, **figures)
        message += f" Incurred at that date moved by {figures['incurred']:+,.0f}."
        lost = figures["vanished"] - figures["added"] > max(limit * claims.height, FEW_ROWS)
        action = "Load the whole extract again or, if they are rightly gone, add this month to [checks.accepted_months]."
        status: Status = "fail" if lost else "warn"
        yield Finding(
            "data_quality", "claims_restated", status, message, action=action * lost, figures=figures
        )


def _units(
    claims: pl.DataFrame, positions: pl.DataFrame, now: Snapshot, then: date, day: date, limit: float
) -> Iterator[Finding]:
    """Claims develop each in its own way. Many that move by one factor have changed units or currency."""
    key = ["claim_id"] if "claim_id" in claims and "claim_id" in now.claims else ["accident_date", "rank"]
    for name in [name for name in ("incurred", "paid") if name in positions and name in now.positions]:
        old, new = (
            _amounts(*tables, then, name)
            .filter(pl.col("amount") > 0)
            .with_columns(rank=pl.col("amount").rank("ordinal").over("accident_date") if "rank" in key else 0)
            for tables in ((claims, positions, then), (now.claims, now.positions, day))
        )
        both = new.join(old, on=key)
        moves = (both["amount"] / both["amount_right"]).log().to_numpy()
        if len(moved := moves[np.abs(moves) > ROUNDING]) <= FEW_ROWS:
            continue
        usual = np.quantile(moved, 0.5, method="lower")
        share = np.sum(np.abs(moved - usual) <= ROUNDING) / len(moves)
        # Standard reserves move together too, so a modest factor must move most of the book.
        large, modest = np.log(UNIT_CHANGE), abs(usual) > np.log(REVALUATION)
        if (modest and share > (limit if abs(usual) > large else 0.5)) or abs(np.median(moves)) > large:
            yield _change_of_units("claims_units", f"claims' {name} amounts", np.exp(usual), then)
            return


def _change_of_units(check: str, what: str, factor: float, then: date) -> Finding:
    message = (
        f"The {what} are about {factor:,.4g} times those of {then}, so their units or currency have changed."
    )
    action = "Load the extract in its usual units or, if the change is meant, add this month to [checks.accepted_months]."
    return Finding("data_quality", check, "fail", message, action=action)


def _amounts(
    claims: pl.DataFrame, positions: pl.DataFrame, day: date, reported_by: date, name: str
) -> pl.DataFrame:
    """Claims with their ``amount`` as it stood on ``day``. Each claim's positions are in date order."""
    known = positions.filter(pl.col("valuation_date") <= day)
    amount = np.zeros(claims.height)
    if name in known:
        amount[known["claim"].to_numpy()] = known[name].to_numpy()  # the last write wins
    return claims.with_columns(amount=amount).filter(pl.col("report_date") <= reported_by)


def _standing(claims: pl.DataFrame, positions: pl.DataFrame, day: date, key: str) -> pl.DataFrame:
    reported = _amounts(claims, positions, day, day, "incurred")
    return reported.group_by(key).agg(incurred=pl.sum("amount"), claims=pl.len().cast(pl.Int64))
