"""Saying that this machine lacks something, so that a test or a benchmark can skip with the reason."""

import shutil
from importlib.util import find_spec


class Absent(Exception):
    """A program, library or data set is not on this machine. The message says which."""


def need_libraries(*names):
    _refuse([name for name in names if not find_spec(name)])


def need_programs(*names):
    _refuse([name for name in names if not shutil.which(name)])


def _refuse(lacking):
    if lacking:
        raise Absent(f"not installed: {', '.join(lacking)}")
