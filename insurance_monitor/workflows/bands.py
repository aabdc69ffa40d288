"""Supervised bands of a book's features against claim frequency."""

from datetime import date
from typing import Any

import numpy as np

from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.errors import ConfigError
from insurance_monitor.modelling.bands import Outcome, fit_bands
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.workflows.walk_forward import experience_before_training


def band_book(book: OpenBook, as_of: date | None = None) -> list[dict[str, Any]]:
    """Each feature's saved bands, with their earned ``exposure`` and their ``frequency`` at ultimate."""
    settings = book.settings
    if not settings.policies.features:
        raise ConfigError("[policies] features is empty. List the columns to band.")
    experience = experience_before_training(book, as_of)
    table = ActualExpected(experience, develop_book(experience, settings.development))
    rows = table.outcomes("frequency", experience.covers["start_date"][0], experience.as_of)
    counts, developed = (
        np.bincount(rows["cover"], rows[name], experience.covers.height) for name in ("actual", "exposure")
    )
    outcome = Outcome.of(counts, "frequency", developed, experience.covers["start_date"])
    earned = experience.covers["exposure"].to_numpy()

    documents = []
    for banding in fit_bands(experience.features[settings.policies.features], outcome, settings.bands):
        exposure = np.bincount(banding.codes(experience.features[banding.feature]), earned)
        document = banding.to_json()
        document["bands"] = [
            band
            | {"exposure": float(years), "share": float(years / exposure.sum()), "frequency": band["rate"]}
            for band, years in zip(document["bands"], exposure, strict=False)
        ]
        documents.append(document)
    return documents
