"""Writes a first book file for a policy extract and, unless that counts its claims, a claims extract."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from insurance_monitor.config.tables import MAX_FEATURES
from insurance_monitor.errors import InputError
from insurance_monitor.intake import guesses
from insurance_monitor.intake.peril_guesses import GuessedPeril, guess_perils
from insurance_monitor.tabular.files import ROW, explained, read_file
from insurance_monitor.tabular.values import parse_dates, parse_numbers, parse_status


def write_draft(
    policy_file: Path, claim_file: Path | None, output: Path, encoding: str = "utf-8"
) -> list[str]:
    """Returns the lines that the user must read."""
    if output.exists():
        raise InputError(f"{output} already exists. Name another file with --output.")
    policies = _read(policy_file, encoding)
    cover = guesses.match_headers(policies.columns, guesses.POLICY_PATTERNS)
    if "start_date" in cover:
        cover.pop("year", None)
    predictions = guesses.match_headers(policies.columns, guesses.PREDICTION_PATTERNS)
    period = [cover.get("start_date") or cover["year"]] if cover.keys() & {"start_date", "year"} else []
    peril_column, perils = "", list[GuessedPeril]()
    if claim_file:
        claims = _read(claim_file, encoding)
        peril_column, perils = guess_perils(policies, claims)
        reported = _claim_columns(claims)
        left, right = guesses.join_key(policies, claims, period)
        claimed = guesses.has_claims(policies, claims, left, right) if left else None
        claims_section = [
            "\n[claims]",
            *_source(claim_file, output, encoding),
            *_history(claims, reported),
            *_columns("claims", {"policy_id": right, **reported}, ["accident_date", "accident_year"]),
        ]
    elif count := guesses.claim_count(policies):
        left = list(guesses.match_headers(policies.columns, {"id": guesses.POLICY_KEY}).values())
        cover["claim_count"], claimed = count, (parse_numbers(policies[count], ".") > 0).fill_null(False)
        reported, claims_section = {}, []
    else:
        raise InputError(
            f"{policy_file.name} has no column that counts claims. Head one claim_count, or name a claims file too."
        )

    premium = guesses.match_headers(policies.columns, {"premium": guesses.WRITTEN_PREMIUM})
    has_amounts = bool(reported.keys() & {"incurred", "outstanding"})
    taken = {
        *premium.values(),
        *(header for peril in perils for header in peril.columns.values()),
        *left,
        *cover.values(),
        *predictions.values(),
        *guesses.match_headers(policies.columns, guesses.POLICY_PATTERNS).values(),
    }
    verdicts = {
        column.name: guesses.why_no_feature(column, claimed)
        for column in policies
        if column.name not in taken
    }

    frequency = {target: header for target, header in predictions.items() if target == "frequency"}
    lines = [
        "# Paths are relative to this file. Read each GUESS, then run `insurance-monitor check` on it.",
        f"name = {_toml(output.absolute().parent.name[:100] or 'book')}  # GUESS",
        'line = "other"  # GUESS: or motor_damage, motor_bi, home_water, home_subsidence, employers_liability',
        *["# target_loss_ratio = 0.65  # optional: gives the change in rates that would meet it"]
        * bool(premium),
        "\n[policies]",
        *_source(policy_file, output, encoding),
        f"features = {_toml([name for name, why in verdicts.items() if not why][:MAX_FEATURES])}  # GUESS",
        *(f"# Left out: {_toml(name)} {why}." for name, why in verdicts.items() if why),
        *_columns("policies", {"policy_id": left, **cover, **premium}, ["start_date", "year"]),
        *claims_section,
        "\n[model]",
        *([] if _are_priced(perils) else _model(predictions if claim_file else frequency, has_amounts)),
        f"trained_through = {_training_year(policies, period)}-12-31  "
        "# GUESS, from the span of the data alone: give the last accident date the model saw",
        *_perils(peril_column, perils, has_premium=bool(premium), has_amounts=has_amounts),
    ]
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return [line.strip() for line in lines[1:] if "# GUESS" in line or "# NOT FOUND" in line]


def _read(path: Path, encoding: str) -> pl.DataFrame:
    with explained(path.name):
        rows = (
            read_file(path, ["policy_id"], encoding).rows.drop(ROW).select(~pl.selectors.nested()).collect()
        )
    if rows.is_empty():
        raise InputError(f"{path.name} has a header but no rows.")
    return rows


def _source(path: Path, output: Path, encoding: str) -> list[str]:
    relative = Path(os.path.relpath(path.absolute(), output.absolute().parent)).as_posix()
    return [f"source = {_toml(relative)}", *[f"encoding = {_toml(encoding)}"] * (encoding != "utf-8")]


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _claim_columns(claims: pl.DataFrame) -> dict[str, str]:
    found = guesses.match_headers(claims.columns, guesses.CLAIM_PATTERNS)
    if "accident_date" in found:
        found.pop("accident_year", None)
    if "incurred" in found:
        found.pop("outstanding", None)
    repeats_allowed = 100 if "valuation_date" in found else 1.05
    if "claim_id" in found and claims.height > repeats_allowed * claims[found["claim_id"]].n_unique():
        del found["claim_id"]  # too few values to be a key
    return found


def _columns(table: str, found: dict[str, Any], one_of: list[str]) -> Iterator[str]:
    lines = []
    if not found.keys() & set(one_of):
        lines.append(f'# {one_of[0]} = ""  # NOT FOUND: name the column, or give {one_of[1]}')
    for name, header in found.items():
        header = header[0] if isinstance(header, list) and len(header) == 1 else header
        if not header:
            lines.append(f'# {name} = ""  # NOT FOUND: name the column')
        elif header != name or name in ("exposure", "claim_count", "premium"):
            lines.append(f"{name} = {_toml(header)}  # GUESS")
    if lines:
        yield f"\n[{table}.columns]"
        yield from lines


def _history(claims: pl.DataFrame, found: dict[str, str]) -> Iterator[str]:
    """Whether amounts are final is the user's to say, unless the extract says that every claim is closed."""
    if {"claim_id", "valuation_date"} <= found.keys() and claims[found["claim_id"]].is_duplicated().any():
        yield '# shape = "transactions"  # GUESS: rows are cumulative. Uncomment this if they are movements'
    elif "status" in found and not parse_status(claims[found["status"]]).fill_null(True).any():
        yield "final = true  # GUESS: every claim is closed"
    else:
        yield "# GUESS: these claims have no valuation history. Uncomment one:"
        yield "# final = true       # the amounts are at ultimate"
        yield '# shape = "current"  # the amounts are as they stand today; monthly runs build the history'


