"""How the columns of an unfamiliar table are classified, and its pairs prepared."""

import random

import pytest

from raygen.config import Data
from raygen.errors import BadRow, Refused
from raygen.tasks.records.catalogue import write_csv
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.table.notation import Record, format_record
from raygen.tasks.records.training.prepare import prepare
from raygen.text.words import split

MAKES = ["Borel", "Castan", "Dunmore", "Elvet"]
EXTRAS = ["sunroof", "tow bar", "roof rack", "heated seats", "camera"]


def car(number, rng):
    make, extras = rng.choice(MAKES), rng.sample(EXTRAS, rng.randint(1, 3))
    row = {
        "id": str(number),
        "depot": rng.choice(["north", "south", "east"]),
        "model": f"{make} {''.join(rng.sample('ptkaeio', 4)).title()}",
        "make": make,
        "band": rng.choice("ABC"),
        "doors": rng.choice("245"),
        "seats": rng.choice("245"),
        "extras": "; ".join(extras),
        "gearbox": rng.choice(["auto", "man"]),
        "electric": rng.choice(["yes", "no"]),
        "dealer": "Quay Motors",
        "serviced": "yes",
        "currency": "GBP",
        "note": "",
    }
    listed = " and ".join(filter(None, [", ".join(extras[:-1]), extras[-1]]))
    facts = [
        f"It has {row['doors']} doors and {row['seats']} seats.",
        {"auto": "It shifts gear for you.", "man": "You work the clutch."}[row["gearbox"]],
        f"It is in tax band {row['band']}.",
        "It has just been serviced.",
        f"It comes with {listed}.",
    ]
    said = [fact for fact in rng.sample(facts, len(facts)) if rng.random() < 0.8]
    said += ["It runs on batteries."] * (row["electric"] == "yes")
    return row | {"text": f"A {row['model']} by {make}, from Quay Motors. {' '.join(said)}"}


@pytest.fixture(scope="module")
def cars(tmp_path_factory):
    rng = random.Random(0)
    return str(write_csv((car(n, rng) for n in range(300)), tmp_path_factory.mktemp("t") / "t.csv"))


@pytest.fixture(scope="module")
def corpus(cars):
    return prepare(Data(train=cars, target="text", grounded=False), seed=1)


def test_each_column_is_found_to_be_copied_paraphrased_or_ignored(corpus):
    attributes = corpus.codec.table.attributes
    assert {name: attribute.copied for name, attribute in attributes.items()} == {
        **dict.fromkeys(["model", "make", "band", "doors", "seats", "extras", "dealer"], True),
        **dict.fromkeys(["gearbox", "electric", "serviced"], False),
    }
    assert {"id", "depot", "currency", "note"} <= set(corpus.codec.ignored)
    assert attributes["extras"].separator == ";"
    assert {name: a.unsaid for name, a in attributes.items() if a.unsaid} == {"electric": ["no"]}


def aligned(codec, values, text):
    names = {f"<{p}>": name for name, each in codec.table.placeholders.items() for p in each}
    alignment = align(codec, values, split(text))
    return "".join(f" <{names[w]}>" if w in names else w for w in alignment.words).strip()


@pytest.mark.parametrize(
    ("values", "text", "expected"),
    [
        ({"band": "A"}, "A car in tax band A.", "A car in tax band <band>."),
        ({"doors": "2", "seats": "2"}, "2 seats, 2 doors", "<seats> seats, <doors> doors"),
        ({"doors": "2", "seats": "4"}, "It has 2 seats.", "It has 2 seats."),
        ({"make": "Ox", "model": "Ox Tor"}, "An Ox Tor by Ox", "A <model> by <make>"),
        ({"extras": "tow bar; hook"}, "Hook and tow-bar", "<extras> and <extras>"),
    ],
)
def test_a_value_is_delexicalised_only_where_it_is_a_real_mention(corpus, values, text, expected):
    assert aligned(corpus.codec, values, text) == expected


def test_a_fact_is_paired_only_with_texts_that_state_it(corpus):
    codec = corpus.codec
    for facts, tokens in corpus.training:
        text, stated = (
            codec.text([codec.vocabulary[token] for token in tokens], {}),
            codec.table.stated(facts),
        )
        assert ("gearbox" in stated) == ("shifts" in text or "clutch" in text)
        assert ("serviced" in stated) == ("serviced" in text)
        assert ("band" in stated) == ("tax band" in text)


def test_a_list_longer_than_any_in_training_keeps_every_item(corpus):
    _, fillers = corpus.codec.table.encode({"extras": "a; b; c; d; e"})
    assert list(fillers.values()) == ["a, b, c", "d", "e"]


