"""Models of shops' tables state what the table holds, and nothing else that the texts say."""

import csv
import json
import logging
from collections import Counter
from pathlib import Path

import pytest

from raygen.checkers.entailment import Entailment
from raygen.errors import BadRow, Refused
from raygen.tasks.records.catalogue import TARGET, catalogue
from raygen.tasks.records.training.prepare import prepare
from tests.fixtures.manual import ROOT
from tests.fixtures.model import train_in_process
from tests.fixtures.shops import (
    COLOURS,
    SMALL,
    feature_lists,
    in_spanish,
    long_titles,
    shop_job,
    shop_model,
)
from tests.tasks.test_writer import faults, texts, write

CASES = ROOT / "tests/cases/claims"
TENT = {"Title": "Skerry 2", "Vendor": "Newcomer", "Type": "Tents"}

pytestmark = pytest.mark.slow  # the entailment model reads every training table


def rows_of(file):
    with file.open(encoding="utf-8") as content:
        return list(csv.DictReader(content))


def prepared(folder, rows, target="Body", **data):
    return prepare(shop_job(folder, rows, target, **data).data, seed=1)


def learned_texts(corpus):
    codec = corpus.codec
    names = {int(word[1:-1]): f"<{name}>" for word, name in codec.table.placeholder_owners.items()}
    return {
        codec.text([codec.vocabulary[t] for t in tokens], names) for _, tokens in corpus.training
    }


def edit_codec(model, change):
    file = Path(model) / "systems.json"
    manifest = json.loads(file.read_text())
    change(manifest["codec"])
    file.write_text(json.dumps(manifest))


@pytest.fixture(scope="module")
def outdoors(tmp_path_factory):
    return shop_model(tmp_path_factory.mktemp("outdoors"), feature_lists(220))


def test_name_maker_and_kind_are_stated_though_the_training_texts_omit_them(outdoors):
    rows = [TENT, TENT | {"Title": "Crag Gloves"}, TENT | {"Vendor": ""}, TENT | {"Type": ""}]
    outcomes = write(outdoors, rows)
    assert texts(outcomes) == [
        "The Skerry 2 from Newcomer is part of our Tents range.",
        "The Crag Gloves from Newcomer are part of our Tents range.",
        "The Skerry 2 is part of our Tents range.",
        "The Skerry 2 is from Newcomer.",
    ]
    assert {(o.status, len(o.extra["unsupported"])) for o in outcomes} == {("ok", 0)}
    assert all(o.speaker_logprob < 0 for o in outcomes)


def test_plain_sentences_vary_and_avoid_a_ban(outdoors):
    rows = [TENT | {"Title": f"Skerry {number}"} for number in range(400)]
    outcomes = write(outdoors, rows, decode={"variety": 8})
    assert {each.status for each in outcomes} == {"ok"}
    assert max(Counter(each.wording for each in outcomes).values()) <= len(rows) / 4
    [outcome] = write(outdoors, [TENT | {"Title": "Crag Gloves"}], decode={"ban": "part of"})
    assert outcome.generated_text == "The Crag Gloves by Newcomer belong to our Tents range."
    assert outcome.status == "ok"


def test_a_value_that_is_part_of_the_name_is_not_repeated(outdoors):
    [outcome] = write(outdoors, [TENT | {"Title": "Newcomer Skerry"}])
    assert outcome.generated_text == "The Newcomer Skerry is part of our Tents range."


def test_writing_calls_no_entailment_model(outdoors, monkeypatch):
    monkeypatch.setattr(Entailment, "judge", lambda *_: pytest.fail("it was called"))
    assert {outcome.status for outcome in write(outdoors, feature_lists(30))} == {"ok"}


def test_the_check_accepts_the_models_texts_and_rejects_the_shops(outdoors):
    rows = feature_lists(4)
    own = [
        row | {"Body": text} for row, text in zip(rows, texts(write(outdoors, rows)), strict=True)
    ]
    outcomes = write(outdoors, own + rows, check_column="Body")
    assert [outcome.status for outcome in outcomes] == ["ok"] * 4 + ["unfaithful"] * 4


