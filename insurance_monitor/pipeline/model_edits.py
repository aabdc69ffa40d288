"""Notices that the model has changed since last month, and keeps what the old one predicted at sale."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import polars as pl

from insurance_monitor.findings import Finding
from insurance_monitor.intake.restatement import COVER_KEY
from insurance_monitor.intake.snapshot import Snapshot, stored_policies
from insurance_monitor.models.versions import Version
from insurance_monitor.periods import DAY
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.data_checks import recent_inputs
from insurance_monitor.pipeline.run import Run, Work
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.store.store import Store

RESCORED_SHARE = 0.02  # a judgement: fewer changed predictions are corrections to policies, not to the model


def _last_month(store: Store, as_of: date) -> RunInputs | None:
    """A rerun never builds on its own month's first result, so editing the model and running again corrects it."""
    return next(reversed(recent_inputs(store, as_of - DAY)[0]), None)


def with_model_in_force(book: OpenBook, as_of: date) -> OpenBook:
    """A model that is entered ahead of its ``in_force_from`` leaves last month's in place until then."""
    book = book.as_at(as_of)
    if (book.settings.model.in_force_from or as_of) <= as_of or not (last := _last_month(book.store, as_of)):
        return book
    if (last.settings.model.in_force_from or as_of) > as_of:
        return book
    models = {"model": last.settings.model, "earlier_models": last.settings.earlier_models}
    files = {name: book.store.objects.get(stored) for name, stored in last.models.items()}
    return book.with_settings(book.settings.model_copy(update=models), files)


def versions_on_record(
    book: OpenBook, as_of: date, declared: list[Version], snapshot: Snapshot, findings: Sequence[Finding]
) -> tuple[list[Version], str | None]:
    """The model's history and, if the book file does not name all of it, the stored predictions of the rest."""
    store, current = book.store, declared[-1]
    if not (last := _last_month(store, as_of)):
        return declared, None
    previous, is_edited = last.versions[-1], last.versions[-1].identity != current.identity
    is_declared = (
        book.settings.earlier_models and book.settings.earlier_models != last.settings.earlier_models
    )
    if is_declared:
        return declared, None
    if not is_edited and not _is_rescored(store, as_of, findings):
        if not last.retired:
            return declared, None
        sold = pl.read_parquet(store.objects.get(last.retired))
        versions = [
            *last.versions[:-1],
            replace(current, in_force_from=previous.in_force_from, origin=previous.origin),
        ]
    else:
        sold, first = Run(store, Work(last)).history.as_sold(), last.as_of + DAY
        if is_edited and (previous.in_force_from or date.min) < (current.in_force_from or date.min) <= as_of:
            first = current.in_force_from or first
        versions = [replace(each, retired=True) for each in last.versions]
        versions.append(replace(current, in_force_from=first, origin="edited" if is_edited else "rescored"))
    before = stored_policies(store.objects, last.snapshot).select(COVER_KEY).head(sold.height)
    covers = snapshot.policies.select(COVER_KEY).filter(pl.col("start_date") < versions[-1].in_force_from)
    if not covers.equals(before.head(covers.height)):
        sold = covers.join(before.hstack(sold), on=COVER_KEY, how="left", maintain_order="left").drop(
            COVER_KEY
        )
    return versions, store.objects.put_frame(sold.head(covers.height))


def _is_rescored(store: Store, as_of: date, findings: Sequence[Finding]) -> bool:
    """A rerun is compared with its own month's first run, and so takes that one's word."""
    if any(each.check == "rescored" and each.figures["share"] >= RESCORED_SHARE for each in findings):
        return True
    *earlier, latest = recent_inputs(store, as_of)[0]
    is_rerun = bool(earlier) and latest.as_of == as_of and len(latest.versions) > len(earlier[-1].versions)
    return is_rerun and latest.versions[-1].origin == "rescored"
