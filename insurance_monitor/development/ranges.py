"""90% ranges for ultimates, widened until they hold on real triangles."""

import numpy as np

from insurance_monitor.development.factors import divide
from insurance_monitor.development.triangle import Floats

# Fitted to the latest accident year of the Schedule P squares by benchmarks/development_ranges.py.
WIDENING = 1.5
Z_90 = 1.6448536269514722


def ultimate_range(ultimate: Floats, error: Floats, widening: float = WIDENING) -> tuple[Floats, Floats]:
    """U exp(± 1.645 k s) with s² = log(1 + (error / U)²), or U ± 1.645 k error where U is not positive."""
    reach = Z_90 * widening
    ratio = np.exp(reach * np.sqrt(np.log1p(divide(error, ultimate) ** 2)))
    lower = np.where(ultimate > 0, ultimate / ratio, ultimate - reach * error)
    return lower, np.where(ultimate > 0, ultimate * ratio, ultimate + reach * error)
