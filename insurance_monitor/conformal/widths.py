"""How wide a calibration's intervals are, and how well that is known."""

from collections.abc import Sequence

import numpy as np

from insurance_monitor.arrays import Ints
from insurance_monitor.conformal.book import risks_on_covers
from insurance_monitor.conformal.predictor import Predictor
from insurance_monitor.conformal.results import Target, WidthRange, finite
from insurance_monitor.conformal.samples import TINY, Risks, subsample
from insurance_monitor.experience import Experience

REFERENCE_ROWS = 10_000  # size cap
Z_90 = 1.645  # derived: the normal's 95th percentile


def full_years(experience: Experience, target: Target, covers: Ints, features: Sequence[str]) -> Risks:
    """A year's cover on each of a subsample of ``covers``."""
    covers = covers[subsample(len(covers), REFERENCE_ROWS)]
    risks = risks_on_covers(experience, target, covers, np.ones(len(covers)), features)
    return risks.take(np.flatnonzero(risks.usable))


def width_range(
    predictor: Predictor, risks: Risks, level: float, count_error: float, amount_error: float
) -> WidthRange:
    """The mean width and its 90% range.

    The true miss rate α at a conformal rank is beta distributed (Vovk, 2012), so its log has variance about
    (1 − α) / (α (n + 2)), and the width is read off again at the levels on either side. An error in the
    number of claims moves the miss rate too, and an error in their amounts scales the width.
    """
    miss = 1 - level
    shift = np.exp(Z_90 * np.sqrt(level / (miss * (predictor.size + 2)) + count_error**2))
    stretch = 1.0 if predictor.target == "count" else np.exp(Z_90 * amount_error)

    def mean_width(miss: float) -> float:
        lower, upper = predictor.bounds(risks, float(np.clip(1 - miss, TINY, 1 - TINY)))
        return float(np.mean(upper - lower))

    low, high = mean_width(miss * shift) / stretch, mean_width(miss / shift) * stretch
    return WidthRange(finite(mean_width(miss)), finite(low), finite(high))
