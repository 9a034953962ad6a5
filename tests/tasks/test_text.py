import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raygen.errors import BadRow
from raygen.tasks.records.codec import GLUE, Codec
from raygen.tasks.records.table.mentions import Finder, Lexicon, learn_statistics
from raygen.tasks.records.table.notation import Record, format_record, parse_record
from raygen.tasks.records.table.rows import read_cell
from raygen.tasks.records.table.schema import Attribute
from raygen.text.articles import takes_an
from raygen.text.words import canonical, split

plain = st.text(st.characters(exclude_characters="[]", exclude_categories=["Cs"]), max_size=8)
balanced = st.recursive(plain, lambda inner: st.builds("{}[{}]{}".format, inner, inner, plain))
values = balanced.map(str.strip).filter(bool)
names = st.text("abcé _-£", min_size=1, max_size=8).map(str.strip).filter(bool)
records = st.builds(
    Record,
    st.dictionaries(names, values | st.tuples(values, values), max_size=5),
    st.none() | names,
)


@given(records)
def test_the_notation_round_trips(record):
    assert parse_record(format_record(record)) == record


def test_the_notation_as_people_type_it():
    assert parse_record(" a[1] ,b [x, y (z)],c[],") == Record({"a": "1", "b": "x, y (z)"})
    assert parse_record("ask(price[])") == Record({"price": ""}, "ask")


@pytest.mark.parametrize("text", ["a[1", "a[1], b", "just words", "[1]", "a[1]]"])
def test_bad_notation_is_a_bad_row(text):
    with pytest.raises(BadRow):
        parse_record(text)


@given(st.text(max_size=40))
def test_tokenising_is_reversible(text):
    assert "".join(split(text)).split() == unicodedata.normalize("NFC", text).split()


@pytest.mark.parametrize(
    "spellings",
    [("TRUE", "yes", "Y"), ("3", "3.0"), ("1,200.50", "1200.5"), ("Café", "cafe\u0301")],
)
def test_spellings_of_one_value(spellings):
    assert len({canonical(each) for each in spellings}) == 1


def test_different_values_stay_different():
    distinct = ["5", "-5", "50", "5.5", "A", "A+", "A-", "007", "7"]
    assert len({canonical(each) for each in distinct}) == len(distinct)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (3.0, "3"),
        (float("nan"), ""),
        (True, "yes"),
        (0, "0"),
        ("['a', 'b']", ("a", "b")),
        ("[x]", "[x]"),
    ],
)
def test_cells(cell, value):
    assert read_cell(cell) == value


@pytest.mark.parametrize(
    "phrase",
    [
        *("an oak", "an Italian", "an hour", "an honest", "an 8-inch", "an 11", "an 18,000"),
        *("an 1850", "an FM", "an LED", "an S", "an x-ray", "an umbrella", "an unimportant"),
        *("an éclair", "an HDMI", "an MP3", "an £80", "a pine", "a European", "a unique"),
        *(
            "a USB",
            "a one-off",
            "a hotel",
            "a 110",
            "a 1",
            "a user",
            "a U",
            "a STRAW",
            "a Ukrainian",
        ),
    ],
)
def test_a_or_an(phrase):
    article, value = phrase.split()
    assert takes_an(value) == (article == "an")


@pytest.mark.parametrize(
    ("words", "value", "text"),
    [
        ([" A", "<0>", " desk"], "elm", "An elm desk"),
        ([" near", " the", "<0>"], "The Mill", "near The Mill"),
        ([" by", "<0>", "."], "Acme Inc.", "by Acme Inc."),
        ([" £", GLUE, "<0>", "."], "9.50", "£9.50."),
        (["<0>", "."], "iPod  <0> \\1 {x}", "iPod  <0> \\1 {x}."),
    ],
)
def test_a_value_comes_out_as_typed(words, value, text):
    vocabulary = [word for word in words if word[0] != "<"]
    codec = Codec(attributes=[Attribute(name="x", copied=True, placeholders=1)], words=vocabulary)
    assert codec.text(words, {0: value}) == text


def test_renamed_fields_keep_their_keys_on_disk():
    stored = {"bending": ["1"], "habits": {"telltale": ["oak"], "generic": ["table"]}}
    codec = Codec.model_validate({"attributes": [{"name": "x", "copied": True} | stored]})
    [attribute], [saved] = codec.attributes, codec.model_dump()["attributes"]
    assert (attribute.context_sensitive, attribute.statistics.ambiguous) == (["1"], ["table"])
    assert (saved["bending"], saved["habits"]["telltale"]) == (["1"], ["oak"])


def test_a_value_that_is_also_an_everyday_word_is_ambiguous():
    rows = [("lamp", "A lamp."), ("lamp", "A lamp for any table."), ("table", "A table.")] * 5
    rows += [("stool", "A stool for any table.")] * 5
    statistics = learn_statistics(
        ["kind"], [({"kind": [kind]}, split(text)) for kind, text in rows]
    )
    assert (statistics["kind"].unambiguous, statistics["kind"].ambiguous) == (
        ["lamp", "stool"],
        ["table"],
    )


def test_a_value_beside_a_word_for_another_attribute_is_not_a_mention():
    grades = ["low", "high", "fair"]
    rows = [(a, f"It has a {a} rating and a {b} price.") for a in grades for b in grades] * 9
    rows += [(None, f"It has a {b} price.") for b in grades] * 60
    pairs = [({"rating": [grade] if grade else []}, split(text)) for grade, text in rows]
    finder = Finder(learn_statistics(["rating"], pairs))
    own, others = finder.find({"rating": ["low"]}, split("A low-price and a low rating."))
    assert ([mention.start for mention in own], others) == ([6], [])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("['egg' 'milk']", ("egg", "milk")),
        ("[38, 40.50]", ("38", "40.50")),
        ("[draft]", "[draft]"),
        (19.989999771118164, "19.99"),
        (0.1 + 0.2, "0.30000000000000004"),
    ],
)
def test_cells_saved_by_pandas_and_parquet_are_read_as_typed(cell, value):
    assert read_cell(cell) == value


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("2024-08-03", "on 3rd August 2024."),
        ("2024-08-03", "on Aug 3, 2024."),
        ("2024-08-03", "on 03/08/2024."),
        ("6.5", "for 6,50 euro"),
        ("川菜", "这是川菜馆"),
    ],
)
def test_a_value_is_found_in_its_usual_forms(value, text):
    assert [mention.value for mention in Lexicon({"": [value]}).matches(split(text))] == [value]


@pytest.mark.parametrize(
    ("words", "values", "text"),
    [
        (["<0>", "<1>"], ["Vitamin A", "ointment"], "Vitamin A ointment"),
        ([" £", GLUE, "<0>", "<1>", "%"], ["£20", "9%"], "£20 9%"),
        ([" £", GLUE, "<0>", "<1>", "%"], ["20", "9"], "£20 9%"),
    ],
)
def test_a_value_stays_as_typed_and_no_sign_is_doubled(words, values, text):
    attributes = [Attribute(name=name, copied=True, placeholders=1) for name in "ab"]
    codec = Codec(attributes=attributes, words=[" £", "%"])
    assert codec.text(words, dict(enumerate(values))) == text
