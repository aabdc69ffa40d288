"""Books, sources, models and stores in a real S3 server."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import polars as pl
import pytest
import sqlalchemy as sql

from insurance_monitor.buckets import BucketError, _connect
from insurance_monitor.config.book import BookAddress, StoreSettings
from insurance_monitor.deployment.schedule import book_files
from insurance_monitor.errors import ConfigError, InputError, MissingFileError, StoreError, TamperError
from insurance_monitor.governance.audit.retention import erase_snapshots, rotate_key
from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.governance.recovery import record_loss, record_move
from insurance_monitor.locations import locate, matching
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.replay import replay
from insurance_monitor.pipeline.scheduled import data_has_arrived
from insurance_monitor.store.objects import listed
from insurance_monitor.store.signing import KEY_VARIABLE, NEW_KEY_VARIABLE
from insurance_monitor.store.store import Store
from insurance_monitor.store.urls import resolve_url
from insurance_monitor.tabular.files import read_file
from insurance_monitor.workflows.evidence import verify_trail
from rigs.books import YEAR_END, cli, make_book, save, small_book
from rigs.s3 import upload

KEY = "5e" * 32
HOLD = """
import sys
from insurance_monitor.config.book import BookAddress
from insurance_monitor.store.store import Store
with Store(BookAddress.model_validate_json(sys.argv[1]), None, create=True).lock("run"):
    print(flush=True)
    input()
