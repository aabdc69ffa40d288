import polars as pl

from rigs.books import YEAR_END, cli, make_book, small_book


def test_the_claims_are_listed_with_their_ids_and_nothing_is_stored(tmp_path):
    book = make_book(
        tmp_path, book=small_book().mistyped(2020, YEAR_END.replace(month=6, day=30), 99_999_999)
    )
    cli("large-claims", book.path, "--as-of", YEAR_END, "--output", tmp_path / "large.csv")
    largest = pl.read_csv(tmp_path / "large.csv").row(0, named=True)
    typed = pl.read_parquet(tmp_path / "claims.parquet").filter(incurred=99_999_999).row(0, named=True)
    assert (largest["claim_id"], largest["policy_id"]) == (typed["claim_id"], typed["policy_id"])
    assert largest["incurred"] < largest["peak"] == 99_999_999
    assert not (tmp_path / "store").exists()
