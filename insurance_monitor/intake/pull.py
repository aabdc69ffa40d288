"""Reads a book's two tables into a snapshot of what was known on a date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date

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
from insurance_monitor.intake.policies import read_policies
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


def book_sources(book: BookSettings) -> dict[str, PolicySource | ClaimSource]:
    return {"policies": book.policies, **({"claims": book.claims} if book.claims else {})}


def policy_extract(book: BookSettings, tables: list[RawTable], features: Mapping[str, Kind]) -> Extract:
    more = book.prediction_columns | {FEATURE + name: name for name in features}
    return Extract("policies", tables, book.policies, more)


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

    policies, reconciliation = read_policies(policies_read, cut_off, features, _predictions_needed(book))
    if not reconciliation.read:
        raise InputError(
            f"{policies_read.name} has no policy that starts by {cut_off}. Check the as-of date and the file."
        )
    as_written = {"policies": (policies_read, policies.select("index", known="start_date"))}
    policies, reconciliations, rows, outliers = policies.drop("index"), [reconciliation], None, pl.DataFrame()
    if claims_read:
        rows, reconciliation = read_claims(claims_read, shape, cut_off, policies, book.model.needs_amounts)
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


def _predictions_needed(book: BookSettings) -> dict[str, pl.Expr]:
    """For each prediction column, the covers that were sold under a model that names it.

    The first model has those before its first day too, unless its column was plainly never meant for them.
    """
    firsts = [model.in_force_from or date.min for model in book.models]
    terms, needed = list(zip(book.models, firsts, [*firsts[1:], date.max], strict=True)), {}
    for name, header in book.prediction_columns.items():
        own = [pl.lit(False)]
        for model, first, following in terms:
            if any(header in headers for headers in model.columns.values()):
                own.append(pl.col("start_date").is_between(first, following, "left"))
                if model is book.models[0] and model.in_force_from:
                    earlier = pl.col("start_date") < first
                    own.append(earlier & (pl.col(name).filter(earlier).is_not_null().mean() > 0.5))
        needed[name] = pl.any_horizontal(own)
    return needed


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
