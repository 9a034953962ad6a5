"""Entity texts with a label for each token."""

import pytest

from raygen.errors import Refused
from raygen.pipeline.export import export
from raygen.tasks.entities.labels import labelled_tokens
from tests.fixtures.cases import KEPT
from tests.fixtures.writer import read_rows


def test_labels_follow_the_spans_even_inside_a_word():
    text = "Ana  Eck Bo met anti-Harn's\nmayor."
    places = [(0, 8, "PERSON"), (9, 11, "PERSON"), (21, 25, "BIG\tCITY")]
    spans = [dict(zip(("start", "end", "type"), each, strict=True)) for each in places]
    assert [" ".join(each) for each in labelled_tokens(text, spans)] == [
        *("Ana B-PERSON", "Eck I-PERSON", "Bo B-PERSON", "met O", "anti O", "- O"),
        *("Harn B-BIG_CITY", "'s O", "mayor O", ". O"),
    ]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_output_is_exported_as_conll(raygen, tmp_path, version):
    folder = KEPT.parent / version / "entities/output"
    assert raygen("export", folder, "texts.conll")[0] == 0
    rows = [row for row in read_rows(folder) if row["status"] == "ok"]
    *blocks, end = (tmp_path / "texts.conll").read_text().split("\n\n")
    assert (len(blocks), end) == (len(rows), "") != (0, "")
    for row, block in zip(rows, blocks, strict=True):
        tokens, labels = zip(*(line.split("\t") for line in block.split("\n")), strict=True)
        assert "".join(tokens) == "".join(row["generated_text"].split())
        begun = [label[2:] for label in labels if label.startswith("B-")]
        assert begun == [span["type"] for span in row["entity_spans"]]


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("records", {}, "has no entities"),
        ("entities", {"into": "text"}, "leave out --into"),
        ("entities", {"columns": ["status"]}, "leave out --into and --columns"),
    ],
)
def test_conll_is_refused_where_it_has_no_meaning(tmp_path, task, options, message):
    with pytest.raises(Refused, match=message):
        export(str(KEPT.parent / "v2" / task / "output"), str(tmp_path / "x.conll"), **options)
    assert not list(tmp_path.iterdir())
