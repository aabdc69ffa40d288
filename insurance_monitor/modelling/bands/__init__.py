"""Supervised bands. The scikit-learn wrappers are in ``estimators``, so that this import stays light."""

from insurance_monitor.modelling.bands.banding import Band, Banding
from insurance_monitor.modelling.bands.fitting import fit_bands
from insurance_monitor.modelling.bands.outcome import Outcome
from insurance_monitor.modelling.bands.selection import rank_features

__all__ = ["Band", "Banding", "Outcome", "fit_bands", "rank_features"]
