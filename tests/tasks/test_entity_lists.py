"""Entity lists as people write them, and their mentions in texts."""

import json
import logging

import pytest

from raygen.config import Data
from raygen.errors import BadRow, Refused
from raygen.storage.tables import TableSource, read_table
from raygen.tasks.entities.lists import Named, read_entities
from raygen.tasks.entities.mentions import count_placed, find_in_order
from raygen.tasks.entities.prepare import prepare
from raygen.tasks.entities.protocol import as_scored
from tests.fixtures.news import news, write_jsonl

LISTED = [{"mention": "Ana Eck", "type": "PERSON"}, {"mention": "Harn, Ilby", "type": "CITY"}]


@pytest.mark.parametrize(
    "cell",
    [
        LISTED,
        json.dumps(LISTED),
        repr(LISTED),
        ["PERSON:Ana Eck", "CITY: Harn, Ilby"],
        "PERSON:Ana Eck / CITY:Harn, Ilby",
        "[PERSON: Ana Eck; CITY: Harn, Ilby]",
        " PERSON:Ana Eck CITY:Harn, Ilby ",
        "PERSON:Ana Eck|CITY:Harn, Ilby|",
    ],
)
def test_every_form_gives_the_same_list(cell):
    assert read_entities(cell) == [("Ana Eck", "PERSON"), ("Harn, Ilby", "CITY")]


def test_a_comma_that_cannot_end_an_item_is_part_of_its_mention():
    assert read_entities("CITY:Harn, Ilby;") == [("Harn, Ilby", "CITY")]
    assert read_entities("DAY:May 3, 2020, SUM:1,000") == [("May 3, 2020", "DAY"), ("1,000", "SUM")]


def test_a_type_may_have_several_words():
    listed = read_entities("PERSON:Ana Eck, WORK OF ART:Tide")
    assert listed == [("Ana Eck", "PERSON"), ("Tide", "WORK OF ART")]


def test_a_mention_may_hold_a_colon():
    assert read_entities("film:Tide II: Ebb, time:10:30, site:https://a.example") == [
        ("Tide II: Ebb", "film"),
        ("10:30", "time"),
        ("https://a.example", "site"),
    ]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (None, "lists no entities"),
        ("[]", "lists no entities"),
        ("Ana Eck", "expected TYPE:mention"),
        ([{"mention": "Ana"}], "entity 1 has no type"),
        ("PERSON:Ana Eck, Harn, DAY:Friday", "'Harn' has no type"),
        ("PERSON:Ana Eck, CITY Harn", "'CITY Harn' has no type"),
        ("PERSON:Ana Eck; Harn", "'Harn' has no type"),
        ("PERSON:Ana Eck Org:Acme", "'Org:Acme' has no type"),
        ("CITY:Harn, PERSON:", "entity 2 has no mention"),
        (LISTED * 501, "more than 1,000"),
        (7, "expected a list"),
    ],
)
def test_a_malformed_list_is_refused_with_its_cause(cell, message):
    with pytest.raises(BadRow, match=message):
        read_entities(cell)


@pytest.mark.parametrize(
    ("mentions", "text", "spans"),
    [
        (["US"], "us, USA and US-led: US", [(20, 22)]),
        (["US", "Harn"], "The US-led force left harn.", [(4, 6), (22, 26)]),
        (["Eck", "Ana Eck"], "Ana_Eck and Eck and Ana_Eck", [(12, 15), (20, 27)]),
        (["東京"], "今日は東京です", [(3, 5)]),
        (["Harn", "Ana"], "Ana left Harn", None),
    ],
)
def test_mentions_are_found_as_words_and_in_order(mentions, text, spans):
    assert find_in_order(mentions, text) == spans


def test_placed_counts_the_longest_subsequence_of_mentions():
    assert count_placed(["d", "a", "b", "a", "e"], "A, b and a, then d.") == 3


def test_rows_whose_texts_lack_their_entities_are_counted(tmp_path, caplog):
    rows = news(50, seed=1)
    rows[6]["text"] = rows[9]["text"] = "Nothing happened."
    with caplog.at_level(logging.WARNING, "raygen"):
        corpus = prepare(Data(train=write_jsonl(rows, tmp_path / "t.jsonl"), target="text"), 1)
    assert len(corpus.training) + len(corpus.validation) == 48
    assert "Left out 2 of the rows" in caplog.text
    assert "row 7: the text does not have all of its entities" in caplog.text


TOKENS = "`` it is n't a loss , '' Ana_Eck 's aide said -lrb- in St._Ilby -rrb- . he paid $ 2,000 ."
READABLE = "“It isn't a loss,” Ana Eck's aide said (in St. Ilby). He paid $2,000."


@pytest.fixture
def parallel(tmp_path):
    lines = {"mention_src": "Ana_Eck St._Ilby", "type_src": "PERSON CITY", "mention_tgt": TOKENS}
    for kind, line in lines.items():
        numbered = (f" {line}\r\n".replace("Ana", "Ana" + "n" * n) for n in range(12))
        (tmp_path / f"a_{kind}_1.txt").write_text("\ufeff" + "".join(numbered) + "\n")
    return tmp_path / "a_mention_src_1.txt"


def test_a_text_is_detokenised_for_output_and_tokenised_again_for_scoring(parallel):
    codec = prepare(Data(train=str(parallel), target="text"), 1).codec
    named = {"Ana_Eck": Named("Ana Eck", "PERSON"), "St._Ilby": Named("St. Ilby", "CITY")}
    assert codec.text([named.get(word, word) for word in TOKENS.split()])[0] == READABLE
    for text in (READABLE, TOKENS, READABLE.replace("“", '"').replace("”", '"')):
        assert as_scored(["Ana Eck", "St. Ilby"], text) == TOKENS.lower()


def test_parallel_files_are_one_table(parallel):
    table, before = read_table(parallel), TableSource.open(parallel).digest()
    assert table.num_rows == 12
    assert table["entities"][0][1].as_py() == {"mention": "St. Ilby", "type": "CITY"}

    types = parallel.with_name("a_type_src_1.txt")
    types.write_text("PERSON\n" + "PERSON CITY\n" * 11)
    assert TableSource.open(parallel).digest() != before
    assert "2 mentions have 1 types" in next(TableSource.open(parallel).chunks()).errors[0]
    types.write_text("PERSON CITY\n" * 11)
    with pytest.raises(Refused, match=r"type_src_1\.txt ends at line 11"):
        read_table(parallel)
    types.unlink()
    with pytest.raises(Refused, match="needs its entities' types beside it"):
        read_table(parallel)


@pytest.mark.parametrize("cell", ["PERSON: Ana Eck CITY: Harn", "person:Ana Eck city :Harn"])
def test_a_known_type_begins_an_entity_after_only_a_space(cell):
    assert [e.mention for e in read_entities(cell, ["PERSON", "CITY"])] == ["Ana Eck", "Harn"]
