"""What a reviewer should know about a book's development. Nothing here fails a run."""

from collections.abc import Mapping

import numpy as np

from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development.assumptions import check_assumptions
from insurance_monitor.development.mack import ChainLadder
from insurance_monitor.development.projection import FEWEST_CLAIMS, Projection
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding, Status

LARGE_TAIL = 0.05
STEEP_END = 0.15
SUPPLY_PATTERN = "Give the reserving team's pattern as [development] pattern."


def review(
    experience: Experience,
    settings: DevelopmentSettings,
    counts: Projection | None,
    amounts: Projection | None,
    yearly: Mapping[str, ChainLadder],
) -> list[Finding]:
    """``counts`` and ``amounts`` are None where they could not be developed."""
    findings = _unmatched_exclusions(experience.accident_years, settings)
    if counts is None:
        message = "The history is too short to show how late claims are reported, so none are allowed for."
        findings.append(Finding("development", "reporting_pattern", "too_little_data", message))
    if experience.has_amounts and amounts is None and experience.latest["incurred"].sum() < 0:
        message = "Incurred amounts add up to less than zero, so they are not developed or calibrated."
        action = "If the extract shows claims as credits, reverse their sign."
        findings.append(Finding("development", "amount_sign", "warn", message, action=action))
    elif experience.has_amounts and amounts is None:
        message = (
            "There is too little valuation history to show how amounts develop, so they have no ultimate "
            "and only claim counts are calibrated."
        )
        action = (
            f"{SUPPLY_PATTERN} Or load earlier valuations, or let monthly runs build them up. "
            "If the amounts are already at ultimate, set [claims] final = true."
        )
        findings.append(Finding("development", "amount_pattern", "too_little_data", message, action=action))
    leading = amounts or counts
    if leading is None or (leading.pattern.shares == 1).all():
        return findings
    if amounts and settings.pattern:
        return findings + _against_supplied(amounts, yearly["incurred"])
    ladder = yearly["incurred" if amounts else "count"]
    findings += check_assumptions(ladder.triangle, ladder.factors.used)
    if experience.claims.height < FEWEST_CLAIMS:
        message = f"The development pattern rests on {experience.claims.height} claims, so it is rough."
        findings.append(Finding("development", "volume", "too_little_data", message, action=SUPPLY_PATTERN))
    tail = leading.pattern.tail
    unfinished = abs(tail - 1) > LARGE_TAIL or leading.pattern.recent > STEEP_END
    if unfinished and (settings.tail == "curve" or amounts is None):
        message = (
            f"The oldest accidents are still developing. A fitted curve gives a tail factor of {tail:.2f}, "
            "which no data yet confirms, so every ultimate could be well out, and more likely too low."
        )
        action = f"{SUPPLY_PATTERN} Or set [development] tail."
        findings.append(Finding("development", "tail", "warn", message, None, action, {"tail": tail}))
    return findings


def _unmatched_exclusions(years: range, settings: DevelopmentSettings) -> list[Finding]:
    named = {*settings.exclude_diagonals, *(link.accident_year for link in settings.exclude_links)}
    if not (missing := sorted(year for year in named if year < years[0])):
        return []
    message = f"Excluding {', '.join(map(str, missing))} has no effect: the book starts in {years[0]}."
    return [Finding("development", "exclusions", "warn", message)]


def _against_supplied(amounts: Projection, ladder: ChainLadder) -> list[Finding]:
    """Compare the supplied pattern with the book's own history, where there is one."""
    row = len(amounts.ultimates) - (1 if ladder.triangle.ages[0] == 12 else 2)
    if row < 0 or not ladder.factors.before.all() or not ladder.standard_errors[row] > 0:
        return []
    gap = amounts.ultimates[row] - ladder.ultimates[row]
    share = float(gap / abs(ladder.ultimates[row]))
    apart = abs(gap) > 3 * ladder.standard_errors[row] and np.abs(share) > LARGE_TAIL
    message = (
        f"The supplied pattern puts {ladder.triangle.origins[row]} {abs(share):.0%} "
        f"{'above' if gap > 0 else 'below'} the chain ladder on the book's own history."
    )
    action = "Ask the reserving team whether the pattern is current." if apart else ""
    status: Status = "warn" if apart else "pass"
    return [Finding("development", "supplied_pattern", status, message, None, action, {"gap": share})]