"""


@pytest.fixture(scope="module")
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def place(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    _connect.cache_clear()  # some tests change the credentials
    return bucket / tmp_path.name


@pytest.fixture
def address(place, postgres):
    return BookAddress(name="motor", store=StoreSettings(folder=str(place), database=postgres.new_database()))


@pytest.fixture
def store(address, tmp_path):
    with (store := Store(address, tmp_path, create=True)).write() as ledger:
        ledger.append("sample_drawn", run_id="a", files=listed(store.objects.put(b"rows", ".parquet")))
    return store


def changed(address, **settings):
    return address.model_copy(update={"store": address.store.model_copy(update=settings)})


@pytest.mark.e2e
def test_a_book_in_a_bucket_gives_the_local_figures_and_a_whole_trail(
    s3, place, postgres, tmp_path, monkeypatch
):
    folder, claims = tmp_path / "local", small_book().claims
    edits = [
        ('"claims.parquet"', '"claims/**/*.csv"'),
        ('= "pred_frequency"', '= ["pred_frequency", "rebase.csv"]'),
    ]
    (folder / "claims" / "2020s").mkdir(parents=True)
    (folder / "rebase.csv").write_text("feature,level,relativity\nbase,,1.02\n")
    for (year,), rows in claims.group_by(pl.col("valuation_date").dt.year()):
        rows.write_csv(folder / "claims" / "2020s" / f"{year}.csv", line_terminator="\r\n")
    local = make_book(folder, edits=edits)
    upload(folder, place / "motor")
    monkeypatch.setenv("LEDGER", postgres.new_database())
    text = local.path.read_text().replace("rebase.csv", str(place / "motor" / "rebase.csv"))
    more = f'[store]\ndatabase = "env:LEDGER"\ncheckpoints = "{place}/outside"\n'
    (place / "motor" / "monitor.toml").write_bytes((text + more).encode())

    summary = run_month(book := open_book(f"{place}/motor"), YEAR_END)
    assert summary["result_digest"] == run_month(local, YEAR_END)["result_digest"]
    assert b"<html" in locate(summary["report"]).read_bytes()
    assert replay(book.store, YEAR_END).matches
    cli("audit", "export", book.path, "--output", place / "pack.zip")
    assert verify_trail(book.path).status == "verified"
    assert verify_trail(place / "pack.zip", checkpoints=[place / "outside" / "motor"]).status == "verified"
    with book.store.read() as records:
        kept = [str(records.entries()).encode(), *(file.read_bytes() for file in place.glob("**"))]
    for secret in (KEY, s3.secret_key, s3.access_key, "hunter2"):
        assert not [content for content in kept if secret.encode() in content]

    assert erase_snapshots(book.store, date(2024, 1, 1), "Retention") == [summary["run_id"]]
    assert (matching("**/*.parquet", book.store.folder), verify_trail(book.path).status) == ([], "verified")


def test_patterns_match_in_a_bucket_as_they_do_on_disk(place, tmp_path):
    for name in (
        "a.csv",
        ".b.csv",
        "x/a 1.csv",
        "x/é[1]%20#+.csv",
        "x/y/c.csv",
        "x/.y/d.csv",
        "year=2024/e.CSV",
    ):
        (file := tmp_path / "in [1]" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    upload(tmp_path, place)
    for pattern in (
        "*.csv",
        "**/*.csv",
        "x/**",
        "*/*.csv",
        "x/[a-c]??.csv",
        "year=202?/*",
        "../*/a.csv",
        "z/*",
    ):
        here, there = (
            [f.read_bytes() for f in matching(pattern, top / "in [1]") if f.is_file()]
            for top in (tmp_path, place)
        )
        assert here == there
        assert here or pattern == "z/*"


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_each_kind_of_file_is_read_as_it_is_from_disk(suffix, place, tmp_path):
    file = save(small_book().policies.head(20), tmp_path / f"policies{suffix}")
    upload(tmp_path, place)
    assert read_file(place / file.name).rows.collect().equals(read_file(file).rows.collect())
    with pytest.raises(MissingFileError, match="no file at s3://"):
        read_file(place / f"absent{suffix}")
    (place / file.name).write_bytes(b"")
    with pytest.raises(InputError, match="is empty"):
        read_file(place / file.name)


def test_the_dags_find_books_in_a_bucket(place, monkeypatch):
    for name in ("home.toml", "motor/monitor.toml", "motor/store/other.toml"):
        (place / name).write_bytes(b"")
    monkeypatch.setenv("INSURANCE_MONITOR_BOOKS", f"{place}/")
    assert book_files() == {"home": place / "home.toml", "motor": place / "motor" / "monitor.toml"}


def test_a_store_in_a_bucket_needs_postgresql_and_only_writers_need_the_key(
    store, address, tmp_path, monkeypatch
):
    with pytest.raises(ConfigError, match="needs PostgreSQL"):
        Store(changed(address, database=None), tmp_path, create=True)
    with pytest.raises(ConfigError, match=NEW_KEY_VARIABLE):
        rotate_key(store, "Yearly")
    monkeypatch.delenv(KEY_VARIABLE)
    with pytest.raises(ConfigError, match=f"{KEY_VARIABLE} is not set"), store.write():
        pass
    assert (verify_store(store).status, list(tmp_path.iterdir())) == ("consistent", [])


def test_a_copy_in_another_prefix_cannot_write_until_it_has_moved(store, address, place, tmp_path):
    for file in list(place.glob("**")):
        (place / "copy" / file.key.removeprefix(f"{place.key}/")).write_bytes(file.read_bytes())
    copy = Store(changed(address, folder=f"{place}/copy"), tmp_path)
    with pytest.raises(StoreError, match="is a copy"), copy.write():
        pass
    record_move(copy, "New prefix")
    assert verify_store(copy).status == "consistent"


def test_a_changed_object_is_found_and_mended(store):
    (file,) = store.folder.glob("objects/*")
    file.write_bytes(b"other rows")
    assert verify_store(store).status == "broken"
    with pytest.raises(TamperError, match="has changed"):
        store.objects.get(f"objects/{file.name}")
    store.objects.put(b"rows", ".parquet")
    assert verify_store(store).status == "consistent"


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("AWS_SECRET_ACCESS_KEY", "mistyped", "answered 403"),
        ("AWS_ACCESS_KEY_ID", "pasted\n", "no request"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1", "no request"),
    ],
)
def test_a_bucket_that_cannot_be_reached_is_neither_a_loss_nor_late(
    variable, value, cause, store, place, tmp_path
):
    book = make_book(tmp_path, edits=[('"policies.parquet"', f'"{place}/policies.parquet"')])
    assert not data_has_arrived(book.path, YEAR_END)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(variable, value)
        patch.setattr("insurance_monitor.buckets.RETRIES", 0)
        _connect.cache_clear()
        for act in (
            lambda: verify_store(store),
            lambda: record_loss(store, "Gone?"),
            lambda: data_has_arrived(book.path, YEAR_END),
        ):
            with pytest.raises(BucketError, match=cause) as failure:
                act()
            assert value not in str(failure.value)
    _connect.cache_clear()
    assert verify_store(store).status == "consistent"


def test_a_mistyped_bucket_is_not_a_broken_trail(store, address, tmp_path):
    (path := tmp_path / "monitor.toml").write_text(
        f'name = "motor"\n[store]\nfolder = "s3://mistyped"\ndatabase = "{address.store.database}"'
    )
    assert "404 (NoSuchBucket)" in cli("audit", "verify", path, status=2)


@pytest.mark.parametrize(
    "edit",
    [
        ('"policies.parquet"', '"s3://AKIA:s3cret/x@bucket/policies.parquet"'),
        ('"claims.parquet"', '"az://container/claims.parquet?sig=s3cret"'),
        ('= "pred_frequency"', '= ["gs://s3cret@bucket/model.cbm"]'),
    ],
)
def test_a_url_with_credentials_is_refused_without_quoting_them(edit, tmp_path):
    with pytest.raises(ConfigError, match="no credentials") as failure:
        make_book(tmp_path, edits=[edit])
    assert "s3cret" not in str(failure.value)


def test_the_lock_is_per_book_and_purpose_and_dies_with_its_holder(store, address, tmp_path):
    def take(each, purpose):
        with each.lock(purpose):
            return True

    url = resolve_url(address.store.database, tmp_path)
    with sql.create_engine(
        url, poolclass=sql.NullPool
    ).begin() as connection:  # as managed servers often have
        for limit in ("statement_timeout", "idle_in_transaction_session_timeout"):
            connection.exec_driver_sql(f"ALTER DATABASE {url.database} SET {limit} = '1s'")
    command = [sys.executable, "-c", HOLD, address.model_dump_json()]
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        assert holder.stdout.readline()
        waiting = pool.submit(take, store, "run")
        assert take(store, "outbox")
        assert take(Store(address.model_copy(update={"name": "home"}), tmp_path), "run")
        with pytest.raises(TimeoutError):
            waiting.result(1.5)
        holder.kill()
        assert waiting.result(30)
