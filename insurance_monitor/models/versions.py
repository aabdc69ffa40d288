"""The identity of each model that has priced a book."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath
from typing import Literal

from insurance_monitor.config.book import BookSettings
from insurance_monitor.documents import digest


@dataclass(frozen=True)
class Version:
    """It prices the covers that start from ``in_force_from``, and the first version prices all before it too.

    Attributes:
        identity: A digest of what it predicts from. Its name and its files' names have no part in that.
        origin: Whether the book file declared it, or the store noticed an edit or a rescored column.
        retired: The book file no longer names it, so only the predictions that it made at sale are known.
    """

    identity: str
    name: str
    parts: dict[str, list[str]]
    trained_through: date
    in_force_from: date | None = None
    origin: Literal["declared", "edited", "rescored"] = "declared"
    retired: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.identity})" if self.name else self.identity


def declared_versions(settings: BookSettings, files: Mapping[str, str]) -> list[Version]:
    """``files`` has the SHA-256 of each model file, or its stored name."""
    versions = []
    for model in settings.models:
        content = {
            target: [PurePosixPath(files[part]).stem if part in files else part for part in parts]
            for target, parts in model.parts.items()
        }
        # A file is the same model whatever is said of its training. A column has nothing else to tell it by.
        identity = digest([content, model.null_label, model.trained_through if model.columns else None])[:10]
        versions.append(
            Version(identity, model.name, model.parts, model.trained_through, model.in_force_from)
        )
    return versions