def _model(predictions: dict[str, str], has_amounts: bool) -> Iterator[str]:
    predictions = _one_cost(predictions)
    if predictions.keys() & {"frequency", "cost"}:
        yield from (f"{target} = {_toml(header)}  # GUESS" for target, header in predictions.items())
        return
    yield "# NOT FOUND: the prediction columns. Name yours, or let `insurance-monitor train` fit these:"
    yield from (f'{target} = "{target}.cbm"' for target in ("frequency", "severity")[: 1 + has_amounts])


def _are_priced(perils: list[GuessedPeril]) -> bool:
    return bool(perils) and all(peril.columns.keys() & {"frequency", "cost"} for peril in perils)


def _perils(
    column: str, perils: list[GuessedPeril], *, has_premium: bool, has_amounts: bool
) -> Iterator[str]:
    """In force if every peril has predictions of its own, and otherwise as an offer to uncomment."""
    if not perils:
        return
    mark = "" if _are_priced(perils) else "# "
    advice = "Uncomment these sections to monitor each on its own" if mark else "Each is monitored on its own"
    yield f"\n# GUESS: the claims column {_toml(column)} names perils. {advice}, with a total."
    yield "# GUESS: every peril has the book's line. Add a line to the section of any that differs."
    has_own_premium = any("premium" in peril.columns for peril in perils)
    if has_premium and not has_own_premium:
        yield "# GUESS: they have one premium. Replace each premium_share with the part that pays for that peril."
    for peril in perils:
        lines = [f"[perils.{_key(peril.name)}]", f"claims.filter.{_key(column)} = [{_toml(peril.value)}]"]
        if "premium" in peril.columns:
            lines.append(f"policies.columns.premium = {_toml(peril.columns['premium'])}")
        elif has_premium:
            lines.append("policies.premium_share = 0")
        model = {name: header for name, header in peril.columns.items() if name != "premium"}
        if not model.keys() & {"frequency", "cost"}:
            model = {
                name: f"{peril.name}_{name}.cbm" for name in ("frequency", "severity")[: 1 + has_amounts]
            }
        lines += [f"model.{name} = {_toml(header)}" for name, header in _one_cost(model).items()]
        yield "\n" + "\n".join(mark + line for line in lines)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _one_cost(predictions: dict[str, str]) -> dict[str, str]:
    """Frequency times severity, or cost, but never both."""
    spare = (
        "cost"
        if {"frequency", "severity"} <= predictions.keys()
        else "severity"
        if "cost" in predictions
        else ""
    )
    return {name: header for name, header in predictions.items() if name != spare}


def _training_year(policies: pl.DataFrame, period: list[str]) -> int:
    """Early enough to leave a year to calibrate on and a year to judge."""
    years = (
        parse_dates(policies[period[0]], day_first=True).dt.year() if period else pl.Series(dtype=pl.Int32)
    )
    first, last = (int(years.quantile(q, "nearest") or 2000) for q in (0.01, 0.99))
    return max(min((first + last) // 2, last - 2), first - (first == last))
