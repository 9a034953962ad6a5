import json
from dataclasses import replace

from raygen.checkers.verdict import UNSUPPORTED, Span
from raygen.pipeline import bulk
from raygen.report.causes import group_by_cause
from tests.fixtures.cases import KEPT
from tests.fixtures.writer import Toy, write_rows


class Boaster(Toy):
    extra_fields = (*Toy.extra_fields, UNSUPPORTED)

    def render(self, request, draft):
        outcome = super().render(request, draft)
        if outcome.status != "ok":
            return outcome
        text = replace(outcome, generated_text="A <b>fine</b> old desk.")
        return text.with_unsupported([Span(2, 13, "<b>fine</b>"), Span(5, 17, "fine</b> old")])


def test_a_real_models_errors_are_grouped_with_their_fixes(raygen, tmp_path):
    row = json.loads((KEPT / "records/input.jsonl").read_text().splitlines()[0])
    changes = [{"price": "huge"}, {"price": "tiny"}, {"name": ""}, {"name": "#REF!"}]
    changes += [{"name": "x" * 10_001}, dict.fromkeys(row, "")]
    lines = [json.dumps(row | change) for change in changes] + ["{", "[1]", "no"]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    raygen("generate", KEPT / "records/model", "in.jsonl", "out")
    _, *shown = raygen("show", "out", "--rows", 0)[1].splitlines()
    assert [line.strip() for line in shown[::2]] == [
        "the record is malformed (3 rows, from row 6)",
        "price has a value that training never had (2 rows, from row 0)",
        "name is empty (only row 2)",
        "name holds a spreadsheet's error (only row 3)",
        "name is too long (only row 4)",
        "the row is empty (only row 5)",
    ]
    assert len({line for line in shown[1::2] if line.startswith("    fix: ")}) == 6


def test_unsupported_claims_are_marked_in_the_text(raygen, toy, tmp_path):
    source = write_rows(tmp_path / "in.csv", [("a", "desk"), ("b", "lie"), ("c", "bed")])
    options = bulk.Options(max_failed=1)
    bulk.generate(Boaster(toy.folder), source, "out", cluster=bulk.Cluster(), options=options)
    shown = raygen("show", "out")[1]
    assert "A [[<b>fine</b> old]] desk." in shown
    assert "the row does not support (2 rows, from row 0)" in shown
    raygen("report", "out")
    page = (tmp_path / "out/_report.html").read_text("utf-8")
    assert ">&lt;b&gt;fine&lt;/b&gt; old</mark> desk." in page
    assert "<td>1</td><td>the text leaves out name</td><td>1</td><td>add training" in page


def test_the_number_of_causes_is_bounded():
    details = (f"{'x' * n} is empty" for n in range(1, 1001))
    rows = [{"row_index": 0, "status": "error", "detail": detail} for detail in details]
    causes = group_by_cause(rows)
    assert (len(causes), causes[0].description, causes[0].rows) == (51, "other causes", 950)
