"""Walk-forward validation: splits that respect time and claims development."""

from insurance_monitor.validation.folds import Fold
from insurance_monitor.validation.overlaps import check_folds
from insurance_monitor.validation.splits import Splits, accident_year_splits, policy_year_splits, walk_forward

__all__ = ["Fold", "Splits", "accident_year_splits", "check_folds", "policy_year_splits", "walk_forward"]
