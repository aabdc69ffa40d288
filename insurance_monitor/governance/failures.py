"""Why a run failed, in words that quote nothing from its data."""

from collections.abc import Mapping
from typing import Any

CAUSES = {
    "MissingFileError": "A source file is not there. It may have yet to arrive.",
    "SourceDownError": "The source database did not answer.",
    "TooLittleDataError": "There was too little data to run on.",
    "InputError": "An extract or a model file could not be read or used as it is.",
    "ConfigError": "A setting is wrong, or names something that is not there.",
    "BucketError": "A bucket could not be reached, or refused the credentials.",
    "StoreError": "The store could not be read or written.",
    "TamperError": "A stored file or the ledger differs from what was recorded.",
    "MemoryError": "The machine ran out of memory.",
}


def plain_cause(failure: Mapping[str, Any]) -> str:
    """``failure`` is the data of a `run_failed` entry."""
    cause = CAUSES.get(failure["cause"], f"The monitor met an error it did not expect ({failure['cause']}).")
    return f"{cause} The error names {', '.join(failure['named'])}." if failure.get("named") else cause
