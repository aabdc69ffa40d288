"""Supervised bands of a book's features against claim frequency."""

from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from insurance_monitor.development import develop_book
from insurance_monitor.errors import ConfigError
from insurance_monitor.experience import Experience
from insurance_monitor.modelling.bands import Outcome, fit_bands
from insurance_monitor.pipeline.books import OpenBook


def band_book(book: OpenBook, as_of: date | None = None) -> list[dict[str, Any]]:
    """Each feature's saved bands, with their earned ``exposure`` and their ``frequency`` at ultimate."""
    settings = book.settings
    if not settings.policies.features:
        raise ConfigError("[policies] features is empty. List the columns to band.")
    fitted = all((book.folder / name).is_file() for name in settings.model.files.values())
    experience = replace(book, unfitted=not fitted).experience(as_of)
    counts = np.bincount(experience.claims["cover"].to_numpy(), minlength=experience.covers.height)
    reported = _reported_exposure(experience, develop_book(experience, settings.development).counts.shares)
    outcome = Outcome.of(counts, "frequency", reported, experience.covers["start_date"])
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


def _reported_exposure(experience: Experience, shares: np.ndarray) -> np.ndarray:
    """Each cover's exposure in each year, times the share of that year's claims reported so far.

    Reported claims over this estimate the ultimate frequency, and owe nothing to the model's relativities.
    """
    exposure = np.zeros(experience.covers.height)
    for year, share in zip(experience.accident_years, shares, strict=True):
        units = experience.units([year])
        exposure[units["cover"].to_numpy()] += share * units["exposure"].to_numpy()
    return exposure
