"""A seeded, simulated motor book whose ultimates are known."""

from insurance_monitor.simulation.book import SimulatedBook, simulate
from insurance_monitor.simulation.scenario import Drift, Scenario, storm

__all__ = ["Drift", "Scenario", "SimulatedBook", "simulate", "storm"]
