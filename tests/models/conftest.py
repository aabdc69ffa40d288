from datetime import date

import polars as pl
import pytest

from insurance_monitor.pipeline.books import open_book
from rigs.books import save

BOOK = """name = "b"
[policies]
source = "policies.{}"
columns.claim_count = "n"
[model]
frequency = "{}"
trained_through = 2019-12-31
{}"""


@pytest.fixture
def priced(tmp_path):
    """What a book of these columns predicts from a model file in ``tmp_path``."""

    def priced(model, columns, suffix="parquet", more=""):
        rows = pl.DataFrame(columns, strict=False).with_columns(
            policy_id=pl.int_range(pl.len()), year=2020, n=0
        )
        save(rows.with_columns(pl.col("policy_id") + 100_000), tmp_path / f"policies.{suffix}")
        (tmp_path / "monitor.toml").write_text(BOOK.format(suffix, model, more))
        return open_book(tmp_path).experience(date(2020, 12, 31)).covers["frequency"].to_list()

    return priced