def test_the_run_says_what_each_column_is_and_what_was_cut(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "raygen"):
        support = prepared(tmp_path, feature_lists(220)).support
    assert "Vendor: stated plainly (it is the maker)" in caplog.text
    assert "Tags: supports claims, but is not stated" in caplog.text
    assert "Handle: ignored" in caplog.text
    assert "The table supports 0% of the words" in caplog.text
    [origin] = [claim for claim in support.claims if "Made in Vietnam" in claim.examples]
    assert ("origin" in origin.topic, origin.share) == (True, pytest.approx(0.6, abs=0.1))


def test_a_descriptive_title_is_split_into_maker_audience_and_thing(tmp_path):
    model = shop_model(tmp_path, long_titles(150))
    names = ["Product Name", "Brand", "Gender", "Colour"]
    rows = [
        ["Dale & Co Women Blue Striped Nordkapp Coat", "Dale & Co", "Women", "Blue"],
        ["Brenn Unisex Red Quilted Gloves", "Brenn", "Unisex", "Red"],
    ]
    assert texts(write(model, [dict(zip(names, row, strict=True)) for row in rows])) == [
        "This Blue Striped Nordkapp Coat from Dale & Co is designed for women.",
        "These unisex red quilted gloves are from Brenn.",
    ]


def test_a_spanish_table_gets_spanish_sentences(tmp_path):
    model = shop_model(tmp_path, in_spanish(60))
    rows = [("Falda", "Nube", "ROJO"), ("Botines", "Río", "MARRON"), ("Abrigo", "Sol", "")]
    outcomes = write(model, [dict(zip(["tipo", "nombre", "color"], r, strict=True)) for r in rows])
    assert texts(outcomes) == [
        "La falda Nube es de color rojo.",
        "Los botines Río son de color marrón.",
        "Este es el abrigo Sol.",
    ]


def test_a_language_without_templates_gets_labelled_values(tmp_path):
    rows = [
        {"Bezeichnung": row["nombre"], "Marke": row["tipo"], "Farbe": row["color"]}
        | {"Body": f"Aus reiner Wolle gefertigt und {number} Gramm schwer."}
        for number, row in enumerate(in_spanish(40))
    ]
    assert "<Bezeichnung> – <Marke>. Farbe: <Farbe>." in learned_texts(prepared(tmp_path, rows))


def test_the_job_can_name_the_roles(tmp_path):
    rows = [
        {"a": r["Vendor"], "b": r["Title"], "Type": r["Type"], "Body": r["Body"]}
        for r in feature_lists(60)
    ]
    corpus = prepared(tmp_path, rows, roles={"maker": "A", "name": "b", "kind": None})
    assert "The <b> is from <a>." in learned_texts(corpus)
    assert "Type" not in corpus.codec.table.attributes
    with pytest.raises(Refused, match=r"data\.roles.*no attribute 'c'"):
        prepared(tmp_path, rows, roles={"maker": "c"})


def plainly(corpus, row):
    codec = corpus.codec
    facts, fillers = codec.encode(codec.to_state(row))
    return codec.text(
        [w for part in codec.plain.sentences(codec.table, facts) for w in part], fillers
    )


def test_the_kind_is_stated_plainly_if_the_texts_only_name_the_product(tmp_path):
    remarks = {
        "Tents": "It is made in Italy.",
        "Rucksacks": "It has a warranty.",
        "Jackets": "It is wool.",
    }
    rows = [
        row | {"Body": f"The {row['Title']} is from {row['Vendor']}. {remarks[row['Type']]}"}
        for row in feature_lists(100)
    ]
    assert learned_texts(prepared(tmp_path, rows)) == {
        "The <Title> is from <Vendor>.",
        "The <Title> is from <Vendor>. It is part of our <Type> range.",
    }


