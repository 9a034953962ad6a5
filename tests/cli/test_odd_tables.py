"""Tables that were once misread, through `raygen generate` with the kept models."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.fixtures.cases import KEPT, TABLES, TEXTS

DESK = {"name": "Aa", "kind": "desk", "colour": "red", "price": "low"}


@pytest.fixture
def jsonl(tmp_path):
    def save(rows):
        (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / "in.jsonl"

    return save


def test_a_marker_for_no_value_is_not_a_fact_and_is_carried_as_typed(generate):
    *rows, nameless, failed = generate("records", TABLES / "placeholders.csv")
    assert [row["material"] for row in rows] == ["-", "None", "NA"]
    assert len({row["generated_text"].replace(row["name"], "X") for row in rows}) == 1
    assert (nameless["status"], nameless["detail"][:13]) == ("error", "name is empty")
    assert (failed["status"], failed["detail"][:12]) == ("error", "name is #N/A")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"colour": "TBD"}, {"colour": ""}),
        ({"price": "N/A"}, {"price": ""}),
        ({"outdoor": "0", "assembled": "1"}, {"outdoor": "no", "assembled": "yes"}),
        ({"outdoor": 1.0}, {"outdoor": "yes"}),
        ({"colour": ["red", "n/a"]}, {"colour": ["red"]}),
    ],
)
def test_a_cell_is_read_as_it_is_meant(generate, jsonl, typed, meant):
    rows = [DESK | dict.fromkeys(meant, "") | each for each in (typed, meant)]
    [one] = generate("records", jsonl(rows[:1]))
    [other] = generate("records", jsonl(rows[1:]), "--overwrite")
    assert one["generated_text"] == other["generated_text"] is not None


def test_a_nested_value_is_an_error_that_names_its_column(generate):
    rows = generate("records", TABLES / "nested.jsonl")
    assert {(row["status"], row["detail"][:22]) for row in rows} == {
        ("error", "name is a nested value")
    }


@pytest.mark.parametrize("cell", [{"en": "red"}, "{'en': 'red'}", [{"en": "red"}], [["red"]]])
def test_a_nested_value_printed_as_text_or_among_plain_values_is_an_error(generate, jsonl, cell):
    rows = generate("records", jsonl([DESK | {"colour": cell}]))
    rows += generate("records", jsonl([DESK | {"colour": {"a": 1}}, DESK]), "--overwrite")
    assert [(row["detail"] or "")[:18] for row in rows[:2]] == ["colour is a nested"] * 2
    assert rows[2]["generated_text"]


@pytest.mark.parametrize(
    ("task", "row"),
    [
        ("summary", {"article": {"en": "The mill was sold."}}),
        ("entities", {"entities": [{"mention": {"en": "Harn"}, "type": "CITY"}]}),
    ],
)
def test_a_nested_value_is_an_error_in_every_task(generate, jsonl, task, row):
    [written] = generate(task, jsonl([row]))
    assert (written["status"], "nested value" in written["detail"]) == ("error", True)


def test_a_key_that_is_renamed_on_some_lines_is_refused(generate):
    assert "'color' in place of 'colour'" in generate("records", TABLES / "drift.jsonl")


def test_a_key_that_is_renamed_far_down_is_refused_too(generate, jsonl):
    late = {"name": "Bb", "kind": "desk", "colour": "red", "cost": "high"}
    assert "'cost' in place of 'price'" in generate("records", jsonl([*[DESK] * 9000, late]))


def test_a_similarly_named_column_is_only_carried_if_the_fact_has_its_own(generate, jsonl):
    rows = [DESK | {"colour_code": "f00"}, DESK | {"colour": None}]
    rows += [DESK | {"price": "N/A", "cost": "low"}]
    assert all(row["generated_text"] for row in generate("records", jsonl(rows)))


def test_the_header_again_in_other_case_is_an_error(generate):
    _, again, _ = generate("records", TABLES / "header-again.csv")
    assert (again["status"], "the header again" in again["detail"]) == ("error", True)


def test_an_entity_without_a_type_is_an_error(generate):
    rows = generate("entities", TABLES / "entities.csv")
    spans = {
        row["id"]: [span["mention"] for span in row["entity_spans"]]
        for row in rows
        if row["status"] != "error"
    }
    assert spans["7"] == ["Ana Eck", "Harn"]
    assert all("has no type" in rows[at]["detail"] for at in (0, 4, 7))
    assert not any("WORK" in mention for each in spans.values() for mention in each)


@pytest.mark.parametrize("task", ["records", "entities", "summary"])
def test_escape_codes_in_a_name_never_reach_the_terminal(raygen, task):
    status, out, err = raygen("generate", KEPT / task / "model", TABLES / "esc-header.csv", "out")
    assert (status, "\x1b" in out + err, r"\x1b]0;TITLE" in err) == (2, False, True)


def test_escape_codes_never_reach_the_terminal_in_scores_or_log_lines(
    raygen, tmp_path, without_java
):
    (tmp_path / "\x1b[2J.csv").write_text("Shops\na\x1b[2J,ref\nx,It is x.\n")
    (tmp_path / "texts.txt").write_text("It is x.\n")
    options = ["--references", "\x1b[2J.csv", "--text-column", "ref", "--protocol", "e2e"]
    status, out, err = raygen("evaluate", "texts.txt", *options)
    assert (status, "\x1b" in out + err) == (0, False)
    assert (r"a\x1b[2J" in out, r"\x1b[2J.csv" in err) == (True, True)


def test_pandas_reads_the_output_with_the_types_of_the_input(generate, tmp_path):
    generate("records", TABLES / "typed.parquet", "--limit", 64)
    given = pd.read_parquet(TABLES / "typed.parquet")[:64].reset_index(drop=True)
    written = pd.read_parquet(tmp_path / "out")
    assert given["id"].hasnans
    pd.testing.assert_frame_equal(written[given.columns], given)


@pytest.mark.parametrize("name", ["in.jsonl", "in.parquet"])
def test_pandas_rounds_no_integer_of_any_other_input(generate, jsonl, tmp_path, name):
    rows = [DESK | {"score": 2**60 + 1}, DESK | {"score": None}]
    jsonl(rows)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet")
    generate("records", name)
    assert pd.read_parquet(tmp_path / "out")["input_score"].tolist() == [2**60 + 1, pd.NA]


@pytest.mark.parametrize("name", ["three_docs.txt", "plain_lines.txt", "plain_doc.txt"])
def test_documents_without_a_header_are_refused_with_how_to_give_them(generate, name):
    message = generate("summary", TEXTS / name)
    assert "has no header" in message
    assert "a first line that names the columns, such as 'article'" in message


def test_every_document_is_read_once_the_suggested_header_is_added(generate, tmp_path):
    documents = (TEXTS / "plain_lines.txt").read_text()
    (tmp_path / "in.txt").write_text(f"article\n{documents}")
    assert [row["article"] for row in generate("summary", "in.txt")] == documents.splitlines()


def test_unrelated_brackets_and_tags_join_no_sentences(generate):
    rows = generate("summary", TEXTS / "brackets.jsonl", "--system", "lead3")
    assert [row["generated_text"].splitlines() for row in rows] == [
        ["Sales fell :( in May.", "The mill was sold.", "The bridge opened."],
        ["The mill (built in 1900 was sold.", "The bridge opened.", "The race was won."],
        ["The mill was sold.", "The bridge opened & closed.", "The race was won."],
    ]
