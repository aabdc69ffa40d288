"""Failures that are the user's to fix. The command line prints them without a traceback."""


class MonitorError(Exception):
    """A message that names the file, row or setting, the rule it breaks, and the fix."""

    exit_status = 2


class ConfigError(MonitorError):
    """A setting is missing, unknown or contradicts another."""


class InputError(MonitorError, ValueError):
    """A file, table or argument cannot be used as given."""


class MissingFileError(InputError):
    """A source is not there, perhaps because it has yet to arrive."""


class SourceDownError(InputError):
    """A source database gave no connection, which says nothing of its data."""


class TooLittleDataError(InputError):
    """The sample cannot support what was asked of it."""


class StoreError(MonitorError):
    """The store cannot be opened or written, or does not hold what was asked for."""


class TamperError(StoreError):
    """Stored evidence is missing or differs from what the ledger recorded."""

    exit_status = 1
