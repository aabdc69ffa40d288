"""Claims development: the chain ladder, and calibration targets that are right at ultimate."""

from insurance_monitor.development.actual_expected import ActualExpected
from insurance_monitor.development.assumptions import check_assumptions
from insurance_monitor.development.book import BookDevelopment, develop_book
from insurance_monitor.development.diagnostics import large_claims
from insurance_monitor.development.hindsight import look_back
from insurance_monitor.development.mack import ChainLadder, chain_ladder
from insurance_monitor.development.targets import develop_targets
from insurance_monitor.development.triangle import Triangle

__all__ = [
    "ActualExpected",
    "BookDevelopment",
    "ChainLadder",
    "Triangle",
    "chain_ladder",
    "check_assumptions",
    "develop_book",
    "develop_targets",
    "large_claims",
    "look_back",
]
