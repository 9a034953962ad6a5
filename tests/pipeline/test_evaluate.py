import pytest

from raygen.pipeline import bulk
from raygen.pipeline.evaluate import evaluate
from tests.fixtures.writer import write_rows


def test_what_generate_writes_for_the_references_is_scored(cluster, toy, tmp_path, request):
    rows = [
        ("Alfi", "desk", "new", "Alfi is a fine desk."),
        ("Bormo", "", "old", "Bormo."),
        ("Alfi", "desk", "new", "Alfi is a desk that is made of oak."),
    ]
    references = write_rows(tmp_path / "references.csv", rows, ("name", "kind", "status", "text"))
    output, lines = str(tmp_path / "output"), tmp_path / "output.txt"
    bulk.generate(toy, references, output, cluster=cluster, options=bulk.Options(max_failed=None))
    lines.write_text("Alfi is a fine desk.\n\n")
    request.getfixturevalue("without_java")  # only now: it empties the PATH that Ray starts with

    folder, plain = evaluate(
        [output, str(lines)],
        references,
        text_column="text",
        input_columns=["name", "kind", "status"],
    )
    assert folder.scores == plain.scores
    assert folder.scores["bleu"] == pytest.approx(71.65, abs=0.01)  # exp(1 - 8 / 6)
    assert folder.coverage == {"name": 0.5, "kind": 1, "status": 0}
    assert (folder.counts["inputs"], folder.counts["error"]) == (2, 1)
