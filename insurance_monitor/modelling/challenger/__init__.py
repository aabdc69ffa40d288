"""Would a refit be better? Walk-forward contests between the model in use and CatBoost challengers."""

from insurance_monitor.modelling.challenger.challenge import Challenge, challenge

__all__ = ["Challenge", "challenge"]
