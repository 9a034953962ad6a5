"""`raygen generate` and `raygen check` with a real model, on inputs small enough to skip Ray."""

import subprocess
import sys

import pytest

from raygen.pipeline import bulk
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from tests.fixtures.writer import read_output

PRODUCTS = catalogue(12, seed=3, omit=0)


@pytest.fixture(autouse=True)
def _products(tmp_path):
    write_csv(PRODUCTS, tmp_path / "in.csv")


def test_generate_writes_a_text_for_each_row(raygen, tiny_model):
    status, out, err = raygen("generate", tiny_model, "in.csv", "out", "--max-failed", 1)
    assert (status, out[:8]) == (0, "12 rows:")
    assert "only carried: sku, description" in err
    for row, product in zip(read_output("out").to_pylist(), PRODUCTS, strict=True):
        assert product.items() <= row.items()
        assert product["name"] in row["generated_text"]
        assert all(isinstance(row[name], list) for name in ("missing", "wrong", "added"))


def test_only_the_settings_that_are_given_reach_the_system(raygen, toy, monkeypatch):
    asked = []
    monkeypatch.setattr(bulk, "open_system", lambda model, **given: asked.append(given) or toy)
    command = "generate", "model", "in.csv", "out", "--dry-run"
    raygen(*command)
    raygen(*command, "--system", "s", "--method", "base", "--lambda", 0, "--no-verify", "--seed", 0)
    changed = {"lambda": 0, "verify": False, "seed": 0}
    assert asked == [
        {"system": None, "method": None, "decode": {}, "attributes": None, "classes": ()},
        {"system": "s", "method": "base", "decode": changed, "attributes": None, "classes": ()},
    ]


def test_changed_settings_are_refused_until_overwrite(raygen, tiny_model):
    command = "generate", tiny_model, "in.csv", "out", "--max-failed", 1
    raygen(*command)
    status, _, err = raygen(*command, "--beam-size", 3, "--n-best", 2)
    assert status == 2
    assert "another beam_size (4, now 3)" in err
    assert raygen(*command, "--beam-size", 3, "--n-best", 2, "--overwrite")[0] == 0
    row = read_output("out").to_pylist()[0]
    assert row["candidates"][0]["text"] == row["generated_text"]


def test_reuse_keeps_every_column_of_the_rows_that_did_not_change(raygen, tiny_model, tmp_path):
    flags = "--max-failed", 1, "--n-best", 2
    raygen("generate", tiny_model, "in.csv", "monday", *flags)
    write_csv([*PRODUCTS[:-1], PRODUCTS[-1] | {"name": "Novel"}], tmp_path / "in.csv")
    _, out, _ = raygen("generate", tiny_model, "in.csv", "tuesday", *flags, "--reuse", "monday")
    assert "1 decoded, 0 cached, 11 reused" in out
    assert read_output("tuesday")[:11] == read_output("monday")[:11]
    assert "Novel" in read_output("tuesday")["generated_text"][11].as_py()


def test_too_many_bad_rows_exit_with_3_and_can_be_accepted(raygen, tiny_model, tmp_path):
    write_csv([*PRODUCTS, dict.fromkeys(PRODUCTS[0], "") | {"sku": "1"}], tmp_path / "in.csv")
    status, _, err = raygen("generate", tiny_model, "in.csv", "out")
    assert status == 3
    assert "1 error" in err
    assert not (tmp_path / "out/_SUCCESS").exists()
    assert raygen("generate", tiny_model, "in.csv", "out", "--max-failed", 1)[0] == 0
    assert (tmp_path / "out/_SUCCESS").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", "out"], "does not exist"),
        (["in.csv", "out", "--beam-size", 100_000], "256"),
        (["in.csv", "out", "--gpus", 2], "at most 1 GPU"),
        (["in.csv", "out", "--encoding", "runes"], "unknown encoding"),
        (["in.csv", "in.csv"], "is a file"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(
    raygen, tiny_model, tmp_path, arguments, message
):
    status, _, err = raygen("generate", tiny_model, *arguments)
    assert status == 2
    assert message in err
    assert [entry.name for entry in tmp_path.iterdir()] == ["in.csv"]


def test_a_dry_run_shows_texts_without_so_much_as_importing_ray(tiny_model, tmp_path):
    products = catalogue(300, seed=3)
    input = write_csv(products, tmp_path / "in.csv")
    arguments = "generate", tiny_model, input, tmp_path / "out", "--dry-run"
    command = [sys.executable, "-X", "importtime", "-m", "raygen", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "300 rows to write" in done.stdout
    assert done.stdout.count(products[0]["name"]) >= 2  # among the facts, and in the text
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"torch", "ray"} == {"torch"}
    assert not (tmp_path / "out").exists()


def test_check_prints_the_rows_at_fault_and_fails_only_if_asked(raygen, tiny_model, tmp_path):
    write_csv([*PRODUCTS, PRODUCTS[0] | {TARGET: "It is \x1b[31mgood."}], tmp_path / "in.csv")
    command = "check", tiny_model, "in.csv", "--text-column", TARGET
    status, out, _ = raygen(*command)
    assert status == 0
    assert "row 12: unfaithful: missing" in out
    assert r"It is \x1b[31mgood." in out
    assert out.splitlines()[-1].startswith("13 rows:")
    assert [entry.name for entry in tmp_path.iterdir()] == ["in.csv"]

    status, out, _ = raygen(*command, "--max-failed", 0)
    assert (status, "row 12" in out) == (3, True)

    assert raygen(*command, "verdicts")[0] == 0
    assert "name" in read_output("verdicts")["missing"][12].as_py()


@pytest.mark.parametrize("command", ["generate", "check"])
def test_the_help_has_an_example(raygen, command):
    assert f"  raygen {command} runs/shop/model" in raygen(command, "--help")[1]
