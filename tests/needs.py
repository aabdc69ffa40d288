"""What a test does on a machine that lacks what it needs."""

import os

import pytest

from rigs.shared_data import DATA

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not in ../shared/data")


def give_up(reason):
    """A missing program skips a test on a laptop, and fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def missing(what):
    give_up(f"{what} is not installed")
