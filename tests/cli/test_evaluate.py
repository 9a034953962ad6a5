import csv
import json
import logging
import sys
from unicodedata import normalize

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sacrebleu

from raygen.cli import main
from raygen.storage.location import Location
from raygen.storage.output_folder import Origin, OutputFolder, OutputManifest

pytestmark = pytest.mark.usefixtures("without_java")

DESK, LAMP = "name[Alfi], wood[oak]", "name[Bormo], wood[ash]"
REFERENCES = [
    (DESK, "Alfi is a desk that is made of oak."),
    (LAMP, "Bormo is a tall lamp with an ash stem."),
    (DESK, "The Alfi desk has a top of solid oak."),
]
TEXTS = {DESK: "Alfi is a desk of solid oak.", LAMP: "Bormo is a tall lamp."}


def bleu(desk, lamp):
    streams = [[REFERENCES[0][1], REFERENCES[1][1]], [REFERENCES[2][1], None]]
    return pytest.approx(sacrebleu.corpus_bleu([desk, lamp], streams, lowercase=True).score)


BLEU = bleu(*TEXTS.values())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("references.csv", [("mr", "ref"), *REFERENCES])
    write("out.csv", [("MR", "output"), *TEXTS.items()])


@pytest.fixture
def run(monkeypatch, capsys):
    """The exit status, standard output and standard error of the command."""
    monkeypatch.setattr(logging.getLogger("raygen"), "propagate", True)

    def run(generated, *options):
        monkeypatch.setattr(logging.getLogger("raygen"), "handlers", [])
        arguments = ["evaluate", generated, "--references", "references.csv", "--protocol", "e2e"]
        monkeypatch.setattr(sys, "argv", ["raygen", *arguments, *options])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def scores(run):
    def scores(*arguments):
        status, out, err = run(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return scores


@pytest.fixture
def refusal(run):
    def refusal(*arguments):
        status, out, err = run(*arguments)
        assert (status, out) == (2, "")
        return err

    return refusal


def write(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        csv.writer(file).writerows(rows)
    return name


def write_folder(rows, *, finished=True):
    folder = OutputFolder(Location.of("output"))
    origin = Origin(input="", limit=None, writer={})
    folder.begin(OutputManifest(origin=origin, columns={}, shards=[1] * len(rows)))
    for index, row in enumerate(rows):
        row = {"row_index": index, "status": "ok", **row}
        folder.write_part(index, pa.Table.from_pylist([row]), {})
    if finished:
        folder.finish({}, success=False)
    return "output"


ROWS = [{"mr": mr, "ref": ref, "generated_text": TEXTS[mr]} for mr, ref in REFERENCES]


def test_json_has_scores_coverage_counts_and_signatures(scores):
    result = scores("out.csv")
    assert result["bleu"] == BLEU
    assert result["coverage"] == {"name": 1, "wood": 0.5}
    assert (result["counts"]["inputs"], result["counts"]["references"]) == (2, 3)
    assert list(result["signatures"]) == ["bleu", "nist"]
    assert list(result["unavailable"]) == ["meteor", "rouge_l", "cider"]
    assert "meteor" not in result


def test_plain_output_says_what_was_left_out(run):
    status, out, err = run("out.csv", "--baseline", "out.csv")
    assert status == 0
    assert "BLEU|case:lc|tok:13a" in out
    assert "+0.00  [+0.00, +0.00]" in out
    assert "50.0%  wood" in out
    assert "left out: meteor needs" in err


def test_a_table_is_matched_by_input_whatever_its_order_and_spacing(scores):
    rows = [("output", "mr"), (TEXTS[LAMP], "wood[ash],name[Bormo]"), (TEXTS[DESK], f" {DESK}")]
    assert scores(write("other.csv", rows))["bleu"] == BLEU


def test_one_output_per_reference_scores_the_same_as_one_per_distinct_input(scores):
    assert scores(write_folder(ROWS)) == scores("out.csv")


def test_accents_match_however_they_are_encoded(scores):
    text = "Zoé is a tall oak lamp."
    write("references.csv", [("mr", "ref"), [normalize("NFD", t) for t in ("name[Zoé]", text)]])
    result = scores(write("out.csv", [("mr", "output"), ("name[Zoé]", text)]))
    assert (result["bleu"], result["coverage"]) == (pytest.approx(100), {"name": 1})


@pytest.mark.parametrize("name", ["out.txt", "out.hyp"])
@pytest.mark.parametrize("inputs", [[DESK, LAMP], [DESK, LAMP, DESK]])
def test_a_text_file_has_a_line_for_each_input_or_for_each_row(scores, tmp_path, name, inputs):
    lines = "".join(f"{TEXTS[mr]}\r\n" for mr in inputs)
    (tmp_path / name).write_bytes(f"\ufeff{lines}\r\n".encode())
    assert scores(name)["bleu"] == BLEU


def test_a_blank_line_is_an_empty_output(scores, tmp_path):
    (tmp_path / "out.txt").write_text(f"\n{TEXTS[LAMP]}\n")
    result = scores("out.txt")
    assert (result["bleu"], result["counts"]["empty"]) == (bleu("", TEXTS[LAMP]), 1)


def test_error_rows_score_as_empty_and_are_counted(scores):
    result = scores(write_folder([ROWS[0], ROWS[1] | {"status": "error", "generated_text": None}]))
    assert (result["bleu"], result["counts"]["error"]) == (bleu(TEXTS[DESK], ""), 1)


def test_inputs_in_several_columns_are_grouped_without_the_id_column(scores):
    facts = {DESK: ("Alfi", "oak", 4), LAMP: ("Bormo", "ash", None)}
    rows = [(f"r{at}", *facts[mr], ref) for at, (mr, ref) in enumerate(REFERENCES)]
    write("references.csv", [("id", "name", "wood", "score", "description"), *rows])
    names = ("Name", "Wood", "input_score")
    outputs = [dict(zip(names, facts[mr], strict=True), generated_text=TEXTS[mr]) for mr in TEXTS]
    pq.write_table(pa.Table.from_pylist([row | {"score": -1} for row in outputs]), "out.parquet")
    result = scores("out.parquet")
    assert (result["bleu"], result["coverage"]) == (BLEU, {"name": 1, "wood": 0.5, "score": 0})


def test_an_ambiguous_column_is_refused_until_an_option_names_it(scores, refusal):
    note = "this is a note that is as long as a text"
    write("references.csv", [("a", "b", "ref", "note"), *((m, m, r, note) for m, r in REFERENCES)])
    write("out.csv", [("a", "text", "note"), *((mr, text, note) for mr, text in TEXTS.items())])
    options = []
    for option, column in [("text", "ref"), ("input", "a"), ("generated", "text")]:
        assert f"Give --{option}-column" in refusal("out.csv", *options)
        options += [f"--{option}-column", column]
    assert scores("out.csv", *options)["bleu"] == BLEU
    assert "did you mean 'ref'" in refusal("out.csv", "--text-column", "refs")


def test_a_baseline_adds_paired_intervals(scores):
    worse = {DESK: "Alfi is a chair.", LAMP: "Bormo is tall."}
    result = scores("out.csv", "--baseline", write("worse.csv", [("mr", "text"), *worse.items()]))
    baseline, gain = result["baseline"]["scores"]["bleu"], result["baseline"]["intervals"]["bleu"]
    assert baseline == bleu(*worse.values())
    assert gain["difference"] == pytest.approx(result["bleu"] - baseline)
    assert 0 < gain["low"] < gain["high"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(DESK, "a")], f"no output for 1 input(s): '{LAMP}'"),
        ([*TEXTS.items(), ("name[Isel]", "a")], "no reference for 1 input(s): 'name[Isel]'"),
        ([*TEXTS.items(), (DESK, "a")], f"different outputs for 1 input(s): '{DESK}'"),
        ([], "bad.csv has no rows"),
    ],
)
def test_outputs_that_do_not_line_up_are_refused_by_name(refusal, rows, message):
    write("bad.csv", [("mr", "output"), *rows])
    assert message in refusal("bad.csv")
    assert message in refusal("out.csv", "--baseline", "bad.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has 0 line(s), but"),
        (b"a\nb\nc\nd\n", "has 2 distinct input(s) on 3 row(s)"),
        (b"header\na\nb\n", "different outputs for"),
        (b"caf\xe9\nb\n", "--encoding"),
    ],
)
def test_a_text_file_that_does_not_fit_is_refused(refusal, tmp_path, content, message):
    (tmp_path / "out.txt").write_bytes(content)
    assert message in refusal("out.txt")


def test_an_unfinished_folder_is_refused_even_if_it_has_every_input(refusal):
    assert "is unfinished" in refusal(write_folder(ROWS, finished=False))


def test_a_missing_file_column_or_reference_is_refused(refusal):
    assert "does not exist" in refusal("nowhere")
    assert "lacks 'mr'" in refusal(write("texts.csv", [("output",), ("a",), ("b",)]))
    write("references.csv", [("mr", "ref"), REFERENCES[0], (LAMP, " ")])
    assert f"has no text for 1 input(s): '{LAMP}'" in refusal("out.csv")
    write("references.csv", [("ref",), ("a",)])
    assert "needs the inputs beside the texts" in refusal("out.csv")