def test_an_exports_internal_columns_are_not_stated(tmp_path):
    rows = [
        {"Name": r["Title"], "Type": ["simple", "variable"][at % 2], "Brands": r["Vendor"]}
        | {"Categories": f"Outdoor > {r['Type']}", "Option1 Value": COLOURS[at % 5]}
        | {"Body": f"{r['Body']} Dyed {COLOURS[at % 5]} by hand." if at else "<p><img src='a'></p>"}
        for at, r in enumerate(feature_lists(80))
    ]
    corpus = prepared(tmp_path, rows)
    row = {"Name": "Tom &amp; Co <b>Pin</b>", "Brands": "Aster", "Categories": "Outdoor > Badges"}
    assert plainly(corpus, row) == "The Tom & Co Pin from Aster is part of our Badges range."
    assert list(corpus.codec.table.attributes) == ["Name", "Brands", "Categories"]
    assert plainly(corpus, row | {"Categories": "Uncategorized"}).endswith("Pin is from Aster.")


def test_a_spanish_heading_is_not_taken_for_a_noun(tmp_path):
    rows = [row | {"tipo": "Ropa", "nombre": f"Falda {row['nombre']}"} for row in in_spanish(40)]
    assert plainly(prepared(tmp_path, rows), {"tipo": "Joyería", "nombre": "Pendientes Sol"}) == (
        "Los Pendientes Sol forman parte de nuestra gama de Joyería."
    )


def test_supported_clauses_are_kept_as_whole_sentences(tmp_path):
    def copy(row, number):
        return [
            f"{row['name']} is a {row['kind']}, and was designed in Milan.",
            f"{row['name']} is a {row['kind']}. It won an award and comes in {row['colour']}.",
            f"{row['name']} is a {row['kind']}. If you want {row['colour']}, call us today.",
        ][number % 3]

    rows = [row for row in catalogue(150, seed=0) if row["colour"]]
    rows = [
        {n: r[n] for n in ("name", "kind", "colour")} | {"Body": copy(r, at)}
        for at, r in enumerate(rows)
    ]
    assert learned_texts(prepared(tmp_path, rows)) == {
        "<name> is a <kind>.",
        "<name> is a <kind>. It comes in <colour>.",
    }


def test_a_column_that_never_varies_is_stated_if_the_texts_state_it(tmp_path):
    rows = [
        {"name": row["name"], "kind": row["kind"], "organic": "yes"}
        | {"Body": f"{row['name']} is a {row['kind']}. It is organic."}
        for row in catalogue(60, seed=0)
    ]
    assert "<name> is a <kind>. It is organic." in learned_texts(prepared(tmp_path, rows))


def test_a_column_with_no_usable_wording_is_stated_plainly(tmp_path):
    rows = [
        {name: row[name] for name in ("name", "kind", "material")}
        | {"Body": f"{row['name']} is a {row['kind']}. Monks carve the {row['material']} by hand."}
        for row in catalogue(100, seed=0)
        if row["material"]
    ]
    assert learned_texts(prepared(tmp_path, rows)) == {
        "<name> is a <kind>.",
        "<name> is a <kind>. The material is <material>.",
    }


def test_a_row_that_the_speaker_fails_on_is_stated_plainly(tmp_path):
    job = shop_job(tmp_path, catalogue(100, seed=0), TARGET)
    model = train_in_process(job.updated({"speaker": SMALL | {"epochs": 1, "learning_rate": 1e-6}}))
    row = {"name": "Zed", "kind": "desk", "colour": "red", "price": "low", "outdoor": "no"}
    [outcome], [unchecked] = (write(model, [row], decode={"verify": v}) for v in (True, False))
    assert outcome.generated_text == (
        "This is Zed. It is part of our desk range. It comes in red. The price is low. Outdoor: no."
    )
    assert (outcome.status, outcome.speaker_logprob) == ("ok", None)
    assert unchecked.status == "unfaithful"
    assert unchecked.extra["unsupported"]
    for span in unchecked.extra["unsupported"]:
        assert unchecked.generated_text[span["start"] : span["end"]] == span["text"]


@pytest.fixture(scope="module")
def lets(tmp_path_factory):
    job = shop_job(tmp_path_factory.mktemp("lets"), str(CASES / "lets-train.csv"), "description")
    return train_in_process(job.updated({"speaker": SMALL | {"epochs": 20}}))


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (0, "has 3 bedrooms and 2 bathrooms. It faces the mountains and"),
        (2, "has 0 bedrooms and 1 bathroom. It looks over the ocean and"),
        (3, "has 12 bedrooms and 1.5 bathrooms."),
        (7, "has 1 bedroom and 1 bathroom."),
    ],
)
def test_set_phrases_and_units_are_kept(lets, number, expected):
    row = rows_of(CASES / "lets-new.csv")[number]
    [outcome] = write(lets, [row])
    assert (outcome.status, expected in outcome.generated_text) == ("ok", True)
    assert outcome.generated_text.endswith(f"The rent is £{row['rent']} a month.")