@pytest.mark.parametrize("values", [{"gearbox": "cvt"}, {"serviced": "no"}])
def test_an_unseen_paraphrased_value_is_an_error_that_names_it(corpus, values):
    [(name, value)] = values.items()
    with pytest.raises(BadRow, match=rf"{name}\[{value}\] was never seen"):
        corpus.codec.table.encode(values)


def test_development_inputs_are_held_out_with_all_their_texts(tmp_path):
    rng = random.Random(1)
    rows = [car(n, rng) for n in range(40)]
    rows = [row | {"id": f"{row['id']}-{n}"} for row in rows for n in range(3)]
    corpus = prepare(Data(train=str(write_csv(rows, tmp_path / "t.csv")), target="text"), seed=1)
    assert [len(texts) for _, texts in corpus.references] == [3] * 4
    assert (len(corpus.training), len(corpus.validation)) == (108, 12)


def test_the_job_overrules_the_decisions_about_columns(cars):
    data = Data(train=cars, target="text", attributes=["Model", "band"], paraphrased=["band"])
    codec = prepare(data, seed=1).codec
    stated = [(a.name, a.copied) for a in codec.attributes if a.name not in codec.ignored]
    assert stated == [("model", True), ("band", False)]


def test_dialogue_acts(tmp_path):
    rng, rows = random.Random(2), []
    for number in range(60):
        model, act = car(number, rng)["model"], rng.choice(["offer", "ask"])
        values = {"model": model} | ({"gearbox": ""} if act == "ask" else {})
        text = f"Which gearbox for your {model}?" if act == "ask" else f"Try the {model}."
        rows.append({"mr": format_record(Record(values, act)), "text": text})
    data = Data(
        train=str(write_csv(rows, tmp_path / "t.csv")), target="text", paraphrased=["gearbox"]
    )
    codec = prepare(data, seed=1).codec
    assert codec.input_column == "mr"
    assert [(a.name, a.worded) for a in codec.attributes if not a.copied] == [
        ("(act)", ["ask", "offer"]),
        ("gearbox", [""]),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": "txet"}, "txet"),
        ({"attributes": ["modle"]}, "did you mean 'model'"),
        ({"copied": ["band"], "paraphrased": ["band"]}, "in both"),
        ({"target": "id", "attributes": None}, "express none of the columns"),
        ({"input": "model"}, r"no usable rows; row 1: expected name\[value\]"),
    ],
)
def test_a_mistake_in_the_job_is_refused_with_its_cause(cars, changes, message):
    with pytest.raises(Refused, match=message):
        prepare(Data(**{"train": cars, "target": "text"} | changes), seed=1)


def test_numbers_that_texts_sometimes_spell_out_are_copied(tmp_path):
    rng, rows = random.Random(3), []
    for number in range(200):
        model, (doors, word) = car(number, rng)["model"], rng.choice([("2", "two"), ("4", "four")])
        text = f"The {model} has {rng.choice([doors, word])} doors."
        rows.append({"model": model, "doors": doors, "text": text})
    data = Data(train=str(write_csv(rows, tmp_path / "t.csv")), target="text")
    assert list(prepare(data, seed=1).codec.table.encode({"doors": "7"})[1].values()) == ["7"]


def learned_texts(tmp_path, rewrite):
    rng = random.Random(4)
    rows = [row | {"text": rewrite(row["text"], rng)} for row in (car(n, rng) for n in range(200))]
    train = str(write_csv(rows, tmp_path / "t.csv"))
    corpus = prepare(Data(train=train, target="text", grounded=False), seed=1)
    return ["".join(corpus.codec.vocabulary[t] for t in tokens) for _, tokens in corpus.training]


def test_numbers_that_no_column_has_are_not_learned(tmp_path):
    def sold(text, rng):
        return f"{text} It did {rng.randrange(10, 99)} laps. We open 24 hours."

    texts = learned_texts(tmp_path, sold)
    assert all(text.endswith("We open 24 hours.") and "laps" not in text for text in texts)
    with pytest.raises(Refused, match=r"a number that no column has.*'Lot \d+"):
        learned_texts(tmp_path, lambda text, rng: f"Lot {rng.randrange(10, 99)}: {text}")


def test_a_forgotten_full_stop_is_put_back(tmp_path):
    def careless(text, rng):
        return text.replace("seats. It", "seats It") if rng.random() < 0.3 else text

    assert not any("seats It" in text for text in learned_texts(tmp_path, careless))


def test_a_whole_number_loses_the_decimals_that_an_export_added(corpus):
    fillers = corpus.codec.table.encode({"model": "2.0", "doors": "3.0", "seats": "3.5"})[1]
    assert sorted(fillers.values()) == ["2.0", "3", "3.5"]
