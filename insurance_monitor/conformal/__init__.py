"""Conformal intervals for policy cost, claim severity and claim count. See docs/intervals.md."""

from insurance_monitor.conformal.book import calibration_years
from insurance_monitor.conformal.calibration import Calibration, Quote, calibrate_book
from insurance_monitor.conformal.comparison import compare, width_findings
from insurance_monitor.conformal.judgement import Judgement, judge

__all__ = [
    "Calibration",
    "Judgement",
    "Quote",
    "calibrate_book",
    "calibration_years",
    "compare",
    "judge",
    "width_findings",
]
