import datetime
import decimal
import gzip
import json
import os
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raygen.errors import Refused
from raygen.storage.location import Location
from raygen.storage.tables import MAX_ROW_SIZE, ReadOptions, TableSource, find_column, read_table


def parquet(columns, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue().to_pybytes()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder.uri


@pytest.fixture
def local(tmp_path):
    return Location.of(tmp_path)


@pytest.fixture(params=["local", "s3", "gcs"])
def folder(request):
    return request.getfixturevalue(request.param) / "my data 100%"


def test_a_folder_is_read_in_order_without_its_bookkeeping(folder):
    files = {
        "b/c.csv.gz": gzip.compress(b"ID;Name\n3;C\n"),
        "a%20.tsv": b"id\tname\n1\tA\n",
        "b/a.jsonl": b'{"name": "B", "id": "2"}\n',
        "empty.csv": b"",
        "license.parquet": parquet({"name": ["D"], "id": ["4"]}),
        "README.md": b"x",
        "_SUCCESS": b"",
        ".hidden.csv": b"x\n1\n",
        "_temporary/d.csv": b"x\n1\n",
    }
    assert read_table(fill(folder, files)).to_pydict() == {"id": list("1234"), "name": list("ABCD")}


def test_globs(folder):
    names = ["a1.csv", "a2.csv", "b[1].csv", "b1.csv", "x/a3.csv", "x/y/a4.csv", "x/_a5.csv"]
    fill(folder, {name: f"file\n{name}\n".encode() for name in names})
    for pattern, found in {
        "a*.csv": ["a1.csv", "a2.csv"],
        "a?.csv": ["a1.csv", "a2.csv"],
        "b[1].csv": ["b[1].csv"],
        "*/*.csv": ["x/a3.csv"],
        "**/a[24].csv": ["a2.csv", "x/y/a4.csv"],
        "x*": ["x/a3.csv", "x/y/a4.csv"],
    }.items():
        assert read_table((folder / pattern).uri)["file"].to_pylist() == found
    for pattern, cause in {"*.tsv": "no file matches", "no/a.csv": "does not exist"}.items():
        with pytest.raises(Refused, match=cause):
            TableSource.open((folder / pattern).uri)


def test_hive_partitions_become_columns(folder):
    values = ["007", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"]
    files = {f"shop={value}/0.parquet": parquet({"n": [n]}) for n, value in enumerate(values)}
    table = read_table(fill(folder, files))
    assert table.to_pydict() == {"n": [0, 1, 2], "shop": ["007", None, "a/b"]}


def test_parquet_keeps_its_types(local):
    table = pa.table(
        {
            "big": [2**63 - 1, None],
            "day": [datetime.date(2024, 1, 31), None],
            "at": pa.array([1, 2], pa.timestamp("ns", "Europe/Oslo")),
            "price": [decimal.Decimal("1.10"), None],
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "tags": [["a"], []],
            "raw": [b"\xff", b""],
        }
    )
    assert read_table(fill(local, {"a.parquet": parquet(table)})).equals(table)


def test_parquet_types_widen_across_files(local):
    files = {
        "1.parquet": parquet({"a": [None], "b": pa.array([1], pa.int8()), "c": ["x"]}),
        "2.parquet": parquet({"c": pa.array(["y"], pa.large_string()), "b": [2**40], "a": [1]}),
    }
    table = read_table(fill(local, files))
    assert table.to_pydict() == {"a": [None, 1], "b": [1, 2**40], "c": ["x", "y"]}


def test_a_long_parquet_row_costs_one_row(local):
    content = parquet({"n": [1, 2, 3], "text": ["a", "x" * (MAX_ROW_SIZE + 1), None]})
    (chunk,) = TableSource.open(fill(local, {"a.parquet": content})).chunks()
    assert chunk.table.to_pydict() == {"n": [1, None, 3], "text": ["a", None, None]}
    assert chunk.errors == {1: "a.parquet, row 2: the row is over the limit of 1 MiB"}


ZIPPED = gzip.compress(b"a,b\n" + b"".join(b"%d,x\n" % n for n in range(5000)))
COLUMN = parquet({"a": list(range(5000))})


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"1.csv": b"a,b\n", "2.csv": b"a,c\n"}, r"2\.csv .*1\.csv: it lacks 'b' and adds 'c'"),
        ({"1.parquet": COLUMN, "2.parquet": parquet({"a": [0.5]})}, "column 'a' is double"),
        ({"a.parquet": parquet(pa.table([[1], [2]], names=["a", "a"]))}, "more than one column"),
        ({"a.xls": b"PK"}, r"a\.xls: raygen reads \.csv"),
        ({"a.xlsx": b"PK"}, r"a\.xlsx is damaged, has a password, or is not"),
        ({"a.csv.gz": ZIPPED[:-20]}, "damaged"),
        ({"a.csv.gz": ZIPPED[:-8] + bytes(8)}, "damaged"),
        ({"a.csv.gz": b"a,b\n"}, "not gzip"),
        ({"a.parquet": COLUMN[:-20]}, "damaged"),
        ({"a.parquet": COLUMN[:4] + bytes(200) + COLUMN[204:]}, "damaged"),
        ({"a.parquet": b""}, "damaged"),
        ({"_SUCCESS": b""}, "has no tables"),
    ],
)
def test_refusals_name_the_cause(local, files, cause):
    with pytest.raises(Refused, match=cause):
        read_table(fill(local, files))


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    with pytest.raises(Refused, match="pipe"):
        TableSource.open(tmp_path / "a.csv")


