"""90% ranges for ultimates, widened until they hold on real triangles."""

import numpy as np

from insurance_monitor.arrays import Flags, Floats, divide
from insurance_monitor.metrics import Z_90

# Measured: both are fitted to the Schedule P squares by benchmarks/development_ranges.py.
WIDENING = 1.5
CARRY = 0.55


def carried_errors(ultimate: Floats, error: Floats, developing: Flags, carry: float = CARRY) -> Floats:
    """Errors raised so that each developing origin's s is at least ``carry`` times the next origin's.

    Mack's error for an old origin rests on one or two link ratios, and is often zero by chance.
    """
    spread = np.nan_to_num(_log_spread(ultimate, error)) * (ultimate > 0)
    floor = np.zeros(len(spread))
    for row in reversed(range(len(spread) - 1)):
        floor[row] = carry * max(spread[row + 1], floor[row + 1])
    return np.maximum(error, developing * np.abs(ultimate) * np.sqrt(np.expm1(floor**2)))


def _log_spread(ultimate: Floats, error: Floats) -> Floats:
    return np.sqrt(np.log1p(divide(error, ultimate) ** 2))


def ultimate_range(ultimate: Floats, error: Floats, widening: float = WIDENING) -> tuple[Floats, Floats]:
    """U exp(± 1.645 k s) with s² = log(1 + (error / U)²), or U ± 1.645 k error where U is not positive."""
    reach = Z_90 * widening
    ratio = np.exp(reach * _log_spread(ultimate, error))
    lower = np.where(ultimate > 0, ultimate / ratio, ultimate - reach * error)
    return lower, np.where(ultimate > 0, ultimate * ratio, ultimate + reach * error)
