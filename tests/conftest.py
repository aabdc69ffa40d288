import shutil
from datetime import date

import pytest
from hypothesis import settings

from insurance_monitor.pipeline.books import open_book
from rigs.absent import Absent
from rigs.books import make_book
from rigs.postgres import Postgres
from rigs.s3 import S3
from tests.needs import give_up

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The rigs know nothing of pytest, so what they find absent is turned into a skip here."""
    try:
        return (yield)
    except Absent as reason:
        give_up(str(reason))


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_settings(request):
    """The `[store]` section of a book file, for each database in turn."""
    if request.param == "sqlite":
        return ""
    return f'[store]\ndatabase = "{request.getfixturevalue("postgres").new_database()}"\n'


@pytest.fixture(scope="session")
def _monitored(tmp_path_factory):
    from insurance_monitor.pipeline.monthly import backfill

    book = make_book(tmp_path_factory.mktemp("monitored"))
    return book, list(backfill(book, date(2023, 11, 1), date(2024, 1, 31)))


@pytest.fixture
def summaries(_monitored):
    """The three runs of `monitored`."""
    return _monitored[1]


@pytest.fixture
def monitored(_monitored, tmp_path):
    """A private copy of a stable book that has been run for November 2023 to January 2024."""
    return open_book(shutil.copytree(_monitored[0].folder, tmp_path / "book"))
