"""Reads a book's two tables into a snapshot of what was known on a date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import polars as pl

from insurance_monitor.config.book import BookSettings
from insurance_monitor.config.tables import ClaimSource, PolicySource
from insurance_monitor.errors import InputError
from insurance_monitor.features import Kind
from insurance_monitor.intake.claims import Shape, claim_shape, has_accident_dates, read_claims
from insurance_monitor.intake.extract import FEATURE, Extract
from insurance_monitor.intake.histories import (
    add_counted_claims,
    build_histories,
    continue_histories,
    refuse_doubtful_histories,
)
from insurance_monitor.intake.outliers import TOO_LARGE, outlying_claims
from insurance_monitor.intake.policies import prediction_headers, read_policies
from insurance_monitor.intake.row_validation import Reconciliation
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.intake.sources import open_tables
from insurance_monitor.locations import Location
from insurance_monitor.periods import prior_accident_year
from insurance_monitor.tabular.files import RawTable


@dataclass(frozen=True)
class Pull:
    """``claim_rows`` are the valid rows as the extract gave them, with the date each was ``known``.

    ``outliers`` has the ``file``, ``row``, date ``known`` and ``amount`` of each claim that looks like a slip.
    ``as_written`` has, where the user has expectations of a table, its extract and each valid row's ``index``
    and date ``known``.
    """

    snapshot: Snapshot
    shape: Shape
    claim_rows: pl.DataFrame
    reconciliations: list[Reconciliation]
    outliers: pl.DataFrame
    as_written: Mapping[str, tuple[Extract, pl.DataFrame]]


class Reading(NamedTuple):
    """A book's two extracts, and what they settle about how it is read."""

    policies: Extract
    claims: Extract | None
    shape: Shape
    dated: bool
    cut_off: date


def book_sources(book: BookSettings) -> dict[str, PolicySource | ClaimSource]:
    return {"policies": book.policies, **({"claims": book.claims} if book.claims else {})}


def policy_extract(book: BookSettings, tables: list[RawTable], features: Mapping[str, Kind]) -> Extract:
    more = prediction_headers(book.prediction_columns, book.policies)
    return Extract("policies", tables, book.policies, more | {FEATURE + name: name for name in features})


def pull_book(
    book: BookSettings,
    folder: Location,
    as_of: date,
    features: Mapping[str, Kind],
    cache: Location | None = None,
    earlier: Callable[[], Snapshot | None] = lambda: None,
) -> Pull:
    """``features`` names the columns to read as features, and how.

    ``earlier`` gives the last month's snapshot, from which a current-state table gets its history.
    """
    tables = open_tables(book_sources(book), folder, as_of, cache)
    reading = plan_reading(book, tables, features, as_of)
    policies, account = read_policies(reading.policies, book, reading.cut_off, features)
    return with_claims(book, reading, policies, account, earlier)


def plan_reading(
    book: BookSettings, tables: Mapping[str, list[RawTable]], features: Mapping[str, Kind], as_of: date
) -> Reading:
    policies_read, claims_read = _extracts(book, tables, features)
    shape: Shape = "final"
    if claims_read:
        shape = claim_shape(claims_read, book.model.needs_amounts, bool(book.development.pattern))
    dated = bool(claims_read and has_accident_dates(claims_read))
    if "claim_count" in policies_read:
        if shape != "final":
            raise InputError(
                "claim_count has no dates, so it suits only final claims. Set final = true, or unmap it."
            )
        dated = False
    cut_off = as_of if dated else date(prior_accident_year(as_of), 12, 31)
    return Reading(policies_read, claims_read, shape, dated, cut_off)


def with_claims(
    book: BookSettings,
    reading: Reading,
    policies: pl.DataFrame,
    reconciliation: Reconciliation,
    earlier: Callable[[], Snapshot | None],
    uncovered: pl.Series | None = None,
) -> Pull:
    """Reads the claims on some valid ``policies``. ``uncovered`` has the ids of those without this peril's cover."""
    policies_read, claims_read, shape, dated, cut_off = reading
    if not reconciliation.read:
        raise InputError(
            f"{policies_read.name} has no policy that starts by {cut_off}. Check the as-of date and the file."
        )
    as_written = {"policies": (policies_read, policies.select("index", known="start_date"))}
    policies, reconciliations, rows, outliers = policies.drop("index"), [reconciliation], None, pl.DataFrame()
    if claims_read:
        rows, reconciliation = read_claims(
            claims_read, shape, cut_off, policies, book.model.needs_amounts, uncovered
        )
        reconciliations.append(reconciliation)
        as_written["claims"] = claims_read, rows.select("index", "known")
        if book.model.needs_amounts:
            found = outlying_claims(rows, movements=shape == "transactions")
            unusable = reconciliation.set_aside.filter(reason=TOO_LARGE).select("file", "row", "known")
            outliers = pl.concat(
                [claims_read.origins(found["index"]).hstack(found.drop("index")), unusable], how="diagonal"
            )
        if "claim_id" in rows:
            refuse_doubtful_histories(rows, shape_is_stated="shape" in claims_read.source.model_fields_set)
    if rows is None or "claim_count" in policies:
        rows = add_counted_claims(rows, policies)

    claims, positions, history_start = build_histories(rows, shape, cut_off)
    snapshot = Snapshot(cut_off, policies, claims, positions, dated, shape == "final", history_start)
    if shape == "current" and "claim_id" in claims and (before := earlier()) and "claim_id" in before.claims:
        known = before.positions.filter(pl.col("valuation_date") < cut_off)
        positions = continue_histories(claims, positions, before.claims, known)
        snapshot = replace(snapshot, positions=positions, history_start=before.history_start)
    # An extract is as large as its file, so it is kept only where it is needed.
    as_written = {
        name: pair for name, pair in as_written.items() if pair[0].source.expectations or pair[0].source.suite
    }
    return Pull(snapshot, shape, rows, reconciliations, outliers, as_written)


def _extracts(
    book: BookSettings, tables: Mapping[str, list[RawTable]], features: Mapping[str, Kind]
) -> tuple[Extract, Extract | None]:
    """Both tables under their standard names, or one error for all the columns they lack."""
    problems = []
    try:
        policies = policy_extract(book, tables["policies"], features)
        policies.require(["policy_id"], ["start_date", "year"])
    except InputError as error:
        problems.append(str(error))
    try:
        claims = Extract("claims", tables["claims"], book.claims) if book.claims else None
        if claims:
            claims.require(["policy_id"], ["accident_date", "accident_year"])
    except InputError as error:
        problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    if claims and len(claims.headers["policy_id"]) != len(policies.headers["policy_id"]):
        raise InputError(
            "policy_id must have as many columns under [claims.columns] as under [policies.columns]."
        )
    return policies, claims
