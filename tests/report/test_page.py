"""The report of a real run, in a real browser."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from raygen.pipeline import bulk
from raygen.pipeline.job import run
from raygen.pipeline.report import report
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from tests.fixtures.writer import read_rows

MARKUP = "<img src=x onerror=document.title='ran'></td><script>document.title='ran'</script>"


@pytest.fixture(scope="module")
def browser():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and its driver")
    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND"] + ["no-sandbox"] * (os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture(scope="module")
def folder(tiny_job, tiny_model, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    shutil.copytree(f"{tiny_job.output}/_steps", folder / "_steps")
    rows = catalogue(40, seed=7)
    rows[0]["name"], rows[1]["price"] = MARKUP, MARKUP
    test = write_csv(rows, folder / "test.csv")
    changes = {
        "data": tiny_job.data.updated({"test": str(test)}),
        "output": str(folder),
        "systems": [
            {"name": "base", "decode": {"word_bonus": -0.5}},  # so that it surely omits facts
            {"name": "distractor", "decode": {"alpha": 1}},
            "reconstructor",
        ],
        "tune": {"space": {"lambda": [0.5, 0.9], "beam_size": [3, 4]}},
    }
    run(tiny_job.updated(changes), cluster)
    return folder


@pytest.fixture
def page(browser, folder):
    browser.get((folder / "report.html").as_uri())
    return browser


def find(page, selector):
    return page.find_elements(By.CSS_SELECTOR, selector)


def test_scores_counts_and_plots_show_with_no_network(page, folder):
    compared = json.loads((folder / "comparison.json").read_text())
    cell = find(page, "#scores tbody tr:last-child td")[0].text
    gain = compared["reconstructor"]["baseline"]["intervals"]["bleu"]
    assert cell.startswith(f"{compared['reconstructor']['bleu']:.2f}")
    assert cell.endswith(f"[{gain['low']:+.2f}, {gain['high']:+.2f}]")
    statuses = [row["status"] for row in read_rows(folder / "generated/base")]
    wanted = [statuses.count(each) for each in ("ok", "truncated", "unfaithful", "error")]
    assert [int(each.text) for each in find(page, "#counts tbody tr:first-child td")] == wanted

    images = find(page, "img")
    assert len(images) == 9  # coverage, masking, three searches with their costs, losses
    assert all(image.get_property("naturalWidth") > 100 for image in images)
    assert page.execute_script("return performance.getEntriesByType('resource')") == []
    assert page.get_log("browser") == []


def test_users_text_stays_text(page):
    first, second = find(page, "#rows tbody tr")[:2]
    assert first.text.count(MARKUP) == 3
    assert MARKUP in second.text
    assert "ran" not in page.title
    assert not find(page, "#rows img, #rows script")


def test_rows_are_searched_and_their_faults_marked(page, folder):
    def shown():
        return [int(each.text) for each in find(page, "#rows tr:not([hidden]) td:first-child")]

    base, best = (read_rows(folder / "generated" / name) for name in ("base", "reconstructor"))
    omits = next(row for row in base if row["missing"])
    name = omits["missing"][0]
    marks = find(page, f"#rows tbody tr:nth-child({omits['row_index'] + 1}) mark.missing")
    assert marks[0].text == f"missing {name}: {omits[name]}"

    page.find_element(By.ID, "faulty").click()
    assert shown() == sorted({row["row_index"] for row in base + best if row["status"] != "ok"})
    page.find_element(By.ID, "faulty").click()
    page.find_element(By.ID, "query").send_keys("LAMP")
    assert shown() == [row["row_index"] for row in base if row["kind"] == "lamp"]


def test_the_page_does_not_grow_with_the_corpus(tiny_model, cluster, browser, tmp_path):
    [row] = catalogue(1, seed=1)
    rows = [
        row | {"name": "N" * 3000, TARGET: "", "price": ["low", "?"][n % 2]} for n in range(3000)
    ]
    source, options = write_csv(rows, tmp_path / "in.csv"), bulk.Options(max_failed=1)
    out = str(tmp_path / "out")
    bulk.generate(bulk.open_system(tiny_model), str(source), out, cluster=cluster, options=options)
    file = report(out)
    assert len(file.read_bytes()) < 600_000
    browser.get(f"file://{file.path}")
    assert 150 <= len(find(browser, "#rows tbody tr")) <= 200
    assert len(read_rows(out)) == 3000


def test_the_report_lists_the_claims_that_were_cut(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "The table supports" in page
    assert "It is painted" in page.partition('id="unsupported"')[2].partition("</ul>")[0]
