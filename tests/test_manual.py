"""What the manual tells a user to do, done as they would."""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from raygen.cli.app import app
from raygen.config import Job
from raygen.storage.tables import read_table
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from tests.fixtures.exports import read_csv
from tests.fixtures.manual import ROOT, blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

API_CHECKS = """
assert result.evaluations["default"].scores["bleu"] > 20
assert rows[0]["status"] == "ok" and rows[0]["generated_text"].startswith("Quill is")
assert len(good) > 30 and all(row["name"] in row["generated_text"] for row in good)
assert "row_index" not in good[0]
assert "Quill" in short[0]["generated_text"]
assert "Quill" in texts[0]["generated_text"] and "lamp" in texts[0]["generated_text"]
"""


@pytest.fixture
def tables(tmp_path):
    write_csv(catalogue(600, seed=0), tmp_path / "train.csv")
    new = [{k: v for k, v in row.items() if k != TARGET} for row in catalogue(40, seed=1)]
    write_csv(new, tmp_path / "new.csv")
    return tmp_path


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    shutil.copy(ROOT / "examples/shop-export.csv", tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "".join(blocks("tutorial.md", "sh"))
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    assert "\n".join(done.stdout.splitlines()[:3]) in page
    assert "texts: 124 rows (48 ok, 76 continuation)" in done.stdout
    assert "[[Free repairs for two years" in done.stdout
    assert read_table(tmp_path / "review.xlsx").num_rows == 48
    assert "Coverage by attribute" in (tmp_path / "runs/job/report.html").read_text("utf-8")

    body, files = "Body (HTML)", ("shop-export.csv", "upload.csv", "upload-gaps.csv")
    for old, new, filled in zip(*(read_csv(tmp_path / name) for name in files), strict=True):
        assert old | {body: ""} == new | {body: ""} == filled | {body: ""}
        assert filled[body] == (old[body] or new[body])
        if old["Title"]:
            assert new[body] != old[body]
            for name in ("Title", "Vendor", "Option1 Value"):
                assert html.escape(old[name]) in new[body]
        else:
            assert new[body] == ""


@pytest.mark.slow
def test_the_python_page(tables):
    [module] = [each for each in blocks("python.md", "python") if each.startswith("# mine.py")]
    (tables / "mine.py").write_text(module)
    calls = "".join(each for each in blocks("python.md", "python") if each != module)
    # Ray Data would otherwise start a Ray of its own, which listens beyond this machine.
    script = (
        "from raygen.cluster.connection.session import Cluster\n"
        f"with Cluster() as cluster: cluster.start(); exec({calls + API_CHECKS!r})"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tables,
        env=os.environ | {"PYTHONPATH": str(tables)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        linked = (page.parent / target if target else page).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", linked, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors, f"{target}#{anchor}"


def test_the_reference_has_every_command_and_key():
    commands = (ROOT / "docs/commands.md").read_text("utf-8")
    for name in [each.callback.__name__ for each in app.registered_commands]:
        assert f"`{name}" in commands
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    schema = Job.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        for key in section.get("properties", ()):
            assert re.search(rf"[`.{{ ]{key}[`:,]", manual), key
