"""Exports with several rows for a product: finding their shape, and reading them by it."""

import random

import pyarrow as pa
import pytest

from raygen.config import TableShape
from raygen.errors import Refused
from raygen.pipeline.shapes import find_shape
from raygen.storage.tables import as_products, read_table, require_shape
from tests.fixtures import exports
from tests.fixtures.exports import WITH_VARIANTS, filled_out, products

BY_HANDLE = {"key": "Handle", "product_columns": ["Name"], "options": ["Colour"]}


def table_of(rows):
    return pa.Table.from_pylist(filled_out(rows))


def read(rows, **shape):
    return as_products(table_of(rows), TableShape.parse(shape)).to_pylist()


def facts(table):
    def items(cell):
        return sorted(cell.split(", "))

    rows = table.to_pylist()
    return sorted((row["Name"], items(row["Colour"]), items(row["Size"])) for row in rows)


def true_facts(made):
    return sorted((each["name"], sorted(each["colours"]), sorted(each["sizes"])) for each in made)


@pytest.mark.parametrize("count", [12, 200])
@pytest.mark.parametrize("export", WITH_VARIANTS)
def test_each_product_has_the_options_of_all_its_rows(export, count):
    table = table_of(export(made := products(count)))
    assert facts(as_products(table, find_shape(table))) == true_facts(made)


@pytest.mark.parametrize("export", WITH_VARIANTS)
def test_a_new_export_is_read_in_the_same_way_with_its_texts_empty_or_absent(export):
    shape = find_shape(table_of(export(products())))
    table = table_of(export(new := [each | {"text": ""} for each in products(20, seed=5)]))
    for each in (table, table.drop_columns("Description")):
        assert facts(as_products(each, shape)) == true_facts(new)


@pytest.mark.parametrize("export", [e for e in WITH_VARIANTS if e is not exports.repeated_name])
def test_variants_are_found_when_only_some_products_have_a_text(export):
    made = [each | {"text": each["text"] * (at % 5 < 3)} for at, each in enumerate(products(60))]
    table = table_of(export(made))
    assert facts(as_products(table, find_shape(table))) == true_facts(made)


def test_a_row_of_totals_does_not_hide_the_key():
    rows = [*exports.repeated_key(products()), {"Handle": "Total", "Price": "1234.00"}]
    assert find_shape(table_of(rows)).variants.key == ["Handle"]


def test_variants_with_texts_of_their_own_are_products():
    assert find_shape(table_of(exports.full_children(products()))).is_flat


@pytest.mark.parametrize("seed", range(20))
def test_a_flat_table_with_gaps_has_no_continuation_rows(seed):
    rng = random.Random(seed)
    made, share = products(rng.choice([15, 60, 300]), seed), rng.choice([0.05, 0.5, 0.95])
    rows = []
    for each in sorted(made, key=lambda each: each["kind"]) if seed % 2 else made:
        has_text = not rows or rng.random() < share
        texts = {"Description": each["text"], "SEO Title": each["name"], "SEO Text": each["text"]}
        rows.append(
            {"SKU": each["id"], "Status": "active" if has_text else "draft", "Name": each["name"]}
            | {"Brand": each["maker"] * (rng.random() < 0.9), "Category": each["kind"]}
            | {"Goes with": rng.choice(made)["id"] * (rng.random() < 0.2)}
            | {"Price": str(rng.randrange(40)), "Brand Value": "high"}
            | (texts if has_text else {})
        )
    assert find_shape(table_of(rows)).is_flat


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("attr_name_1", "attr_value_1"),
        ("Option1Name", "Option1Value"),
        ("Nombre del atributo 1", "Valor(es) del atributo 1"),
        ("Attribut 1 Name", "Attribut 1 Wert(e)"),
        ("Feature 1", "Value 1"),
    ],
)
def test_pairs_are_found_by_their_headers_and_cells(name, value):
    rows = [{"Product Name": e["name"], "Product Value": e["id"]} for e in products()]
    rows = [row | {name: "Finish", value: "matt"} for row in rows]
    assert find_shape(table_of(rows)) == TableShape(pairs={name: value})


def test_a_pair_is_one_attribute_in_any_case_or_position_and_never_replaces_a_column():
    rows = [
        {"Title": "Alder", "N1": "Colour", "V1": "Red", "N2": "Size", "V2": "38"},
        {"Title": "Birch", "N1": "SIZE", "V1": "40", "N2": "COLOUR:", "V2": "Blue"},
        {"Title": "Cedar", "N1": "Title", "V1": "Default Title"},
    ]
    assert read(rows, pairs={"N1": "V1", "N2": "V2"}) == [
        {"Title": "Alder", "Colour": "Red", "Size": "38"},
        {"Title": "Birch", "Colour": "Blue", "Size": "40"},
        {"Title": "Cedar", "Colour": None, "Size": None},
    ]


def test_a_quantity_that_differs_between_variants_is_not_stated():
    rows = [
        {"Handle": "a", "Name": "Alder", "Price": "£20", "Weight": "2 kg", "Colour": "Red"},
        {"Handle": "a", "Price": "£25", "Weight": "2 kg", "Colour": "red"},
    ]
    [product] = read(rows, variants=BY_HANDLE)
    assert (product["Price"], product["Weight"], product["Colour"]) == (None, "2 kg", "Red")


def test_a_variant_whose_product_is_absent_joins_no_other_product():
    rows = [
        {"Handle": "a", "Name": "Alder", "Colour": "Red"},
        {"Handle": "b", "Colour": "Blue"},
        {"Handle": "b", "Colour": "Sand"},
    ]
    found = [(row["Name"], row["Colour"]) for row in read(rows, variants=BY_HANDLE)]
    assert found == [("Alder", "Red"), ("", "Blue, Sand")]


def test_typed_keys_and_options_are_read_as_their_text():
    table = pa.table({"Handle": [1, 1], "Name": ["Alder", None], "Colour": [38.0, 38.5]})
    [product] = as_products(table, TableShape.parse({"variants": BY_HANDLE})).to_pylist()
    assert product == {"Handle": 1, "Name": "Alder", "Colour": "38, 38.5"}


def test_a_misspelt_column_of_the_job_is_refused():
    shape = TableShape.parse({"variants": BY_HANDLE | {"key": "Handel"}})
    with pytest.raises(Refused, match=r"data\.variants: .*did you mean 'Handle'"):
        require_shape(shape, table_of(exports.repeated_key(products(3))), "t.csv")


def test_a_real_export(public_data):
    table = read_table(public_data / "shops/fashion-export.csv")
    shape = find_shape(table)
    assert (shape.variants.key, len(shape.pairs)) == (["Handle"], 3)
    assert as_products(table, shape)["Handle"].to_pylist() == table["Handle"].unique().to_pylist()


def test_real_flat_tables(public_data):
    for file in (public_data / "shops").glob("*-t*.csv"):
        assert find_shape(read_table(file)).is_flat, file
