"""How wide a calibration's intervals are, and how well that is known."""

import numpy as np

from insurance_monitor.conformal.coverage import finite
from insurance_monitor.conformal.predictor import Predictor
from insurance_monitor.conformal.results import WidthRange
from insurance_monitor.conformal.samples import Risks

REFERENCE_ROWS = 1_000
NINETY = 1.645


def reference_rows(size: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, REFERENCE_ROWS)).astype(np.intp)


def width_range(
    predictor: Predictor, risks: Risks, level: float, count_error: float = 0.0, amount_error: float = 0.0
) -> WidthRange:
    """The mean width and its 90% range.

    The true miss rate at a conformal rank has a beta distribution (Vovk, 2012), so the width is read off
    again at the levels on either side. An error in the number of claims moves the miss rate too, and an
    error in their amounts scales the width.
    """
    miss = 1 - level
    shift = np.exp(NINETY * np.sqrt(level / (miss * (predictor.size + 2)) + count_error**2))
    stretch = 1.0 if predictor.target == "count" else np.exp(NINETY * amount_error)

    def mean_width(miss: float) -> float:
        lower, upper = predictor.bounds(risks, float(np.clip(1 - miss, 0.001, 1 - 1e-12)))
        return float(np.mean(upper - lower))

    low, high = mean_width(miss * shift) / stretch, mean_width(miss / shift) * stretch
    return WidthRange(finite(mean_width(miss)), finite(low), finite(high))
