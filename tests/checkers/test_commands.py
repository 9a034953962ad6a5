"""`raygen check` on the files in `tests/cases/claims`, whose labels are model-labelled."""

import csv
import json
from pathlib import Path

import pytest

from raygen.config import Job
from raygen.pipeline import bulk
from raygen.tasks.records.catalogue import write_csv
from tests.fixtures.model import train_in_process
from tests.fixtures.writer import read_rows

CASES = Path(__file__).parents[1] / "cases" / "claims"
SMALL = {
    "speaker": {"width": 32, "epochs": 1},
    "listener": {"width": 24, "epochs": 8, "learning_rate": 0.01},
}


@pytest.fixture
def check(raygen):
    def run(model, file, *options):
        status, _, err = raygen("check", model, file, "out", "--text-column", "text", *options)
        assert status == 0, err
        return read_rows("out")

    return run


def mistakes(rows):
    """The wrong texts that pass, and the right ones that do not."""
    assert all(row["status"] != "error" for row in rows)
    differ = [row for row in rows if (row["status"] == "ok") != (row["label"] == "right")]
    return tuple([r["text"] for r in differ if r["label"] == each] for each in ("wrong", "right"))


def write_jsonl(rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "rows.jsonl"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("garments", "kind,colour,pattern,neck"),
        ("laptops", "name,brand,screen_size,ram,storage,weight_kg,price,touchscreen"),
    ],
)
def test_nli_catches_every_wrong_text_and_passes_nearly_every_right_one(check, name, attributes):
    passed, rejected = mistakes(check("nli", CASES / f"{name}.csv", "--attributes", attributes))
    assert passed == []
    assert len(rejected) <= 1, rejected


def check_on_ray(cluster, model, file, output):
    spec, options = bulk.open_system(model, check_column="text"), bulk.Options(max_failed=None)
    bulk.generate(spec, str(file), str(output), cluster=cluster, options=options)
    return read_rows(output)


def test_nli_reads_lists_of_names_and_values_on_ray(cluster, tmp_path):
    passed, rejected = mistakes(check_on_ray(cluster, "nli", CASES / "restaurants.csv", tmp_path))
    assert passed == []
    assert len(rejected) <= 1, rejected


@pytest.mark.slow
def test_a_model_of_a_real_shop_passes_new_wording_and_rejects_inventions(
    check, public_data, tmp_path
):
    data = {"train": str(public_data / "shops/garments-train.csv"), "target": "Description"}
    model = train_in_process(Job.parse({"data": data, "output": str(tmp_path / "run")} | SMALL))
    passed, rejected = mistakes(check(model, CASES / "garments.csv"))
    assert passed == []
    assert len(rejected) <= 1, rejected


def test_a_model_of_e2e_passes_new_wording_and_rejects_faults(cluster, public_data, tmp_path):
    with (public_data / "e2e/trainset.csv").open(encoding="utf-8", newline="") as file:
        train = write_csv(list(csv.DictReader(file))[::40], tmp_path / "train.csv")
    data = {"train": str(train), "target": "ref"}
    model = train_in_process(Job.parse({"data": data, "output": str(tmp_path / "run")} | SMALL))
    rows = check_on_ray(cluster, model, CASES / "restaurants.csv", tmp_path / "out")
    passed, rejected = mistakes(rows)
    assert passed == []
    assert len(rejected) <= 2, rejected


def test_a_model_of_format_1_finds_an_invention(check):
    kept = CASES.parents[1] / "kept/v1/records"
    row = {"name": "Zed", "kind": "desk"}
    texts = ["Meet Zed, a lovely desk.", "Zed is a desk, handmade in Peru."]
    rows = check(kept / "model", write_jsonl([row | {"text": text} for text in texts]))
    assert [[span["text"] for span in row["unsupported"]] for row in rows] == [
        [],
        ["handmade in Peru"],
    ]
    assert [row["status"] for row in rows] == ["ok", "unfaithful"]


def test_a_model_knows_its_own_wording_and_units(check, tmp_path):
    data = {"train": str(CASES / "lets-train.csv"), "target": "description"}
    model = train_in_process(Job.parse({"data": data, "output": str(tmp_path / "run")} | SMALL))
    assert mistakes(check(model, CASES / "lets-drafts.csv")) == ([], [])


def test_a_struct_is_a_record_and_each_text_gets_the_model_for_its_language(check):
    record = {"name": "Luna", "color": "azul", "material": "lino"}
    texts = ["El Luna es de lino azul.", "El Luna es de lino azul, fabricado en Italia."]
    rows = [{"record": record, "text": text, "source": "x"} for text in texts]
    rows.append({"record": {"name": "Sol", "color": "red"}, "text": "Sol is red.", "source": "y"})
    found = [row["unsupported"] for row in check("nli", write_jsonl(rows))]
    assert found == [[], [{"start": 25, "end": 44, "text": "fabricado en Italia"}], []]


def test_codes_and_titles_need_not_be_stated_but_each_item_of_a_list_must(check):
    row = {"sku": "A-17", "page": "https://a.b/c", "title": "Women Black Solid Top"}
    row |= {"features": "pockets; hood"}
    texts = ["A black top with a hood and pockets.", "A black top with a hood.", " ", "a " * 2001]
    rows = check("nli", write_jsonl([row | {"text": text} for text in texts]))
    assert [row["status"] for row in rows] == ["ok", "unfaithful", "error", "error"]
    assert "features" in rows[1]["missing"] + rows[1]["wrong"]
    assert "longer than 2,000 words" in rows[3]["detail"]


def test_a_number_is_the_same_however_a_spreadsheet_wrote_it(check):
    prices = ["1200.0", "1.2E+03", "1 200", "\uff11\uff12\uff10\uff10", "120"]
    rows = write_jsonl([{"price": price, "text": "The price is 1,200."} for price in prices])
    assert [row["status"] for row in check("nli", rows)] == ["ok"] * 4 + ["unfaithful"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["nli", "--attributes", "color"], "did you mean 'colour'"),
        (["nli", "--attributes", "kind,"], "an empty name"),
        (["nli", "--system", "base"], "has no systems"),
        ([CASES.parents[1] / "kept/v1/records/model", "--attributes", "kind"], "has its own"),
    ],
)
def test_a_mistake_in_the_command_is_refused(raygen, options, message):
    model, *rest = options
    status, _, err = raygen("check", model, CASES / "garments.csv", "--text-column", "text", *rest)
    assert (status, message in err) == (2, True), err
