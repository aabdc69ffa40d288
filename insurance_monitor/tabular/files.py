"""CSV, Excel and Parquet files as frames, wherever their header is."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import fastexcel
import polars as pl

from insurance_monitor.errors import InputError, MissingFileError
from insurance_monitor.locations import Location

ROW = "\x00row"  # no header can collide with it
# Size caps, as are the slices of text below: the columns, and the rows searched for a header.
MAX_COLUMNS, HEAD_ROWS = 5_000, 50
EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class RawTable:
    """Rows under the user's own headers, numbered in ``ROW`` as a spreadsheet would show them.

    ``usual_decimal`` is the decimal mark to assume when no value shows it: None for a file whose
    separator is not a comma.
    """

    name: str
    rows: pl.LazyFrame
    usual_decimal: str | None = "."

    @property
    def headers(self) -> list[str]:
        return [name for name in self.rows.collect_schema().names() if name != ROW]

    def find(self, wanted: str) -> str | None:
        """The header that is ``wanted``, but for case, spaces and punctuation."""
        headers = self.headers
        if wanted in headers and f"{wanted} (2)" not in headers:
            return wanted
        matches = [h for h in headers if header_key(h.removesuffix(" (2)")) == header_key(wanted)]
        if len(matches) > 1:
            raise InputError(f"{self.name}: more than one column is called '{wanted}'. Rename or remove one.")
        return matches[0] if matches else None


def header_key(header: str) -> str:
    return re.sub(r"[\s_.\-]+", "", header).casefold()


def read_file(
    path: Location, expected: Collection[str] = (), encoding: str = "utf-8", sheet: str | None = None
) -> RawTable:
    """A table whose header is the early row that holds most of the ``expected`` names."""
    with explained(path.name, encoding):
        _require(path)
        if path.suffix.lower() in PARQUET:
            table = RawTable(path.name, pl.scan_parquet(_content(path), glob=False).with_row_index(ROW, 1))
        elif path.suffix.lower() in EXCEL:
            table = _read_excel(path, expected, sheet)
        else:
            table = _read_csv(path, expected, encoding)
        _limit_columns(path.name, len(table.headers))
        return table


def read_grid(path: Location, encoding: str = "utf-8") -> pl.DataFrame:
    """Every cell as text, with no header assumed and blank rows dropped."""
    with explained(path.name, encoding):
        _require(path)
        if path.suffix.lower() in PARQUET:
            body = pl.read_parquet(_content(path), glob=False).cast(pl.String)
            grid = pl.concat([pl.DataFrame({name: [name] for name in body.columns}), body])
        elif path.suffix.lower() in EXCEL:
            grid = (
                fastexcel.read_excel(_content(path))
                .load_sheet(0, header_row=None, dtypes="string")
                .to_polars()
            )
        else:
            text, separator = _decode(path, encoding)
            rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
            width = _limit_columns(path.name, max(map(len, rows)))
            padded = [row + [""] * (width - len(row)) for row in rows]
            grid = pl.DataFrame(padded, {str(n): pl.String for n in range(width)}, orient="row")
    grid.columns = [f"column_{n + 1}" for n in range(grid.width)]
    return grid.select(pl.all().str.strip_chars().replace("", None)).filter(
        pl.any_horizontal(pl.all().is_not_null())
    )


@contextmanager
def explained(name: str, encoding: str = "utf-8") -> Iterator[None]:
    """Turns the readers' failures into a message about the file."""
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{name} is not {encoding} text. Save it as UTF-8, or name its encoding with the `encoding` "
            'setting or --encoding option: Windows uses "cp1252", and Excel\'s Unicode text is "utf-16".'
        ) from error
    except (OSError, csv.Error, pl.exceptions.PolarsError, fastexcel.FastExcelError) as error:
        cause = str(error).strip().splitlines()[0][:200]
        raise InputError(
            f"{name} cannot be read ({cause}). Check that it is whole, or export it again."
        ) from error


def _require(path: Location) -> None:
    if not path.is_file():
        raise MissingFileError(f"There is no file at {path}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty. It needs a header and at least one row.")


def _content(path: Location) -> Path | bytes:
    """The readers open a local file themselves, so as to load only the part that is needed."""
    return path if isinstance(path, Path) else path.read_bytes()


