"""Intervals for policy cost, claim severity and claim count: conformal, but for the parametric baseline.

See docs/intervals.md.
"""

from insurance_monitor.conformal.book import calibration_years
from insurance_monitor.conformal.calibration import Calibration, Quote, calibrate_book
from insurance_monitor.conformal.comparison import compare, width_verdict
from insurance_monitor.conformal.judgement import judge
from insurance_monitor.conformal.notebook import ConformalIntervals
from insurance_monitor.conformal.results import Judgement
from insurance_monitor.conformal.splitting import temporal_split

__all__ = [
    "Calibration",
    "ConformalIntervals",
    "Judgement",
    "Quote",
    "calibrate_book",
    "calibration_years",
    "compare",
    "judge",
    "temporal_split",
    "width_verdict",
]
