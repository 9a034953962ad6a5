"""Any table survives with its columns intact."""

import csv
import io
import json
import re
from contextlib import nullcontext, suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from raygen.errors import Refused
from raygen.storage.tables import TableSource, read_table

NAMES = st.lists(st.text("abAé_1", min_size=1, max_size=4), min_size=1, max_size=4, unique=True)
CELLS = (
    st.text(',;\t|"\r\n a1', max_size=6)
    | st.sampled_from(["007", "NA", "null", "2024-01-31", "1e5", "sep=;", "\ufeff", "\0"])
    | st.text(max_size=6)
)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
SCALARS = [CELLS, st.integers(-(2**63), 2**63 - 1), FLOATS, st.booleans()]
JSON = st.recursive(
    st.one_of(st.none(), st.integers(), *SCALARS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)


@st.composite
def tables(draw, kinds):
    rows = draw(st.integers(1, 6))
    return {
        name: draw(st.lists(draw(st.sampled_from(kinds)), min_size=rows, max_size=rows))
        for name in draw(NAMES)
    }


def rows_of(columns):
    return list(zip(*columns.values(), strict=True))


def without_nulls(value):
    """In an Arrow struct, a key left out and a null are the same."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def from_text(text):
    try:
        return json.loads(text)
    except (ValueError, TypeError):
        return text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@settings(max_examples=300)
@given(tables([CELLS]), st.sampled_from(",;\t|"), st.booleans())
def test_delimited(folder, columns, delimiter, quote_all):
    # A lone column holds no delimiter to find, and an unquoted blank row is no row.
    quote_all |= len(columns) == 1 or any(not "".join(row).strip() for row in rows_of(columns))
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([columns, *rows_of(columns)])
    (folder / "a.csv").write_bytes(text.getvalue().encode())
    multiline = any({*"\r\n"} & {*cell} for column in columns.values() for cell in column)
    could_be_rows = multiline and (len(columns) == 1 or not quote_all)
    tabs_in_cells = any("\t" in cell for column in columns.values() for cell in column)
    assume(not (could_be_rows and delimiter == "\t" and tabs_in_cells))  # may be unquoted TSV
    with suppress(Refused) if could_be_rows else nullcontext():
        assert list(read_table(folder / "a.csv").to_pydict().items()) == list(columns.items())


BARE = st.sampled_from(
    ["a", "7", "b c", "", '"Big Al', 'Shelf 24"', '"', '"a" b', 'a "b"', '5" x 3"']
)
QUOTED = st.sampled_from(["a\nb", "a\r\n\r\nb", "a{} b", 'a "b"\nc', "a\n", "a{} b\nc{} d"])


@settings(max_examples=600)
@given(st.data(), st.sampled_from(",;\t|"), st.integers(2, 5), st.booleans())
def test_stray_quotes_never_silently_change_the_number_of_rows(
    folder, data, delimiter, width, quotes_cells
):
    """As a program writes that doubles no quotes, though it may quote cells of several lines."""

    def quoted(cell):
        # Tabs in a cell of several lines can make the very bytes of rows with stray quotes.
        cell = cell.replace("{}", delimiter.strip())
        return '"' + cell.replace('"', '""') + '"'

    # Quotes are trusted in a table of two columns that needs some, and around all of a row's cells.
    cells = [BARE] * width
    if quotes_cells and width > 2:
        cells = data.draw(
            st.permutations([st.just("a"), *[BARE | QUOTED.map(quoted)] * (width - 1)])
        )
    row = st.tuples(*cells).filter(any)
    rows = data.draw(st.lists(row, min_size=1, max_size=14))
    lines = map(delimiter.join, ["vwxyz"[:width], *rows])
    (folder / "c.csv").write_bytes("\n".join(lines).encode())
    try:
        outcome = len(read_table(folder / "c.csv"))
    except Refused as refusal:
        outcome = str(refusal)
    assert outcome == len(rows) or re.search(r"line \d+", str(outcome))


@settings(max_examples=150)
@given(tables([JSON, *(kind | st.none() for kind in SCALARS)]))
def test_json_lines(folder, columns):
    lines = [json.dumps(dict(zip(columns, row, strict=True))) for row in rows_of(columns)]
    (folder / "a.jsonl").write_text("\n".join(lines))
    table = read_table(folder / "a.jsonl")
    pq.write_table(table, pa.BufferOutputStream())  # the output must be able to carry it
    assert table.column_names == list(columns)
    for name, values in columns.items():
        found = table[name].to_pylist()
        if table[name].type == pa.string() and any(not isinstance(v, str | None) for v in values):
            found = [from_text(text) for text in found]
        assert without_nulls(found) == without_nulls(values)


@given(tables([kind | st.none() for kind in SCALARS]), st.integers(1, 4))
def test_parquet(folder, columns, row_group_size):
    pq.write_table(pa.table(columns), folder / "a.parquet", row_group_size=row_group_size)
    assert read_table(folder / "a.parquet").equals(pa.table(columns))


@given(st.lists(st.sampled_from(["a,b", '"a,a",b', '"a,b', 'a,"b', "a"]), max_size=12))
def test_every_line_is_one_row_however_many_are_malformed(folder, kinds):
    lines = [f"{number},{kind}" for number, kind in enumerate([*kinds, "a,b"])]
    (folder / "b.csv").write_text("\n".join(["n,x,y", *lines]))
    (chunk,) = TableSource.open(folder / "b.csv").chunks()
    good = [kind in ("a,b", '"a,a",b') for kind in [*kinds, "a,b"]]
    assert chunk.table["n"].to_pylist() == [str(n) if ok else None for n, ok in enumerate(good)]
    assert list(chunk.errors) == [n for n, ok in enumerate(good) if not ok]
