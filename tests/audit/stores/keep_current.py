"""Keeps a small simulated store in the current format. Run it once for each new format, and never again for that one.

Usage: python -m tests.audit.stores.keep_current
"""

import shutil
import tempfile
from datetime import date
from pathlib import Path
from unittest.mock import patch

from insurance_monitor.governance.audit.retention import rotate_key
from insurance_monitor.governance.calibrations import roll_back
from insurance_monitor.pipeline.monthly import backfill
from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.store.schema import FORMAT_VERSION
from insurance_monitor.workflows.evidence import export_pack
from insurance_monitor.workflows.training import train_book
from rigs.books import make_book

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        book = make_book(
            folder,
            book=simulate(Scenario(400, 2020, 5, 0.4, "short")),
            edits=[('"pred_frequency"', '"f.cbm"')],
        )
        train_book(book, date(2022, 12, 31))
        with patch("insurance_monitor.pipeline.reporting._start_evidently", return_value=None):  # 4 MB
            list(backfill(book, date(2023, 12, 1), date(2024, 1, 31)))
        roll_back(book.store, "To keep a decision in this store", actor="example")
        rotate_key(book.store, "To keep a handover in this store", actor="example")
        (folder / "store" / "pack.zip").write_bytes(export_pack(book.store, last=date(2023, 12, 31)))
        shutil.rmtree(book.store.folder / "keys")
        shutil.make_archive(
            str(Path(__file__).with_name(f"format-{FORMAT_VERSION}")), "xztar", folder, "store"
        )
