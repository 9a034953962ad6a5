import pytest

from raygen.config import load_job
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from raygen.tasks.records.table.splits import Split
from tests.fixtures.exports import WITH_VARIANTS, products, write_export
from tests.fixtures.news import news, write_jsonl
from tests.fixtures.reports import reports
from tests.fixtures.shops import long_titles


def test_a_table_of_records_with_its_splits(raygen, tmp_path):
    for name in ("shop_train", "shop_valid", "shop_test"):
        write_csv(catalogue(30, seed=0), tmp_path / "data" / f"{name}.csv")
    assert raygen("init", "data/shop_train.csv", "--output", "jobs/shop.yaml")[0] == 0
    job = load_job(tmp_path / "jobs/shop.yaml")
    assert (job.task, job.data.target) == ("records", TARGET)
    for path, name in ((job.data.train, "train"), (job.data.dev, "valid"), (job.data.test, "test")):
        assert (tmp_path / f"data/shop_{name}.csv").samefile(path)


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        (news(30, seed=0), ("entities", "entities", "text")),
        (
            [row | {"article": row["article"] * 4} for row in reports(30, seed=0)],
            ("summary", "article", "highlights"),
        ),
    ],
)
def test_the_task_is_detected_from_the_table(raygen, tmp_path, rows, wanted):
    assert raygen("init", write_jsonl(rows, tmp_path / "t.jsonl"))[0] == 0
    job = load_job(tmp_path / "job.yaml")
    assert (job.task, job.data.input, job.data.target) == wanted
    assert job.data.dev is job.data.test is None


def test_a_column_s_name_stays_text_and_every_comment_is_valid(raygen, tmp_path):
    odd = 'yes: "{x}" # é\u2028output: elsewhere'
    rows = [{"no": row["name"], odd: row[TARGET]} for row in catalogue(30, seed=0)]
    assert raygen("init", write_jsonl(rows, tmp_path / "t.jsonl"))[0] == 0
    file = tmp_path / "job.yaml"
    assert load_job(file).data.target == odd
    text = file.read_text(encoding="utf-8")
    for key in ("attributes", "dev", "systems", "speaker: {epochs", "resources", "generate"):
        assert f"# {key}" in text
        text = text.replace(f"# {key}", key)
    file.write_text(text, encoding="utf-8")
    assert load_job(file).data.attributes == ["no"]


def test_a_job_file_is_never_replaced(raygen, tmp_path):
    (tmp_path / "job.yaml").write_text("mine")
    status, _, err = raygen("init", write_csv(catalogue(30, seed=0), tmp_path / "t.csv"))
    assert (status, (tmp_path / "job.yaml").read_text()) == (2, "mine")
    assert "--output" in err


def test_a_size_is_not_mistaken_for_a_list_of_entities(raygen, tmp_path):
    rows = [row | {"size": "W: 40 cm, H: 75 cm"} for row in catalogue(30, seed=0)]
    assert raygen("init", write_csv(rows, tmp_path / "t.csv"), "--target", TARGET)[0] == 0
    assert load_job(tmp_path / "job.yaml").task == "records"


def test_a_shops_descriptions_are_found_beside_its_long_titles(raygen, tmp_path):
    rows = [row | {"Body": row["Body"] * 10} for row in long_titles(30)]
    rows = [row | {"Product Name": f"{row['Product Name']} for All Seasons"} for row in rows]
    assert raygen("init", write_csv(rows, tmp_path / "t.csv"))[0] == 0
    job = load_job(tmp_path / "job.yaml")
    assert (job.task, job.data.target) == ("records", "Body")


@pytest.mark.parametrize("export", WITH_VARIANTS)
def test_an_export_with_variants_trains_on_its_products_that_have_a_text(raygen, tmp_path, export):
    made = products(30)
    made[2]["text"] = ""
    status, out, _ = raygen("init", write_export(tmp_path / "t.csv", export(made)))
    assert (status, "are 30 products" in out) == (0, True)
    data = load_job(tmp_path / "job.yaml").data
    split = Split.read(data.train, data)
    assert "Handle" not in split.names
    learned = {text: set(values["Colour"].split(", ")) for values, text in split.examples}
    assert learned == {each["text"]: set(each["colours"]) for each in made if each["text"]}
