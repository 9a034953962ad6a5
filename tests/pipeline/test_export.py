"""From a shop's export, through a writer with no model, and back into one file."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import load_workbook

from raygen import load
from raygen.config import TableShape
from raygen.errors import BadRow, Refused, TooManyBadRows
from raygen.generation.keeping import KeepingSpec
from raygen.pipeline import bulk
from raygen.pipeline.export import export
from raygen.pipeline.shapes import find_shape
from raygen.storage import exports as writers
from raygen.storage.tables import read_table
from raygen.tasks.writer import ColumnMapping, Outcome, Request
from tests.fixtures import exports
from tests.fixtures.cases import KEPT
from tests.fixtures.exports import WITH_VARIANTS, filled_out, products, read_csv, write_export
from tests.fixtures.writer import Toy, distinct, read_rows, write_rows

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"]


class Colours(Toy):
    """Says "NAME is a fine COLOURS."."""

    def map_columns(self, sample):
        return ColumnMapping({"name": "Name", "kind": "Colour"}, ["Name", "Colour"], [], [])

    def render(self, request, draft):
        return replace(super().render(request, draft), wording=draft)


class NameChecker(Toy):
    """Passes a text that has its row's name."""

    def map_columns(self, sample):
        return ColumnMapping({"name": "Name", "text": "Description"}, ["Name"], [], [])

    def parse(self, row):
        if "unreadable" in row["text"]:
            raise BadRow("the text is too long")
        return Request(row["name"] in row["text"], row["text"])

    def decode(self, keys):
        return list(keys)

    def render(self, request, draft):
        return Outcome(request.content, "ok" if draft else "unfaithful")


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "_runs_here", lambda *_: True)
    monkeypatch.chdir(tmp_path)


def generate(spec, source, output="out", **options):
    options = bulk.Options(**{"max_failed": 1} | options)
    return bulk.generate(spec, str(source), output, cluster=bulk.Cluster(), options=options)


@pytest.fixture
def shop(toy, tmp_path):
    """Writes the texts for some rows of an export, in the shape that `init` would find."""

    def shop(rows, output="out", spec=None, **options):
        source = write_export(tmp_path / "in.csv", rows)
        options.setdefault("shape", find_shape(read_table(source)))
        return generate(spec or Colours(toy.folder), source, output, **options)

    return shop


@pytest.mark.parametrize("make", WITH_VARIANTS)
def test_only_the_products_descriptions_differ(shop, make, tmp_path):
    made = products(50)  # several shards, whose ends fall within products
    rows = filled_out(make(made))
    summary = shop(rows, max_failed=0)
    assert (summary.status["ok"], summary.status["continuation"]) == (50, len(rows) - 50)

    export("out", "upload.csv", into="description")
    by_text = {each["text"]: each for each in made}
    for before, after in zip(rows, read_csv(tmp_path / "upload.csv"), strict=True):
        assert list(after) == list(before)
        assert after | {"Description": ""} == before | {"Description": ""}
        if product := by_text.get(before["Description"]):
            name, _, colours = after["Description"].removesuffix(".").partition(" is a fine ")
            assert (name, set(colours.split(", "))) == (product["name"], set(product["colours"]))
        else:
            assert after["Description"] == ""


def test_a_product_is_grouped_across_files_and_chunks(toy, tmp_path):
    rows = filled_out(exports.scattered(made := products(9)))
    (tmp_path / "in").mkdir()
    for at in range(0, len(rows), 5):
        write_export(tmp_path / "in" / f"{at:03}.csv", rows[at : at + 5])
    generate(Colours(toy.folder), "in", shape=find_shape(pa.Table.from_pylist(rows)))
    written = read_rows("out")
    colours = {r["Name"]: set(r["product_Colour"].split(", ")) for r in written if r["Name"]}
    assert colours == {each["name"]: set(each["colours"]) for each in made}
    assert all(written[r["product_row"]]["Handle"] == r["Handle"] for r in written if not r["Name"])


def test_continuation_rows_do_not_dilute_the_share_that_failed(shop):
    made = products(10)
    made[0]["colours"] = ["lie"]
    with pytest.raises(TooManyBadRows, match=r"10\.00% failed"):
        shop(exports.repeated_key(made), max_failed=0.05)


def test_a_product_is_written_again_if_only_a_variant_changed(shop, toy):
    made = products(12)
    shop(exports.repeated_key(made))
    made[0]["colours"].append("Pink")
    toy.forget()
    assert shop(exports.repeated_key(made), "again", reuse="out").reused == 11
    assert toy.decoded() == [", ".join(made[0]["colours"])]


def test_another_shape_does_not_continue_a_folder(shop):
    shop(exports.repeated_name(products()))
    with pytest.raises(Refused, match=r"another data\.variants"):
        shop(exports.repeated_name(products()), shape=TableShape())


def test_a_status_takes_a_product_with_all_its_rows(shop, tmp_path):
    made = products(12)
    made[1]["colours"] = ["lie"]
    rows = filled_out(exports.scattered(made))
    shop(rows)
    export("out", "bad.csv", into="Description", statuses=["unfaithful"])
    assert read_csv(tmp_path / "bad.csv") == [row for row in rows if row["Handle"] == "item-101"]


