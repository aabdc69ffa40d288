"""Training, calibration and judged periods must be apart, and far enough apart."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl

from insurance_monitor.arrays import divide
from insurance_monitor.config.book import Line
from insurance_monitor.experience import Experience, earned_exposure
from insurance_monitor.findings import Finding, Status
from insurance_monitor.validation.buffers import (
    ShareDeveloped,
    is_developed,
    line_defaults,
    measured,
    recommended_buffer,
)

Judged = Sequence[tuple[Sequence[int], int]]
# Derived: even if the model had memorised this share of the rows, a 90% interval would lose half a point.
MATERIAL = 0.05


def listed(years: Sequence[int]) -> str:
    return ", ".join(map(str, years))


def share_earned(covers: pl.DataFrame, years: Sequence[int], through: date | pl.Expr) -> float:
    """Of the exposure of those accident years, the share earned by a date that may differ by cover."""
    totals = np.zeros(2)
    for year in years:
        first, last = date(year, 1, 1), date(year, 12, 31)
        earned = (earned_exposure(first, end) for end in (pl.min_horizontal(last, through), last))
        totals += [covers.select(each).to_numpy().sum() for each in earned]
    return float(divide(*totals))


def check_periods(
    experience: Experience, trained_through: date, years: Sequence[int], judged: Judged, leaves_out_seen: bool
) -> list[Finding]:
    """An overlap with the calibration blocks. One that only flatters a judged table warns."""
    if leaves_out_seen and years and years[0] <= trained_through.year:
        message = f"Training ends on {trained_through}. No prediction is calibrated on an accident that it has seen."
        calibration = Finding("leakage", "periods", "pass", message)
    else:
        calibration = _calibration_period(experience, trained_through, years)
    return [calibration, *_judged_periods(trained_through, judged)]


def _calibration_period(experience: Experience, trained_through: date, years: Sequence[int]) -> Finding:
    finding = partial(Finding, "leakage", "periods")
    if not years:
        return finding("too_little_data", "No accident year is complete, so none is calibrated on.")
    figures = {"trained_through": trained_through.isoformat(), "calibration_years": list(years)}
    if trained_through.year < years[0]:
        on_both = (pl.col("start_date") <= trained_through) & (pl.col("end_date") >= date(years[0], 1, 1))
        straddling = experience.covers.select(on_both.sum()).item()
        message = f"Training ends on {trained_through}, before the calibration period ({listed(years)})."
        if straddling:
            message += (
                f" {straddling:,} policies were on cover in both; only the part of each earned in the "
                "calibration period is used."
            )
        return finding("pass", message, figures=figures | {"straddling_covers": straddling})
    share = share_earned(experience.covers, years, trained_through)
    status: Status = "fail" if share > MATERIAL else "warn"
    return finding(
        status,
        f"The model was trained on accidents to {trained_through}, which takes in {share:.0%} of the exposure "
        f"of the calibration period ({listed(years)}). Intervals set on claims it has seen are too narrow.",
        action=f"Calibrate on accidents after {trained_through}, or on out-of-fold predictions.",
        figures=figures | {"share_in_training": share},
    )


def _judged_periods(trained_through: date, judged: Judged) -> list[Finding]:
    faults = {}
    for years, year in judged:
        if year in years:
            faults[f"{year} is judged by intervals that were calibrated on it."] = year
        elif year <= trained_through.year:
            faults[f"The model was trained on accidents of {year}, which is judged."] = year
        elif min(years, default=year) <= trained_through.year:
            faults[
                f"The intervals judged on {year} were calibrated on accidents that the model was trained on."
            ] = year
    if not faults:
        return []
    message = " ".join(faults) + " That coverage is not a test on unseen data."
    action = "Rely on coverage from later accident years."
    figures = {"judged_years": sorted(set(faults.values()))}
    return [Finding("leakage", "judged_periods", "warn", message, None, action, figures)]


def check_buffer(
    experience: Experience,
    line: Line,
    chosen: int | None,
    trained_through: date,
    first_year: int,
    share_developed: ShareDeveloped | None,
) -> Finding:
    """Whether the last training accidents had developed when the calibration period began.

    The book's own pattern decides where it has one, and the line's default otherwise.
    """
    finding = partial(Finding, "leakage", "buffer")
    after = trained_through + timedelta(days=1)
    gap = (first_year - after.year) * 12 - (after.month - 1) - (after.day > 1)
    message = f"{gap} months separate training from the calibration period"
    figures: dict[str, float] = {"gap_months": gap}
    if experience.final:
        return finding("pass", f"{message}. Amounts are final, so no buffer is needed.", figures=figures)
    wanted = line_defaults(line).buffer_months if chosen is None else chosen
    if share_developed := measured(share_developed):
        figures["share_developed"] = share = share_developed(gap)
        wanted = max(chosen or 0, 0 if is_developed(share) else recommended_buffer(share_developed))
        message += f", and claims of that age stand at {share:.0%} of ultimate"
    if gap >= wanted:
        return finding("pass", f"{message}.", figures=figures)
    return finding(
        "warn",
        f"{message}. This book needs {wanted}: the model learned either from immature claims or from "
        "valuations made during the calibration period.",
        action=f"At the next refit, end training {wanted} months before the calibration period or develop its claims.",
        figures=figures | {"recommended_months": wanted},
    )
