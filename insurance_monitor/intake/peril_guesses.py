"""Guesses which column of a claims extract names the peril, and which policy columns go with each."""

import re
from dataclasses import dataclass

import polars as pl

from insurance_monitor.intake.guesses import PREDICTION_PATTERNS, WRITTEN_PREMIUM
from insurance_monitor.tabular.files import header_key
from insurance_monitor.tabular.values import parse_keys

PERIL = [
    r"(claim|loss)?(peril|guarantee|garantie)(code|type|name|group)?",
    r"(cover(age)?|section|head(ofdamage)?|cause(ofloss)?|(loss|claim)cause)(code|type|name|group)?",
    r"(claim|loss)type|typeof(claim|loss)",
]
OWN_COLUMNS = {
    "premium": WRITTEN_PREMIUM,
    "frequency": [*PREDICTION_PATTERNS["frequency"], "freq(uency)?"],
    "severity": [*PREDICTION_PATTERNS["severity"], "sev(erity)?"],
    "cost": PREDICTION_PATTERNS["cost"],
}
MOST_OFFERED, LEAST_SHARE = 12, 0.01  # size caps: more values are descriptions, and rarer ones are no peril


@dataclass(frozen=True)
class GuessedPeril:
    """``columns`` has the policy header of its premium and of each prediction, as far as they were found."""

    name: str
    value: str
    columns: dict[str, str]


def guess_perils(policies: pl.DataFrame, claims: pl.DataFrame) -> tuple[str, list[GuessedPeril]]:
    """The claims column and its perils, commonest first. There are none unless it has at least two."""
    headers = [h for pattern in PERIL for h in claims.columns if re.fullmatch(pattern, header_key(h))]
    for header in headers:
        counts = parse_keys(claims[header]).drop_nulls().alias("value").value_counts()
        common = counts.filter(pl.col("count") >= LEAST_SHARE * claims.height)
        values = common.sort("count", "value", descending=[True, False])["value"].to_list()
        named = {re.sub(r"\W+", "_", value.lower()).strip("_")[:40]: value for value in values}
        if 2 <= len(named) <= MOST_OFFERED and "" not in named:
            return header, [
                GuessedPeril(name, value, _own_columns(policies.columns, value))
                for name, value in named.items()
            ]
    return "", []


def _own_columns(headers: list[str], peril: str) -> dict[str, str]:
    """Those that read as a premium or a prediction once the peril's name is taken out, as in PremFire."""
    key, rest = header_key(peril), {}
    for header in headers:
        before, found, after = header_key(header).partition(key) if key else ("", "", "")
        if found:
            rest[header] = before + after
    return {
        name: header
        for name, patterns in OWN_COLUMNS.items()
        for header, left in rest.items()
        if any(re.fullmatch(pattern, left) for pattern in patterns)
    }
