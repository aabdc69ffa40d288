from datetime import date

import pytest

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.simulation import Scenario, simulate


@pytest.fixture(scope="session")
def book():
    return simulate(Scenario(60_000, first_year=2019, years=3, tail="short"), seed=3)


@pytest.fixture(scope="session")
def experience(book):
    return book.experience(date(2021, 12, 31))


@pytest.fixture(scope="session")
def calibration(book, experience):
    return calibrate_book(experience, book.true_targets([2020]), IntervalSettings())
