"""Policies that several perils share. They are parsed, checked and ordered once, and each peril takes its covers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from insurance_monitor.config.book import BookSettings
from insurance_monitor.errors import InputError
from insurance_monitor.features import WRITTEN, Kind
from insurance_monitor.intake.extract import FEATURE, KEY_JOINER, Extract
from insurance_monitor.intake.policies import (
    narrow_to_begun,
    order_covers,
    predictions_needed,
    priced_rows,
    read_cover,
    read_pricing,
    set_aside_unpriced,
    validate_cover,
)
from insurance_monitor.intake.premium import with_premium_totals
from insurance_monitor.intake.row_validation import Reconciliation
from insurance_monitor.intake.snapshot import PerilView, SharedPolicies, rows_as, with_own_levels

COVERED = "covered"


@dataclass(frozen=True)
class PerilPolicies:
    """A peril's valid covers, with their ``index`` in the extract, and the ids of the policies without its cover."""

    rows: pl.DataFrame
    account: Reconciliation
    uncovered: pl.Series
    shared: tuple[SharedPolicies, PerilView]


def read_shared_policies(
    books: Mapping[str, BookSettings],
    extracts: Mapping[str, Extract],
    features: Mapping[str, Mapping[str, Kind]],
    as_of: date,
) -> dict[str, PerilPolicies | InputError]:
    """``features`` are each peril's own. A fault in one peril's columns is returned, and spares the others."""
    kinds = combined_kinds(*features.values())
    assert kinds is not None, "perils that read a feature in different ways share no policies"
    first = next(iter(extracts.values()))
    extract = Extract("policies", first.tables, first.source, {FEATURE + name: name for name in kinds})
    filtered_out, later = narrow_to_begun(extract, as_of)
    cover, pricing = read_cover(extract), {}
    read: dict[str, PerilPolicies | InputError] = {}
    for peril, book in books.items():
        extracts[peril].narrow_like(extract)
        try:
            pricing[peril] = _pricing(extracts[peril], book, cover)
        except InputError as error:
            read[peril] = error
    own = [column.alias(_stored(peril, column.name)) for peril, each in pricing.items() for column in each]
    validator = validate_cover(extract, as_of, kinds, cover.hstack(own))
    order_covers(validator, extract.name)

    valid, shared = validator.rows, SharedPolicies(validator.rows.drop("index", "earned exposure"))
    common = [name for name in shared.rows.columns if not name.startswith((FEATURE, WRITTEN, KEY_JOINER))]
    for peril, priced in pricing.items():
        rated = [prefix + name for name in features[peril] for prefix in (FEATURE, WRITTEN)]
        columns = {name: name for name in (*common, *rated) if name in valid}
        columns |= {name: _stored(peril, name) for name in priced.columns if name != COVERED}
        extracts[peril].notes += extract.notes
        part = validator.part(
            priced[COVERED], extracts[peril], [pl.col("index", "earned exposure"), *rows_as(columns)]
        )
        set_aside_unpriced(part, books[peril])
        rows = with_own_levels(priced_rows(part, books[peril]))
        premium = priced["premium"].set(~priced[COVERED], None) if "premium" in priced else None
        account = with_premium_totals(part.reconcile(filtered_out, later), premium, rows)
        view = PerilView(covered=_stored(peril, COVERED), columns=columns)
        shared.rows = shared.rows.with_columns(
            valid["index"].is_in(rows["index"].implode()).alias(view["covered"]),
            *(_positive(valid[columns[name]]) for name in books[peril].prediction_columns),
        )
        read[peril] = PerilPolicies(
            rows,
            replace(account, uncovered=cover.height - account.read),
            valid["policy_id"].filter(~valid[view["covered"]]),
            (shared, view),
        )
    return read


def combined_kinds(*features: Mapping[str, Kind]) -> dict[str, Kind] | None:
    """One way to read each feature that suits every peril, or None if their models need different ways."""
    kinds: dict[str, Kind] = {}
    for name, kind in (pair for own in features for pair in own.items()):
        if len(needs := {kind, kinds.get(name, kind)} - {"either"}) > 1:
            return None
        kinds[name] = needs.pop() if needs else "either"
    return kinds


def is_absent(extract: Extract, amounts: pl.Series) -> pl.Series:
    """A blank or a zero means no such cover. What is negative or cannot be read is bad data instead."""
    return (amounts == 0).fill_null(True) & ~extract.unreadable(amounts)


def _stored(peril: str, name: str) -> str:
    return f"{KEY_JOINER}{peril}{KEY_JOINER}{name}"


def _positive(predictions: pl.Series) -> pl.Series:
    return predictions.set(predictions <= 0, None)


def _pricing(extract: Extract, book: BookSettings, cover: pl.DataFrame) -> pl.DataFrame:
    """A peril's premium and predictions, and whether each row is ``covered``."""
    rows = cover.hstack(read_pricing(extract, book, cover))
    if "premium" in extract and not book.policies.premium_share:
        extract.notes.append(
            "This peril has no loss ratios, because it has no policies.premium_share of the premium."
        )
    unsold = (
        is_absent(extract, rows["premium"])
        if "premium" in rows
        else pl.repeat(False, rows.height, eager=True)
    )
    blanks = [
        needed & pl.lit(is_absent(extract, rows[name])) for name, needed in predictions_needed(book).items()
    ]
    unpriced = rows.with_columns(unpriced=pl.any_horizontal(False, *blanks).fill_null(False))["unpriced"]
    if "premium" in rows and (count := int((unpriced & ~unsold).sum())):
        extract.notes.append(
            f"{count:,} policies have a premium for this peril and no prediction, so they count as having no such "
            f"cover. Their premium of {rows['premium'].filter(unpriced).sum():,.0f} is in no figure."
        )
    if rows.height and (unsold | unpriced).all():
        raise InputError(
            f"{extract.name}: no policy has this peril's cover, since its premium or its predictions are blank or "
            "zero on every row. Check those columns."
        )
    return rows.drop(cover.columns).with_columns((~unsold & ~unpriced).alias(COVERED))
