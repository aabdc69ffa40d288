"""How long do development and targets take on a simulated book?

Usage: python benchmarks/development_speed.py [POLICIES_PER_YEAR]
"""

import sys
from datetime import date
from time import perf_counter

from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.simulation import Scenario, simulate

if __name__ == "__main__":
    scenario = Scenario(policies_per_year=int(sys.argv[1]) if sys.argv[1:] else 100_000, years=10)
    experience = simulate(scenario).experience(date(2026, 12, 31))
    start = perf_counter()
    development = develop_book(experience)
    middle = perf_counter()
    develop_targets(experience, development, development.settings, [2026], trend_to=date(2027, 7, 1))
    timings = f"{middle - start:.2f} s | {perf_counter() - middle:.2f} s"
    print("| Policies | Claim rows | Development | Targets |\n|---|---|---|---|")
    print(f"| {experience.covers.height:,} | {experience.positions.height:,} | {timings} |")
