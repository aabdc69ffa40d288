"""A CatBoost model of how large each row's residual tends to be (Lei et al., 2018)."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats
from insurance_monitor.conformal.samples import MISSING, Risks

# A judgement: a spread near zero would blow up the scores of a few rows and widen every interval.
FLOOR = 0.05
BOOSTING = {"iterations": 300, "learning_rate": 0.05, "depth": 4, "random_seed": 42}  # a judgement


@dataclass(frozen=True)
class SpreadModel:
    """``cbm`` is the model file in base 64. It predicts the absolute residual over its mean."""

    numeric: tuple[str, ...]
    text: tuple[str, ...]
    cbm: str

    @classmethod
    def fit(cls, risks: Risks, residual: Floats, weight: Floats) -> Self | None:
        """None where the rows, or their residuals, are all alike."""
        from catboost import CatBoostRegressor

        schema = {} if risks.features is None else risks.features.schema
        numeric = tuple(name for name, dtype in schema.items() if dtype.is_numeric())
        text = tuple(name for name in schema if name not in numeric)
        inputs, size = _inputs(risks, numeric, text), np.abs(residual)
        if inputs.n_unique() < 2 or np.ptp(size) == 0:
            return None
        model = CatBoostRegressor(**BOOSTING, verbose=False, allow_writing_files=False)
        categories = inputs.columns[inputs.width - len(text) :]
        model.fit(inputs, size / np.average(size, weights=weight), categories, sample_weight=weight)
        # Clock times and ids in the metadata would make equal models differ.
        for key in list(model.get_metadata()):
            del model.get_metadata()[key]
        with TemporaryDirectory() as folder:
            file = Path(folder, "spread.cbm")
            model.save_model(str(file))
            return cls(numeric, text, b64encode(file.read_bytes()).decode())

    def __call__(self, risks: Risks) -> Floats:
        if not len(risks):
            return np.empty(0)
        inputs = _inputs(risks, self.numeric, self.text)
        return np.maximum(self._model.predict(inputs, prediction_type="RawFormulaVal"), FLOOR)

    @cached_property
    def _model(self) -> Any:
        from catboost import CatBoost

        return CatBoost().load_model(blob=b64decode(self.cbm))


def _inputs(risks: Risks, numeric: tuple[str, ...], text: tuple[str, ...]) -> pl.DataFrame:
    """Columns are numbered, so a feature may have any name.

    Features stand in for the prediction, which has chased the noise in the training rows' residuals.
    """
    features = risks.columns([*numeric, *text]) if numeric or text else pl.DataFrame()
    columns = (
        [pl.Series(risks.exposure)] if features.width else [pl.Series(risks.rate), pl.Series(risks.exposure)]
    )
    # A column of numbers becomes text when a code such as 2A joins it.
    features = features.cast({pl.selectors.enum(): pl.String})
    columns += [features[name].cast(pl.Float32, strict=False).fill_null(np.nan) for name in numeric]
    columns += [features[name].cast(pl.String).fill_null(MISSING) for name in text]
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)})