def test_the_wordings_are_counted_again_after_resuming_and_reuse(shop, tmp_path):
    rows = [{"Name": f"item {n}", "Colour": "Red" if n % 4 else f"c{n % 40}"} for n in range(200)]
    summary = shop(rows)
    assert (summary.wordings, summary.commonest_share) == (11, 0.75)
    assert str(summary).endswith("11 distinct wordings, the commonest in 75.0% of texts")
    for name in ("part-000001.parquet", "_SUCCESS"):
        (tmp_path / "out" / name).unlink()
    for again in (shop(rows), shop(rows, "again", reuse="out")):
        assert (again.wordings, again.commonest_share) == (11, 0.75)


def test_kept_texts_are_judged_and_never_replaced_or_failed(shop, toy, tmp_path):
    texts = ["<p>Alder &amp; co</p>", "A chair.", "unreadable", "<p> </p>", ""]
    rows = [{"Name": "Alder", "Colour": "Red", "Description": text} for text in texts]
    spec = KeepingSpec(Colours(toy.folder), NameChecker(toy.folder), "description")
    summary = shop(rows, spec=spec, max_failed=0)
    assert (summary.kept, summary.kept_at_fault, summary.failed) == (3, 2, 0)
    new = "Alder is a fine Red."
    assert [(r["generated_text"], r["status"], r["kept"]) for r in read_rows("out")] == [
        (texts[0], "ok", True),
        (texts[1], "unfaithful", True),
        (texts[2], "error", True),
        (new, "ok", False),
        (new, "ok", False),
    ]
    export("out", "up.csv", into="Description")
    assert [row["Description"] for row in read_csv(tmp_path / "up.csv")] == [*texts[:3], new, new]
    assert shop(rows, "again", spec=spec, reuse="out").reused == 4


@pytest.mark.parametrize(
    ("column", "old", "new"),
    [
        ("text", "Salt & pepper < 5", "<A&B> is a fine desk."),
        ("text", "<p>Old</p>", "&lt;A&amp;B&gt; is a fine desk."),
        ("Body (HTML)", "", "&lt;A&amp;B&gt; is a fine desk."),
    ],
)
def test_a_text_is_escaped_only_for_html_and_goes_in_only_if_ok(toy, tmp_path, column, old, new):
    rows = [("<A&B>", "desk", ""), ("b", "lie", old), ("c", "", old)]
    generate(toy, write_rows(tmp_path / "in.csv", rows, ("name", "kind", column)))
    assert "2 whose text is not ok" in export("out", "up.csv", into=column)
    assert [row[column] for row in read_csv(tmp_path / "up.csv")] == [new, old, old]


def test_a_new_column_is_added_but_a_misspelt_one_is_refused(toy, tmp_path):
    header = ("name", "kind", "Status", "Body (HTML)")
    generate(toy, write_rows(tmp_path / "in.csv", [("a", "desk", "draft", "")], header))
    with pytest.raises(Refused, match=r"did you mean 'Body \(HTML\)'"):
        export("out", "up.csv", into="Body")
    export("out", "up.csv", into="Blurb")
    assert list(read_csv(tmp_path / "up.csv")[0]) == [*header, "Blurb"]


def test_a_malformed_record_is_left_out_of_an_upload_and_said_so(toy, tmp_path):
    generate(toy, write_rows(tmp_path / "in.csv", [("a", "desk"), ("b", "x", "y"), ("c", "bed")]))
    assert "1 malformed" in export("out", "up.csv", into="text")
    assert [row["name"] for row in read_csv(tmp_path / "up.csv")] == ["a", "c"]


def test_csv_has_the_inputs_delimiter_and_byte_order_mark(toy, tmp_path):
    rows = [{"name": "Åsa", "kind": "desk", "price": "1,5"}]
    generate(toy, write_export(tmp_path / "in.csv", rows, "utf-8-sig", delimiter=";"))
    export("out", "up.csv", columns=["name", "price"])
    assert (tmp_path / "up.csv").read_text("utf-8") == '\ufeff"name";"price"\n"Åsa";"1,5"\n'


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl"])
def test_chosen_rows_and_columns_come_in_order(raygen, toy, tmp_path, suffix):
    rows = distinct(150, lie=70)
    generate(toy, write_rows(tmp_path / "in.csv", rows))
    command = ["export", "out", f"all.{suffix}", "--columns", "generated_text, Name"]
    assert raygen(*command, "--status", "ok,truncated")[0] == 0
    assert read_table(f"all.{suffix}").to_pylist() == [
        {"generated_text": f"{name} is a fine {kind}.", "name": name}
        for name, kind in rows
        if kind != "lie"
    ]


