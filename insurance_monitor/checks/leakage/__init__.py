"""Whether anything that the model or a calibration should not have known has reached it."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from insurance_monitor.checks.leakage.outcomes import check_outcomes
from insurance_monitor.checks.leakage.periods import Judged, check_buffer, check_periods
from insurance_monitor.checks.leakage.records import check_moved_claims, check_pricing_dates
from insurance_monitor.config.book import CheckSettings, Line
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.validation.buffers import ShareDeveloped

__all__ = ["check_leakage", "check_outcomes"]


def check_leakage(
    experience: Experience,
    settings: CheckSettings,
    *,
    line: Line,
    trained_through: date,
    calibration_years: Sequence[int],
    judged: Judged,
    share_developed: ShareDeveloped | None,
    first_accident_dates: pl.Series,
    priced_at: pl.Series | None,
    leaves_out_seen: bool = False,
) -> list[Finding]:
    """Every leakage check of a monthly run. A failure means that the calibration would be invalid.

    Args:
        calibration_years: The accident years this run would calibrate on, if any.
        judged: Each judged calibration's years, with the accident year it is judged on.
        share_developed: The share of ultimate reported for an accident that many months old.
        first_accident_dates: For each claim, the earliest accident date that any of its rows gave.
        priced_at: For each cover, when its features and predictions were recorded.
        leaves_out_seen: Whether the calibration drops the accidents that the model saw, as a monthly run does.
    """
    years = sorted(calibration_years)
    watched = sorted({*years, *(year for _, year in judged)})
    findings = check_periods(experience, trained_through, years, judged, leaves_out_seen)
    if years and trained_through.year < years[0]:
        findings.append(
            check_buffer(experience, line, settings.buffer_months, trained_through, years[0], share_developed)
        )
    if watched:
        findings.append(check_moved_claims(experience, first_accident_dates, trained_through, years, judged))
    if watched and priced_at is not None:
        findings.append(check_pricing_dates(experience, priced_at, years, watched))
    first_in_use = min(watched, default=None)
    return findings + check_outcomes(experience, trained_through, settings.accepted_features, first_in_use)