@pytest.mark.parametrize(
    ("number", "changes", "named"),
    [
        (1, {}, r"currency\[EUR\]"),
        (1, {"currency": "GBP"}, r"pets\[no\]"),
        (4, {"currency": "GBP"}, r"rent\[€900\] is not in £"),
        (5, {}, r"rent\[POA\] is not a number"),
        (6, {}, r"rent\[-1\] is not a number"),
        (8, {}, r"bedrooms\[Studio\] is not a number"),
    ],
)
def test_a_value_that_the_learned_wording_does_not_suit_is_an_error(lets, number, changes, named):
    with pytest.raises(BadRow, match=named):
        write(lets, [rows_of(CASES / "lets-new.csv")[number] | changes])


def test_no_word_is_guessed_for_a_price(tmp_path):
    job = shop_job(tmp_path, str(CASES / "snacks-train.csv"), "description")
    model = train_in_process(job.updated({"speaker": SMALL | {"epochs": 20}}))
    rows = rows_of(CASES / "snacks-new.csv")
    for row, outcome in zip(rows, write(model, rows), strict=True):
        first, _, rest = outcome.generated_text.partition(". ")
        assert (outcome.status, first) == (
            "ok",
            f"{row['name']} is a {row['flavour']} {row['kind']}",
        )
        free = ["It is nut-free.", "It is safe for nut allergies."]
        assert rest in (["It contains nuts."] if row["nuts"] == "yes" else free)


def test_without_grounding_claims_are_unchecked_and_format_1_is_checked_as_it_writes(
    tmp_path, caplog
):
    rows = [
        {"name": row["name"], "kind": row["kind"]}
        | {"Body": f"{row['name']} is a {row['kind']}. It was handmade in Italy."}
        for row in catalogue(200, seed=0)
    ]
    with caplog.at_level(logging.INFO, "raygen"):
        model = shop_model(tmp_path, rows, grounded=False)
    assert "claims beyond the table are not checked" in caplog.text
    row = {"name": "Zed the Long-Named", "kind": "easel"}
    [unchecked] = write(model, [row])
    assert (unchecked.status, unchecked.extra["unsupported"]) == ("ok", None)
    with pytest.raises(BadRow, match=r"kind is empty.*never state name without it"):
        write(model, [row | {"kind": ""}])

    edit_codec(model, lambda codec: codec.pop("checks_claims"))
    [checked] = write(model, [row])
    assert checked.generated_text == "Zed the Long-Named is an easel. It was handmade in Italy."
    [span] = checked.extra["unsupported"]
    assert checked.status == "unfaithful"
    assert (
        "handmade in Italy" in span["text"] == checked.generated_text[span["start"] : span["end"]]
    )


def test_without_mending_a_fact_that_the_listener_only_guesses_is_missing(tmp_path):
    """The price goes with the kind here, so that the listener can guess it from a silent text."""
    rows = catalogue(4000, seed=0, omit=0.5)
    rows = [row for row in rows if row["price"] == ["low", "high"][row["kind"] < "m"]]
    job = shop_job(tmp_path, rows, TARGET, mend=False, grounded=False, paraphrased=["kind"])
    outcomes = write(train_in_process(job), rows[:60], decode={"verify": False})
    silent = [
        o for r, o in zip(rows, outcomes, strict=False) if "price" in faults(r, o.generated_text)
    ]
    assert silent
    assert all("price" in o.extra["missing"] + o.extra["wrong"] for o in silent)


def test_the_readme_example(tmp_path):
    job = shop_job(tmp_path, str(ROOT / "examples/products.csv"), "Description")
    model = train_in_process(job.updated({"speaker": SMALL | {"epochs": 30}}))
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for text in texts(write(model, rows_of(ROOT / "examples/new-products.csv"))):
        assert text in readme