def test_in_csv_a_formula_is_text_and_a_number_is_untouched(toy, tmp_path, caplog):
    harmless = ["-5", "+3.5", "-1,5", "-10%", "-1e-5", "-", "007", "a=b"]
    rows = [(name, "desk", "") for name in FORMULAS + harmless]
    generate(toy, write_rows(tmp_path / "in.csv", rows, ("name", "kind", "=cmd")))
    export("out", "safe.csv", columns=["name", "=cmd"])
    guarded = [f"'{name}" for name in FORMULAS] + harmless
    assert read_csv(tmp_path / "safe.csv") == [{"name": name, "'=cmd": ""} for name in guarded]
    assert "6 cells" in caplog.text
    export("out", "raw.csv", verbatim=True)
    assert [row["name"] for row in read_csv(tmp_path / "raw.csv")] == FORMULAS + harmless


def test_in_excel_a_formula_is_text_and_a_number_is_a_number(toy, tmp_path):
    texts = [*FORMULAS, "007", "1234567890123456", "#N/A", "-0", "1e5"]
    numbers, escaped = ["-5", "78.00", "4006381333931"], ["a\x07b", "_x0041_"]
    names = texts + numbers + escaped
    generate(toy, write_rows(tmp_path / "in.csv", [(name, "desk") for name in names]))
    export("out", "up.xlsx", columns=["name", "score"])
    rows = list(load_workbook(tmp_path / "up.xlsx").active.rows)[1 : -len(escaped)]
    wanted = [(text, "s") for text in texts] + [(float(number), "n") for number in numbers]
    assert [(name.value, name.data_type) for name, _ in rows] == wanted
    assert {score.value for _, score in rows} == {-0.3}
    assert read_table("up.xlsx")["name"].to_pylist() == names


def test_typed_and_nested_values_reach_every_format(toy, tmp_path):
    columns = {
        "name": pa.array(["=a"]).dictionary_encode(),
        "kind": pa.array(["desk"], pa.large_string()),
        "id": [2**62 + 1],
        "price": [Decimal("-1.50")],
        "ratio": [float("nan")],
        "made": [datetime(2024, 1, 2, tzinfo=UTC)],
        "tags": [["a", "b"]],
        "size": [{"w": 1}],
        "blob": [b"\xff"],
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    generate(toy, "in.parquet")
    for suffix in ("csv", "xlsx", "jsonl"):
        export("out", f"all.{suffix}")
    for [row] in (read_csv(tmp_path / "all.csv"), read_table("all.xlsx").to_pylist()):
        flat = [row[name] for name in ("id", "price", "tags", "size")]
        assert flat == [str(2**62 + 1), "-1.50", "a, b", '{"w":1}']
        assert row["made"].startswith("2024-01-02")
    row = json.loads((tmp_path / "all.jsonl").read_text())
    assert (row["name"], row["id"], row["ratio"], row["size"]) == ("=a", 2**62 + 1, None, {"w": 1})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("out up.xls", "must end in"),
        ("out in.csv --into text", "is the input"),
        ("out out/up.csv", "outside the folder"),
        ("out up.csv --columns nmae", "did you mean 'name'"),
        ("out up.csv --status okay", "did you mean 'ok'"),
        ("in.csv up.csv", "not an output folder"),
        ("out up.xlsx", "a sheet holds 99 rows"),
    ],
)
def test_a_mistake_is_refused(raygen, toy, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setattr(writers, "MAX_ROWS", 100)
    generate(toy, write_rows(tmp_path / "in.csv", distinct(100)))
    status, _, err = raygen("export", *arguments.split())
    assert (status, message in err, list(tmp_path.glob("*up*"))) == (2, True, [])


@pytest.mark.parametrize("lost", ["_summary.json", "part-000001.parquet"])
def test_an_unfinished_folder_is_refused(toy, tmp_path, lost):
    generate(toy, write_rows(tmp_path / "in.csv", distinct(150)))
    (tmp_path / "out" / lost).unlink()
    with pytest.raises(Refused, match="unfinished"):
        export("out", "up.csv")


@pytest.mark.parametrize(("name", "message"), [("up.csv", "damaged"), ("up.xlsx", "32,767")])
def test_an_export_that_fails_leaves_the_earlier_file(toy, tmp_path, name, message):
    generate(toy, write_rows(tmp_path / "in.csv", [("x" * 40_000, "desk"), *distinct(150)]))
    (tmp_path / "out/part-000002.parquet").write_bytes(b"damaged")
    (tmp_path / name).write_text("earlier")
    with pytest.raises(Refused, match=message):
        export("out", name)
    assert [file.read_text() for file in tmp_path.glob("*up*")] == ["earlier"]


def test_an_export_to_an_object_store(toy, tmp_path, s3):
    generate(toy, write_rows(tmp_path / "in.csv", distinct(3)))
    export("out", (s3 / "up.csv").uri, columns=["name"])
    assert (s3 / "up.csv").read_bytes().count(b"item") == 3


def test_python_groups_the_rows_of_one_call():
    rows = read_table(KEPT.with_name("v3") / "records/input.jsonl").to_pylist()
    model = load(KEPT.with_name("v3") / "records/model")
    first, _, last = model.generate([rows[0] | {"Option Value": None}, *rows[1:]])
    assert "35 litres" in first["generated_text"]
    assert (last["status"], last["product_row"]) == ("continuation", 0)
