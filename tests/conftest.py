import pytest
from hypothesis import settings

from tests.postgres import Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_settings(request):
    """The `[store]` section of a book file, for each database in turn."""
    if request.param == "sqlite":
        return ""
    return f'[store]\ndatabase = "{request.getfixturevalue("postgres").new_database()}"\n'
