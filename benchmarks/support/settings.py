"""Settings for a simulated book that is held in memory."""

from insurance_monitor.config.book import BookSettings

UNREAD = {"source": "unread.parquet"}


def in_memory(**model) -> BookSettings:
    return BookSettings(name="simulated", policies=UNREAD, claims=UNREAD, model=model)
