import json

import pyarrow as pa
import pytest

from raygen.errors import Refused
from raygen.storage.tables import MAX_ROW_SIZE, TableSource, read_table


@pytest.fixture
def save(tmp_path):
    def save(*lines, name="in.jsonl"):
        text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["007", "NA", "2024-01-31"], pa.string()),
        ([2**63 - 1, None, 1], pa.int64()),
        ([1, 2.5], pa.float64()),
        ([True, None], pa.bool_()),
        ([None, None], pa.null()),
        ([[], ["a"], None], pa.list_(pa.string())),
        ([{"x": 1}, {"x": None}], pa.struct([("x", pa.int64())])),
    ],
)
def test_types_are_kept(save, values, kind):
    column = read_table(save(*({"a": value} for value in values)))["a"]
    assert (column.to_pylist(), column.type) == (values, kind)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([7, "7", "007", "high", None], ["7", '"7"', "007", "high", None]),
        ([True, 1], ["true", "1"]),
        ([2**53 + 1, 0.5], ["9007199254740993", "0.5"]),
        ([2**70], ["1180591620717411303424"]),
        ([[1, "é"], {}], ['[1, "é"]', "{}"]),
    ],
)
def test_mixed_values_become_text_that_tells_them_apart(save, values, texts):
    assert read_table(save(*({"a": value} for value in values)))["a"].to_pylist() == texts


def test_a_late_key_and_a_late_type_are_seen(save):
    table = read_table(save(*[{"a": 1}] * 10_000, {"a": "x", "b": 2}))
    assert table.take([0, 10_000]).to_pylist() == [{"a": "1", "b": None}, {"a": "x", "b": 2}]


def test_bom_crlf_and_blank_lines(save):
    path = save('\ufeff{" a ": "x\u2028y"}\r', "\r", '{" a ": "z"}\r')
    assert read_table(path).to_pydict() == {"a": ["x\u2028y", "z"]}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"a": "open', "not JSON"),
        ('{"a": 1} {"a": 2}', "not JSON at character 10"),
        ("[1, 2]", "not a JSON object"),
        ("null", "not a JSON object"),
        ('{"a": 1, "a": 2}', "a key is given twice"),
        ('{"a": "\\ud800"}', "surrogate"),
        pytest.param('{"a":' + "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(json.dumps({"a": "x" * MAX_ROW_SIZE}), "limit of 1 MiB", id="long"),
    ],
)
@pytest.mark.parametrize("at", [0, 1])
def test_a_malformed_line_costs_one_row(save, bad, cause, at):
    lines, values = [{"a": 1}, {"a": 3}], [1, 3]
    lines.insert(at, bad)
    values.insert(at, None)
    (chunk,) = TableSource.open(save(*lines)).chunks()
    assert chunk.table["a"].to_pylist() == values
    assert list(chunk.errors) == [at]
    assert chunk.errors[at].startswith(f"in.jsonl, line {at + 1}: ")
    assert cause in chunk.errors[at]
    assert len(chunk.errors[at]) < 200


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_gives_the_rows_of_json_lines(save, indent):
    rows = [{"a": "007", "b": 1.5, "c": [2**70]}, {"a": "é" * 600_000, "d": {"x": None}}] * 2
    array = save("\ufeff" + json.dumps(rows, indent=indent, ensure_ascii=False), name="in.json")
    lines = save(*(json.dumps(row, ensure_ascii=False) for row in rows))
    assert read_table(array).equals(read_table(lines))


def test_a_bad_item_of_an_array_costs_one_row(save):
    [chunk] = TableSource.open(save('[{"a": 1},', '{"a": 2, "a": 3}, 7,', '{"a": 4}]')).chunks()
    assert chunk.table["a"].to_pylist() == [1, None, None, 4]
    assert chunk.errors[1].startswith("in.jsonl, item 2: a key is given twice")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1}, {"a"', "not valid JSON after item 1"),
        ('[{"a": NaN}]', "invalid.*NaN"),
        ('{\n"rows": []\n}', "one JSON object"),
    ],
)
def test_a_cut_array_or_a_whole_object_is_refused(save, text, message):
    with pytest.raises(Refused, match=message):
        TableSource.open(save(text, name="in.json"))


def test_a_file_with_no_object_is_refused(save):
    with pytest.raises(Refused, match="no row that is a JSON object"):
        TableSource.open(save("a,b", "1,2"))


def test_files_may_leave_keys_out_but_not_all(save, tmp_path):
    save({"a": 1}, name="1.jsonl")
    save({"b": "x", "a": 2}, name="2.jsonl")
    assert read_table(tmp_path).to_pydict() == {"a": [1, 2], "b": [None, "x"]}
    save({"c": 1}, name="3.jsonl")
    with pytest.raises(Refused, match=r"3\.jsonl shares no key"):
        TableSource.open(tmp_path)