def test_the_digest_follows_the_content_and_how_it_is_read(local):
    files = {"a.csv": b"a\n1\n", "b.csv.gz": gzip.compress(b"a\n1\n"), "c.csv": b"a\n2\n"}
    fill(local, files)
    first, same, other = (TableSource.open((local / name).uri).digest() for name in files)
    assert first == same != other
    assert TableSource.open((local / "a.csv").uri, ReadOptions("cp1252")).digest() != first


def test_the_stamp_notices_a_change(folder):
    source = TableSource.open(fill(folder, {"a.csv": b"a\n1\n"}))
    before = json.loads(json.dumps(source.stamp()))
    assert source.stamp() == before
    assert source.locations == [folder / "a.csv"]
    fill(folder, {"a.csv": b"a\n12\n"})
    assert source.stamp() != before


def test_a_source_can_be_sent_to_another_process(local):
    files = {"1.csv": b"a\n1\n", "2.jsonl": b'{"a": "2"}', "3.parquet": parquet({"a": ["3"]})}
    source = pickle.loads(pickle.dumps(TableSource.open(fill(local, files))))
    assert [chunk.table["a"].to_pylist() for chunk in source.chunks()] == [["1"], ["2"], ["3"]]


def test_chunks_of_large_rows_stay_small(local):
    texts = [f"{n:0100000}" for n in range(120)]
    files = {
        "1.csv": "\n".join(["a", *texts]).encode(),
        "2.jsonl": "\n".join(json.dumps({"a": text}) for text in texts).encode(),
        "3.parquet": parquet({"a": texts}),
    }
    tables = [chunk.table for chunk in TableSource.open(fill(local, files)).chunks()]
    assert max(table.nbytes for table in tables) < 5 * 2**20
    assert pa.concat_tables(tables)["a"].to_pylist() == texts * 3


def test_find_column():
    assert find_column("customer rating", ["id", "CustomerRating"]) == "CustomerRating"
    assert find_column("name", ["Name", "name"]) == "name"
    assert find_column("food", ["name"]) is None
    with pytest.raises(Refused, match="'Name', 'NAME'"):
        find_column("name", ["Name", "NAME"])


@pytest.mark.parametrize(
    ("pattern", "rows", "names"),
    [
        ("e2e/trainset.csv", 42_061, ["mr", "ref"]),
        ("e2e/testset.csv", 630, ["MR"]),
        ("viggo/*.csv", 6900, ["mr", "ref"]),
        ("e2e-systems/harv.tsv", 630, ["MR", "output"]),
        ("e2e-systems/sheff1.tsv", 630, ["MR", "output"]),
    ],
)
def test_public_data(public_data, pattern, rows, names):
    table = read_table(public_data / pattern)
    assert (table.num_rows, table.column_names) == (rows, names)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_table_past_the_limit_on_columns_is_refused(local, name):
    row = {f"c{n}": "x" for n in range(20_001)}
    content = {
        "a.csv": lambda: f"{','.join(row)}\n{','.join(row.values())}\n".encode(),
        "a.jsonl": lambda: json.dumps(row).encode(),
        "a.parquet": lambda: parquet(pa.Table.from_pylist([row])),
    }
    with pytest.raises(Refused, match="over 20,000 columns"):
        TableSource.open(fill(local, {name: content[name]()}))


@pytest.mark.parametrize("others", [{}, {"n": range(5000), "kind.x": range(5000)}])
def test_many_categories_stay_in_line_with_their_rows(local, others):
    kinds = pa.array([f"kind {n % 3000}" if n % 7 else None for n in range(5000)])
    table = pa.table({"kind": kinds.dictionary_encode(), **others})
    found = read_table(fill(local, {"a.parquet": parquet(table, row_group_size=3500)}))
    assert (found.schema, found.to_pylist()) == (table.schema, table.to_pylist())
