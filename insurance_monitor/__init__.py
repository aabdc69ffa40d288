"""A monthly monitor for insurance pricing models. These names are enough for a notebook."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line and Airflow's DAG files start quickly.
_HOMES = {
    "open_book": "pipeline.books",
    "run_month": "pipeline.monthly",
    "backfill": "pipeline.monthly",
    "develop_book": "development",
    "ActualExpected": "development",
    "Triangle": "development",
    "chain_ladder": "development",
    "detect_drift": "checks.drift",
    "plain_segments": "checks.drift",
    "Calibration": "conformal",
    "ConformalIntervals": "conformal",
    "walk_forward": "validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"insurance_monitor has no '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
