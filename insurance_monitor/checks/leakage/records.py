"""Single claims and covers whose dates put them on the wrong side of a boundary."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import polars as pl

from insurance_monitor.checks.leakage.periods import MATERIAL, Judged, listed, share_earned
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding
from insurance_monitor.periods import DAY

# Judgements. Claims are a few of the rows but all of the misses, so a smaller share of them matters.
MATERIAL_CLAIMS, FEWEST_CLAIMS = 0.02, 5
YEAR = pl.col("accident_date").dt.year()


def check_moved_claims(
    experience: Experience,
    first_dates: pl.Series,
    trained_through: date,
    years: Sequence[int],
    judged: Judged,
) -> Finding:
    """Claims that one period has used and that a changed accident date has since put in a later one."""
    finding = partial(Finding, "leakage", "same_claim")
    claims = experience.claims.select("accident_date", first=first_dates)
    trained_on = (pl.col("first") <= trained_through) & (pl.col("accident_date") > trained_through)
    calibrated = YEAR.is_in(list(years))
    crossings = [trained_on & calibrated]
    for earlier, year in judged:
        used = pl.col("first").dt.year().is_in([each for each in earlier if each != year])
        crossings.append((trained_on | used) & (YEAR == year))
    moved = claims.filter(pl.any_horizontal(crossings))
    if moved.is_empty():
        return finding(
            "pass", "No claim appears in more than one of the training, calibration and judged periods."
        )
    leaked = moved.filter(trained_on, calibrated).height
    by_month = _by_month(moved["accident_date"])
    return finding(
        "fail" if _is_material(leaked, claims.filter(calibrated).height) else "warn",
        f"{moved.height:,} claims in a calibration or judged year also have an accident date in an earlier period; "
        f"{leaked:,} of them are both trained and calibrated on.",
        action="Find the claim ids whose rows disagree on the accident date. Give each claim one date, and "
        "separate claims their own ids.",
        figures={"claims": moved.height, "trained_and_calibrated": leaked, "by_accident_month": by_month},
    )


def check_pricing_dates(
    experience: Experience, priced_at: pl.Series, years: Sequence[int], watched: Sequence[int]
) -> Finding:
    """Features and predictions recorded after cover began. It blocks by how much they could have known."""
    finding = partial(Finding, "leakage", "priced_late")
    covers = experience.covers.select("start_date", "end_date", "exposure", priced_at=priced_at)
    # Year-only cover may have begun on any day of its year.
    is_late = pl.col("priced_at") > pl.col("start_date" if experience.dated else "end_date")
    in_use = (pl.col("end_date").dt.year() >= watched[0]) & (pl.col("start_date").dt.year() <= watched[-1])
    late = covers.filter(in_use, is_late)
    if late.is_empty():
        if covers.filter(in_use, pl.col("priced_at").is_not_null()).is_empty():
            return finding("too_little_data", f"No policy on cover in {listed(watched)} has a pricing date.")
        return finding("pass", f"No policy on cover in {listed(watched)} was priced after its cover began.")
    share = share_earned(covers, years, pl.when(is_late).then(pl.col("priced_at") - DAY).otherwise(date.min))
    claims = experience.claims.filter(YEAR.is_in(list(years)))
    known = covers[claims["cover"]].filter(is_late, pl.col("priced_at") >= claims["report_date"]).height
    return finding(
        "fail" if share > MATERIAL or _is_material(known, claims.height) else "warn",
        f"{late.height:,} policies on cover in {listed(watched)} were priced after their cover began. By then "
        f"{share:.1%} of the calibration period's exposure was earned and {known:,} of its claims were reported.",
        action="Extract the features and predictions as they stood when each cover began.",
        figures={
            "covers": late.height,
            "share_earned_before_pricing": share,
            "claims_known_at_pricing": known,
            "by_start_month": _by_month(late["start_date"]),
        },
    )


def _is_material(claims: int, among: int) -> bool:
    return claims >= FEWEST_CLAIMS and claims > MATERIAL_CLAIMS * among


def _by_month(days: pl.Series) -> dict[str, int]:
    """Where to look for the rows, without naming any."""
    counts = days.dt.truncate("1mo").alias("month").value_counts().sort("month")
    return {f"{month:%Y-%m}": count for month, count in counts.iter_rows()}
