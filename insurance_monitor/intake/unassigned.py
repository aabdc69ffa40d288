"""Claims that no peril's filter keeps."""

from collections.abc import Sequence
from datetime import date
from functools import reduce
from operator import and_, or_

import polars as pl

from insurance_monitor.intake.claims import Shape, known_from
from insurance_monitor.intake.extract import Extract
from insurance_monitor.intake.row_validation import total
from insurance_monitor.results.inputs import Unassigned

VALUES_NAMED, LONGEST_VALUE = 5, 30  # size caps


def unassigned_claims(extracts: Sequence[Extract], shape: Shape, as_of: date) -> Unassigned:
    """``extracts`` are each peril's fresh reading of one claims table. Amounts are as they stood on ``as_of``."""
    if not all(each.source.filter for each in extracts):
        return Unassigned()
    kept = [reduce(and_, map(each.passes_filter, each.source.filter)) for each in extracts]
    extract = extracts[0]
    extract.narrow(~reduce(or_, kept))
    known = known_from(extract, shape)[0]
    extract.narrow((extract.dates(known, "end") <= as_of).fill_null(True))
    rows = pl.DataFrame(
        {
            "known": extract.dates(known, "end"),
            "value": extract.key(f"filter:{next(iter(extract.source.filter))}").fill_null("(blank)"),
        }
    ).with_row_index("claim")
    if rows.is_empty():
        return Unassigned()
    if "claim_id" in extract:
        rows = rows.with_columns(claim=extract.key("claim_id"))
    parts = (
        ["incurred"]
        if "incurred" in extract
        else [name for name in ("paid", "outstanding") if name in extract]
    )
    amounts = [extract.numbers(name) for name in parts]
    amount = pl.col("amount")
    claims = (
        rows.with_columns(amount=pl.sum_horizontal(0.0, *amounts))
        .sort("known", "amount")
        .group_by("claim", "value")
        .agg(amount.sum() if shape == "transactions" else amount.last())
    )
    commonest = claims["value"].value_counts().sort("count", "value", descending=[True, False])
    return Unassigned(
        claims.height,
        total(claims["amount"]) if parts else None,
        commonest["value"].head(VALUES_NAMED).str.head(LONGEST_VALUE).to_list(),
    )
