"""Which rows a teacher is asked for, and what becomes of its texts."""

import csv
import random
from collections import Counter

import pytest

from raygen.config import Data
from raygen.errors import Refused
from raygen.storage.location import Location
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from raygen.tasks.records.teaching.choice import choose, mentions_an_empty_column, unwritten
from raygen.tasks.records.teaching.joining import joined, typical, with_pronoun
from raygen.tasks.records.teaching.sample import Sample
from raygen.tasks.records.teaching.texts import as_table, read_texts, write_texts
from raygen.text.language import language

FACTS = ["name", "kind", "material", "colour", "price", "outdoor", "assembled"]


@pytest.fixture
def sample_of(tmp_path):
    def read(rows, **keys):
        train = str(write_csv(rows, tmp_path / "train.csv"))
        return Sample.read(Data(train=train, target=TARGET, **keys), seed=1)

    return read


def test_ids_texts_and_markers_are_not_facts(sample_of):
    rows = catalogue(50, seed=0)
    rows[0]["colour"] = "N/A"
    sample = sample_of(rows)
    assert (sample.facts, sample.others, sample.subject) == (FACTS, ["sku"], "name")
    assert "N/A" not in sample.categories["colour"]


def test_records_in_notation_are_read_as_columns(sample_of):
    rows = [{"mr": f"name[N{at}], size[{at % 3}], lot[L{at}]", TARGET: "x"} for at in range(20)]
    sample = sample_of(rows, attributes=["Size", "name"])
    assert (sample.facts, sample.others) == (["size", "name"], ["lot"])
    assert {"name": "N4", "size": "1"} in sample.rows


def test_a_mistyped_attribute_is_refused_with_the_right_name(sample_of):
    with pytest.raises(Refused, match=r"no attribute 'color'.*colour"):
        sample_of(catalogue(20, seed=0), attributes=["name", "color"])


def test_a_few_rows_cover_every_value_even_one_in_the_last_row(sample_of, monkeypatch):
    monkeypatch.setattr("raygen.tasks.records.teaching.sample._SAMPLE_ROWS", 50)
    rows = catalogue(2000, seed=0)
    rows[-1]["material"] = "cork"
    sample = sample_of(rows)
    assert len(sample.rows) < 300
    chosen = choose(sample, sample.rows, 12)
    assert len(chosen) == 12
    for name in FACTS[1:]:
        assert {row.get(name, "") for row in chosen} | {""} == {row[name] for row in rows} | {""}
    assert unwritten(sample, chosen) == []


def test_columns_with_many_values_leave_requests_for_the_others(sample_of):
    rows = [
        {"name": f"N{at}", "brand": f"B{at % 90}", "price": str(at), TARGET: ""}
        for at in range(500)
    ]
    sample = sample_of(rows)
    parts = [part for row in sample.rows for part in sample.parts(row, 1)]
    assert sum("price" in part for part in choose(sample, parts, 60)) >= 19


def test_a_later_round_asks_for_the_values_whose_texts_failed(sample_of):
    sample = sample_of(catalogue(500, seed=0))
    written = [row for row in sample.rows[:100] if row.get("colour") != "red"]
    assert unwritten(sample, written) == [("colour", "red")]
    [chosen] = choose(sample, sample.rows[100:], 1, written)
    assert chosen["colour"] == "red"


def test_a_later_round_avoids_the_sets_of_columns_that_always_failed(sample_of):
    sample = sample_of(catalogue(500, seed=0))
    parts = [part for row in sample.rows for part in sample.parts(row, 2)]
    hard = {"name", "kind", "colour"}
    passed = [part for part in parts[:150] if set(part) != hard]
    failed = [part for part in parts[:150] if set(part) == hard]
    assert hard in map(set, choose(sample, parts[150:], 10, passed))
    assert hard not in map(set, choose(sample, parts[150:], 10, passed, failed))


@pytest.mark.parametrize(("most", "sizes"), [(None, [6]), (6, [6]), (4, [3, 3]), (2, [2, 2, 2])])
def test_a_row_is_divided_evenly_and_each_part_has_the_name(sample_of, most, sizes):
    row = dict.fromkeys(FACTS, "x")
    parts = sample_of(catalogue(20, seed=0)).parts(row, most)
    assert [len(part) - 1 for part in parts] == sizes
    assert [name for part in parts for name in part if name != "name"] == FACTS[1:]


@pytest.mark.parametrize(
    ("row", "text", "guesses"),
    [
        ({"name": "Elgra", "colour": "red"}, "Elgra is a red lamp.", True),
        ({"name": "Elgra", "colour": "red"}, "Elgra is red, with no doubt.", False),
        ({"name": "Elgra", "colour": "red"}, "Elgra is red and comes assembled.", True),
        ({"name": "Oak Lamp", "colour": "red"}, "The Oak Lamp is red.", False),
    ],
)
def test_a_guess_at_an_empty_column_is_noticed(sample_of, row, text, guesses):
    assert mentions_an_empty_column(sample_of(catalogue(200, seed=0)), row, text) == guesses


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("The Heron (2) comes in red.", "It comes in red."),
        ("Heron (2) is red.", "It is red."),
        ("The Heron (2) are red.", None),
        ("The Heron (2) kettle is red.", None),
        ("Heron (2) is red, and Heron (2) is small.", None),
        ("Red is the colour of Heron (2).", None),
    ],
)
def test_only_a_sentence_that_opens_with_its_subject_gets_a_pronoun(text, wanted):
    assert with_pronoun(text, "Heron (2)", language("en")) == wanted


def test_a_wording_that_the_teacher_seldom_used_is_not_multiplied():
    usual = [
        ({"name": f"N{at}", "price": f"{at}0"}, f"N{at} costs {at}0 pounds.") for at in range(1, 9)
    ]
    odd = [({"name": "N9", "price": "90"}, "N9 is located at 90 pounds.")]
    reworded = [({"name": f"M{at}", "price": "95"}, f"M{at} costs a lot.") for at in range(3)]
    assert typical(odd + usual + reworded) == usual


def test_a_joined_text_states_exactly_its_row_and_names_it_once(sample_of):
    sample = sample_of(catalogue(200, seed=0))

    def stated(row):
        return [f"{name}={value}" for name, value in row.items() if name != "name"]

    parts = [part for row in sample.rows[:60] for part in sample.parts(row, 2)]
    texts = [(part, f"{part['name']} has the {' and the '.join(stated(part))}.") for part in parts]
    pairs = joined(sample, texts, random.Random(0))
    assert Counter(len(row) for row, _ in pairs)[len(FACTS)] > 100
    for row, text in pairs:
        assert [word.rstrip(".") for word in text.split() if "=" in word] == stated(row)
        assert text.startswith(row["name"])
        assert all(each.startswith("It has") for each in text.split(". ")[1:])


def test_the_texts_come_back_as_written_and_no_cell_is_a_formula(tmp_path):
    examples = [
        ({"name": "=1+1", "@tags": ("a, b", "é")}, '=1+1 is "odd",\nand more.'),
        ({"name": "'-5"}, "+ one"),
        ({"name": "'Tis"}, "007"),
    ]
    file = Location.of(tmp_path / "texts.csv")
    write_texts(file, as_table(examples, ["name", "@tags"], "text"))
    assert read_texts(file, ["name", "@tags"], "text") == examples
    with (tmp_path / "texts.csv").open(encoding="utf-8-sig", newline="") as saved:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(saved) for cell in row)
