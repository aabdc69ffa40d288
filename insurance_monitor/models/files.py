"""What every kind of model file can do, and which kind a file is."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.features import Kind
from insurance_monitor.models.catboost_file import CatBoostFile


class PricingModel(Protocol):
    """Predicts a positive annual rate, or a cost per claim, on the response scale."""

    @property
    def name(self) -> str: ...

    @property
    def inputs(self) -> Mapping[str, Kind]: ...

    def predict(self, features: pl.DataFrame, policies: pl.DataFrame | None = None) -> NDArray[np.float64]:
        """``policies`` has the features as written, where that differs."""

    def refuse_doubtful_levels(self, features: pl.DataFrame, policies: pl.DataFrame) -> None:
        """A whole book shows what one row cannot: that it is not spelled as the model expects."""


def load_model(name: str, content: bytes, null_label: str | None = None) -> PricingModel:
    return CatBoostFile(name, content, null_label)
