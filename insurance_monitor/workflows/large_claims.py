"""The claims of a book file that are developed apart. Nothing is stored."""

from dataclasses import replace
from datetime import date

import polars as pl

from insurance_monitor.development import large_claims
from insurance_monitor.development.large_losses import selected_cap
from insurance_monitor.errors import InputError
from insurance_monitor.pipeline.books import OpenBook


def list_large_claims(book: OpenBook, as_of: date | None) -> tuple[pl.DataFrame, float]:
    """With their ids, largest first, and the cap. An amount that would block a run is listed like any other."""
    snapshot = replace(book, unfitted=True).pull(as_of or date.today()).snapshot
    experience = snapshot.experience(pl.DataFrame())
    if not experience.has_amounts:
        raise InputError("The claims have no amounts, so none is large. Map incurred under [claims.columns].")
    cap = book.settings.development.large_loss_cap or selected_cap(experience.latest["incurred"].to_numpy())
    rows = large_claims(experience, cap)
    claims = snapshot.claims[rows["claim"]]
    ids = claims.select("^claim_id$", policy_id=snapshot.policies["policy_id"].gather(claims["cover"]))
    return ids.hstack(rows.drop("claim")), cap
