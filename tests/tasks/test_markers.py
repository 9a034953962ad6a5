"""Empty markers, with the attributes that training finds in tables that have them."""

import csv
import random

import pyarrow as pa
import pytest

from raygen.config import Data
from raygen.errors import BadRow
from raygen.storage.tables import read_table
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from raygen.tasks.records.column_mapping import RowReader
from raygen.tasks.records.training.prepare import prepare
from tests.fixtures.cases import TABLES


def read(reader, table):
    """Each row's values, or its error."""
    columns = reader.map_columns(table).columns
    for row in table.to_pylist():
        try:
            yield reader.read({key: row[name] for key, name in columns.items()})
        except BadRow as error:
            yield str(error)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    rng, file = random.Random(0), tmp_path_factory.mktemp("markers") / "train.csv"
    patterns = {"none": "plain", "stripes": "banded", "dots": "spotted"}
    rows = [("name", "region", "wood", "pattern", "boxed", "text")]
    for number in range(300):
        name = "".join(rng.choices("bdklmnrst", k=6)).title()
        region, wood = rng.choice(["NA", "EU", "APAC"]), rng.choice(["oak", "elm", "ash"])
        pattern, boxed = rng.choice(list(patterns)), rng.choice("01")
        wood, made = ("TBD", "") if number == 7 else (wood, f" of {wood}")
        packing = "It comes boxed." if boxed == "1" else "It ships loose."
        text = f"{name} is a {patterns[pattern]} desk{made}, sold in {region} only. {packing}"
        rows.append((name, region, wood, pattern, boxed, text))
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return RowReader(
        prepare(Data(train=str(file), target="text", grounded=False), seed=0).codec, {}
    )


def test_a_marker_is_a_value_only_where_the_training_texts_state_it(reader):
    columns = ["name", "region", "wood", "pattern", "boxed"]
    rows = [["Nan", "NA", "-", "none", "TRUE"], ["Bo", "None", "TBD", "NA", "no"]]
    table = pa.Table.from_pylist([dict(zip(columns, row, strict=True)) for row in rows])
    assert list(read(reader, table)) == [
        {"name": "Nan", "region": "NA", "pattern": "none", "boxed": "1"},
        {"name": "Bo", "boxed": "0"},
    ]


def test_empty_markers_are_dropped_from_rows_for_an_e2e_model(public_data):
    data = Data(train=str(public_data / "e2e/devset.csv"), target="ref", grounded=False)
    reader = RowReader(prepare(data, seed=0).codec, {})
    rows = list(read(reader, read_table(TABLES / "empty-markers.csv")))
    pub = {"name": "The Mill", "eatType": "pub", "familyFriendly": "no"}
    assert rows[0] == pub | {"priceRange": "cheap", "area": "riverside", "familyFriendly": "yes"}
    assert rows[1] == rows[3] == pub
    assert rows[2].startswith("name is empty")
    assert rows[4] == rows[5] == pub | {"food": "Italian", "area": "city centre"}


@pytest.mark.parametrize(("gaps", "error"), [(0, True), (15, False)])
def test_an_empty_subject_is_an_error_unless_training_has_many(tmp_path, gaps, error):
    rows = list(catalogue(500, seed=0))
    for row in rows[:gaps]:
        row |= {"name": "", TARGET: row[TARGET].replace(row["name"], "This")}
    data = Data(train=str(write_csv(rows, tmp_path / "train.csv")), target=TARGET)
    codec = prepare(data, seed=0).codec
    [found] = read(RowReader(codec, {}), pa.table({"name": ["NULL"], "kind": ["desk"]}))
    assert codec.subject[0] == "name"
    assert str(found).startswith("name is empty") == error