def _limit_columns(name: str, width: int) -> int:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns and the limit is {MAX_COLUMNS:,}. Export fewer.")
    return width


def _decode(path: Location, encoding: str) -> tuple[str, str]:
    from clevercsv import Detector

    text = path.read_text(encoding="utf-8-sig" if encoding == "utf-8" else encoding)
    if "\x00" in text[:1000]:
        raise UnicodeError
    if not text[:100_000].strip():
        raise InputError(f"{path.name} is empty. It needs a header and at least one row.")
    sample = re.sub(r"[^\S\t\n]", "", "\n".join(text[:100_000].split("\n")[:HEAD_ROWS]))
    dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    return text, (dialect and dialect.delimiter) or ","


def _read_csv(path: Location, expected: Collection[str], encoding: str) -> RawTable:
    text, separator = _decode(path, encoding)
    reader = csv.reader(io.StringIO(text[:2_000_000]), delimiter=separator, skipinitialspace=True)
    head = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    header, line = head[_header_index([row for row, _ in head], expected)]
    names, overflow = _distinct(header), "\x00overflow"
    _limit_columns(path.name, len(names))
    rows = pl.read_csv(
        text.encode(),
        has_header=False,
        skip_lines=line,
        separator=separator,
        schema=dict.fromkeys([*names, overflow], pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    ).with_row_index(ROW, line + 1)
    too_long = rows[ROW].filter(rows[overflow].str.strip_chars().ne(""))
    if len(too_long):
        raise InputError(
            f"{path.name}, row {too_long[0]}: more values than the header has columns. "
            f"Put quotes round any value that holds {separator!r}."
        )
    filled = pl.any_horizontal(pl.exclude(ROW).str.strip_chars().ne(""))
    return RawTable(path.name, rows.drop(overflow).filter(filled).lazy(), "." if separator == "," else None)


def _read_excel(path: Location, expected: Collection[str], sheet: str | None) -> RawTable:
    workbook = fastexcel.read_excel(_content(path))
    load = partial(workbook.load_sheet, header_row=None)
    heads = {
        name: load(name, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string").to_polars().fill_null("").rows()
        for name in ([sheet] if sheet else workbook.sheet_names)
    }
    fit = {name: max(_names_in(row, expected) for row in head) for name, head in heads.items() if head}
    best = [name for name in fit if fit[name] == max(fit.values())]
    if len(best) != 1:
        sheets = ", ".join(workbook.sheet_names)
        raise InputError(
            f"{path.name}: cannot tell which sheet holds the table. Set `sheet` to one of: {sheets}."
        )
    index = _header_index(heads[best[0]], expected)
    load = partial(load, best[0], skip_rows=index + 1, schema_sample_rows=None, whitespace_as_null=True)
    rows = load().to_polars()
    # Among numbers or flags the reader drops words such as NA, which may be a level.
    if gapped := [n for n, column in enumerate(rows) if column.dtype != pl.String and column.has_nulls()]:
        for words in load(dtypes="string", use_columns=gapped).to_polars():
            if words.count() > rows[words.name].count():
                exact = rows[words.name].cast(pl.String).str.strip_suffix(".0")
                rows = rows.with_columns(exact.fill_null(words))
    rows.columns = _distinct(heads[best[0]][index])[: rows.width]
    filled = pl.any_horizontal(pl.exclude(ROW).is_not_null())
    return RawTable(path.name, rows.with_row_index(ROW, index + 2).filter(filled).lazy())


def _names_in(row: Sequence[str], expected: Collection[str]) -> int:
    return len({header_key(cell) for cell in row} & {header_key(name) for name in expected})


def _header_index(head: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """Titles fill few cells, so without known names the header is the first well-filled row."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    return max(range(len(head)), key=lambda n: (_names_in(head[n], expected), filled[n] > max(filled) / 2))


def _distinct(header: Sequence[str]) -> list[str]:
    names = [cell.strip() or f"column {n + 1}" for n, cell in enumerate(header)]
    return [
        f"{name} ({names[: n + 1].count(name)})" if name in names[:n] else name
        for n, name in enumerate(names)
    ]
