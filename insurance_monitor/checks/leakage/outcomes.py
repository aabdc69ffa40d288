"""Features and predictions that encode the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from functools import partial

import numpy as np
import polars as pl

from insurance_monitor.arrays import divide
from insurance_monitor.checks.leakage.target_leakage import CoverSample, TargetLeak
from insurance_monitor.experience import PREDICTIONS, Experience
from insurance_monitor.findings import Finding

# Judgements: the claimants that a test needs, the share of them that blocks, and a suspect rank correlation.
FEWEST_CLAIMANTS, MATERIAL_CLAIMANTS, SIZE_CORRELATION = 30, 0.02, 0.8
MOST_SIZES, MOST_NAMED = 2_000, 10  # size caps
REMOVE = (
    "Remove it, or replace it with its value when cover began, and refit the model if it was an input. If it was "
    "really known then, name it with the reason under [checks.accepted_features]."
)


def check_outcomes(
    experience: Experience,
    trained_through: date,
    accepted: Mapping[str, str] | None = None,
    first_year_in_use: int | None = None,
) -> list[Finding]:
    """Look for the outcome in each feature, and in the predictions for cover begun after ``trained_through``.

    A model may fit its own training rows too well without any leak, so its predictions there are not tested.
    Cover from ``first_year_in_use`` is also tested alone, lest a long honest history hide a new leak.
    """
    accepted, starts = accepted or {}, experience.covers["start_date"]
    first_unseen = int(starts.search_sorted(trained_through, side="right"))
    first_recent = max(
        first_unseen, int(starts.search_sorted(date(first_year_in_use or 1, 1, 1), side="left"))
    )
    claims = np.bincount(experience.claims["cover"].to_numpy(), minlength=len(starts))
    whole, unseen, recent = (CoverSample.of(claims, first) for first in (0, first_unseen, first_recent))
    predictions = experience.covers.select(name for name in PREDICTIONS if name in experience.covers)
    leaks = _foretelling(experience.features, [recent, whole])
    priced = _foretelling(predictions, [recent, unseen])
    refused, mispriced = (
        {name: each[name] for name in each if name not in accepted} for each in (leaks, priced)
    )
    findings = [_acceptance(name, accepted[name], name in leaks | priced) for name in sorted(accepted)]
    if experience.features.width:
        findings.append(_verdict("feature", refused, whole))
    # A model that uses an accepted feature foretells claims as that feature does.
    findings.append(_verdict("prediction", mispriced, unseen, excused=len(refused) < len(leaks)))
    if experience.has_amounts:
        answered = {*leaks, *priced, *accepted}
        columns = [column for column in (*experience.features, *predictions) if column.name not in answered]
        findings += _following_claim_size(experience, columns, unseen)
    return findings


def _foretelling(columns: pl.DataFrame, samples: Sequence[CoverSample]) -> dict[str, TargetLeak]:
    found = {}
    for column in columns:
        if results := [result for sample in samples if (result := sample.leak(column))]:
            found[column.name] = max(results, key=lambda result: result.claimants_found)
    return found


def _acceptance(name: str, reason: str, leaks: bool) -> Finding:
    message = f"'{name}' {'foretells claims but ' if leaks else ''}is accepted as known when cover begins: \"{reason}\""
    return Finding(
        "leakage", "accepted_feature", "pass", message, figures={"feature": name, "reason": reason}
    )


def _verdict(
    what: str, leaks: Mapping[str, TargetLeak], sample: CoverSample, excused: bool = False
) -> Finding:
    finding = partial(Finding, "leakage", f"outcome_{what}")
    if not leaks and sample.claimants < FEWEST_CLAIMANTS:
        return finding(
            "too_little_data",
            f"It takes {FEWEST_CLAIMANTS} policies with claims to tell whether a {what} encodes the outcome, "
            f"and there are {sample.claimants}.",
        )
    if not leaks:
        return finding("pass", f"No {what} foretells claims more surely than a claim rate can.")
    name, worst = max(leaks.items(), key=lambda leak: leak[1].claimants_found)
    message = (
        f"The outcome is encoded in the {what}{'s' * (len(leaks) > 1)} {_quoted(list(leaks))}. At some values of "
        f"'{name}', {worst.hit_rate:.0%} of policies have a claim, against {sample.claim_share:.0%} overall, "
        "and too few have a second for a high claim rate to be the cause."
    )
    repriced = "Use the predictions made when cover began, by a model with no such input."
    return finding(
        "fail" if worst.claimants_found >= MATERIAL_CLAIMANTS and not excused else "warn",
        message + " An accepted feature may explain this." * excused,
        action=REMOVE if what == "feature" else repriced,
        figures={f"{what}s": {name: asdict(leak) for name, leak in leaks.items()}},
    )


def _following_claim_size(
    experience: Experience, columns: list[pl.Series], sample: CoverSample
) -> list[Finding]:
    """Only a warning: where claims are total losses or fixed benefits, the sum insured does this honestly."""
    single = pl.Series(sample.covers[sample.sizes[0] : sample.sizes[:2].sum()][-MOST_SIZES:], dtype=pl.UInt32)
    claims = experience.latest.filter(pl.col("cover").is_in(single.implode()), pl.col("incurred") > 0)
    found = {}
    for column in columns:
        if column.dtype.is_numeric():
            correlation = _rank_correlation(column.gather(claims["cover"]), claims["incurred"])
            if abs(correlation) >= SIZE_CORRELATION:
                found[column.name] = correlation
    if not found:
        return []
    message = (
        f"Claim size is all but given by {_quoted(list(found))}, with a rank correlation of "
        f"{max(map(abs, found.values())):.2f}. Unless claims are fixed benefits or total losses, that is a leak."
    )
    return [Finding("leakage", "outcome_size", "warn", message, None, REMOVE, {"correlations": found})]


def _rank_correlation(values: pl.Series, sizes: pl.Series) -> float:
    """Spearman's (1904) ρ, or zero where ρ √n is within six standard errors of chance: a judgement."""
    known = values.is_not_null()
    x, y = (column.filter(known).rank().to_numpy() - (known.sum() + 1) / 2 for column in (values, sizes))
    correlation = float(divide((x * y).sum(), np.sqrt(np.square(x).sum() * np.square(y).sum())))
    return correlation if correlation**2 * len(x) > 36 else 0.0


def _quoted(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else ""
    return ", ".join(f"'{name}'" for name in names[:MOST_NAMED]) + more
