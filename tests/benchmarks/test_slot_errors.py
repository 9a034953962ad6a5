import re

import pytest

from benchmarks.slot_errors import report, slot_errors
from raygen.storage.tables import read_table
from raygen.tasks.records.catalogue import write_csv

PUB = "name[The Italian Job], eatType[pub], familyFriendly[no], near[River Café]"
GRADED = "name[Ada], priceRange[less than £20], customer rating[high]"


@pytest.mark.parametrize(
    ("mr", "text", "expected"),
    [
        (PUB, "The Italian Job, a pub by River Café, isn't a child-friendly place.", []),
        (PUB, "The Italian Job is a family pub near River Café.", ["wrong familyFriendly"]),
        (PUB, "The Italian Job is a pub for adults near The Ship.", ["wrong near"]),
        (PUB, "The Italian Job is a French pub for adults by River Café.", ["added food"]),
        (PUB, "The Italian Job pub, by River Café, is a pub for adults.", ["repeated eatType"]),
        (PUB, "The Italian Job is a restaurant for adults by River Café.", ["wrong eatType"]),
        (
            PUB,
            "River Café is a pub for adults near The Italian Job.",
            ["missing name", "wrong near"],
        ),
        (GRADED, "Ada has a high rating and low prices.", []),
        (GRADED, "Ada has a customer rating of 5 out of 5 and costs under £20.", []),
        (
            GRADED,
            "Ada is cheap, with a rating of one out of five stars.",
            ["wrong customer rating"],
        ),
        (
            GRADED,
            "Ada has a low rating, high prices.",
            ["wrong customer rating", "wrong priceRange"],
        ),
        (GRADED, "Ada is cheap and highly rated, near Bob's.", ["added near"]),
        (GRADED, "Ada is cheap and well reviewed, near the City Centre.", ["added area"]),
        (GRADED, "Adam is cheap, and rated highly.", ["missing name"]),
        (GRADED, "", ["missing customer rating", "missing name", "missing priceRange"]),
    ],
)
def test_kinds_of_error(mr, text, expected):
    assert sorted(f"{f.kind} {f.attribute}" for f in slot_errors(mr, text)) == expected


def test_report(tmp_path, capsys):
    rows = [
        ("Ada is cheap and highly rated.", "ok"),
        ("Ada is a cheap pub.", "ok"),
        ("Ada is expensive and highly rated.", "unfaithful"),
        ("", "error"),
    ]
    table = [{"mr": GRADED, "generated_text": text, "status": status} for text, status in rows]
    report(str(write_csv(table, tmp_path / "out.csv")), list_rows=True)
    out = capsys.readouterr().out
    assert "slot error rate: 50.00%" in out
    assert "facts stated: 58.33%" in out
    assert "ok rows free of errors: 1 of 2" in out
    assert [text in out for text, _ in rows[:3]] == [False, True, True]


def test_agreement_with_the_published_rates(public_data, capsys):
    folder = public_data / "e2e-systems"
    rows = read_table(folder / "slot_error_rates.tsv").to_pylist()
    published = {row["label"]: float(row["slot_error_percent"]) for row in rows}
    best = {label: rate for label, rate in published.items() if rate < 5}
    assert len(best) == 4
    for label, rate in best.items():
        report(str(folder / f"{label}.tsv"), list_rows=False)
        found = re.search(r"slot error rate: (.*)%", capsys.readouterr().out)
        assert float(found[1]) == pytest.approx(rate, abs=0.5), label
