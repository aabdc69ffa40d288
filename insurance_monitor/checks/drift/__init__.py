"""Has the book moved away from its pricing model, since when, and what should be done?"""

from insurance_monitor.checks.drift.binning import Binning, stability_index
from insurance_monitor.checks.drift.detect import DriftResult, detect_drift
from insurance_monitor.checks.drift.segments import plain_segments

__all__ = ["Binning", "DriftResult", "detect_drift", "plain_segments", "stability_index"]
