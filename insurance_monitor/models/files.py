"""What every kind of model file can do, and which kind a file is."""

from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.errors import InputError
from insurance_monitor.features import Kind
from insurance_monitor.models.catboost_file import CatBoostFile
from insurance_monitor.models.lightgbm_file import LightGBMFile
from insurance_monitor.models.relativity_file import read_table
from insurance_monitor.models.xgboost_file import XGBoostFile
from insurance_monitor.tabular.files import EXCEL

PICKLES = (".pkl", ".pickle", ".joblib")
PICKLE_HEADS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")  # cited: pickle's protocols 2 to 5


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


READERS: dict[str, Callable[[str, bytes, str | None], PricingModel]] = {
    ".cbm": CatBoostFile,
    **dict.fromkeys((".csv", *EXCEL), read_table),
    **dict.fromkeys((".txt", ".lgb"), LightGBMFile),
    **dict.fromkeys((".json", ".ubj"), XGBoostFile),
}


def load_model(name: str, content: bytes, null_label: str | None = None) -> PricingModel:
    """The kind of file is told by the suffix of ``name``."""
    suffix = PurePath(name).suffix.lower()
    if suffix in PICKLES or content.startswith(PICKLE_HEADS):
        raise InputError(
            f"{name} is a pickle, which can run any code when it is opened. Save the model in its library's own "
            'format: model.save_model("model.cbm") in CatBoost, model.save_model("model.json") in XGBoost, or '
            'model.booster_.save_model("model.txt") in LightGBM. Write a GLM as a table of relativities.'
        )
    if suffix not in READERS:
        raise InputError(
            f"{name} is not a kind of model file that can be read. Use one of: {', '.join(READERS)}."
        )
    return READERS[suffix](name, content, null_label)
