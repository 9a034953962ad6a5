"""The parts of grounding that need no model: languages, roles, and the check by wordings."""

import re

import pytest

from raygen.tasks.records.checking.slots import SlotChecker
from raygen.tasks.records.checking.wordings import Wordings
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.plain import Plain
from raygen.tasks.records.table.roles import find_roles
from raygen.tasks.records.table.schema import Attribute
from raygen.text.language import detect_language, language
from raygen.text.words import split


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Taped seams. Aluminium poles. Two inner pockets. Lifetime warranty.", "en"),
        ("Vestido de manga corta y cuello redondo. Botones en el escote.", "es"),
        ("Robe de soie à manches courtes, avec un col rond et des boutons.", "other"),
        ("Vestido de manga curta com gola redonda e botões no decote.", "other"),
        ("in cotton", "en"),
        ("Deze jurk is van zijde of wol, en heeft korte mouwen.", "other"),
    ],
)
def test_a_language_is_distinguished_from_similar_ones(text, code):
    assert detect_language([text]) == code


@pytest.mark.parametrize(
    ("code", "phrase", "form"),
    [
        ("en", "Wrap Dress", "singular"),
        ("en", "Slim Jeans in Black", "plural"),
        ("en", "Set of 5 Cushion Covers", "singular"),
        ("en", "Running Shoes X200", "plural"),
        ("en", "Hoop Earrings - Small", "plural"),
        ("en", "Stretched Canvas", "singular"),
        ("es", "Falda de Lunares", "feminine"),
        ("es", "Pijama", "masculine"),
        ("es", "Sandalias Planas", "feminine plural"),
    ],
)
def test_the_number_and_gender_of_a_noun_phrase(code, phrase, form):
    assert language(code).form(phrase) == form


def test_roles_are_found_by_header_and_by_content():
    words = ["Alpha", "Beta", "Gamma", "Delta"]
    columns = dict.fromkeys(["SEO Title", "Product Name", "Brand Name", "Catégorie"], words)
    columns |= {"Model": ["A-1", "A-2", "A-3", "A-4"], "Colour": ["1", "2", "2", "1"]}
    assert find_roles(columns, dict.fromkeys(columns, 0.0)) == {
        "name": "Product Name",
        "maker": "Brand Name",
        "kind": "Catégorie",
    }


def words_of(text):
    return tuple("<0>" if word == " X" else word for word in split(text))


def test_a_value_in_a_new_place_or_a_new_word_is_unsupported():
    wordings = Wordings.learn(
        "en", [words_of("It has X rooms, and is cheap.")], {"cheap": ["price"]}
    )

    def unsupported(text, stated):
        words = words_of(text)
        clauses = wordings.unsupported(wordings.read(words), stated)
        return ["".join(words[at] for at in clause) for clause in clauses]

    assert unsupported("It has X rooms. It has X rooms and is cheap.", {"price"}) == []
    assert unsupported("It has X rooms, and is cheap.", set()) == [" is cheap"]
    found = unsupported("It has X rooms, but is X and is cheap and quiet.", {"price"})
    assert found == [" is<0>", " quiet"]


def test_a_paraphrased_fact_in_two_clauses_is_a_repetition():
    once, twice = words_of("It is cheap."), words_of("It is cheap and costs little.")
    codec = Codec(
        attributes=[Attribute(name="price", copied=False, worded=["low"])],
        keywords={"cheap": "price", "costs": "price", "little": "price"},
        wordings=Wordings.learn("en", [twice], {}),
    )
    facts, _ = codec.encode({"price": "low"})
    added = [SlotChecker(codec, {}).verdict(w, facts, facts).faults for w in (once, twice)]
    assert added == [[], ["(repetition)"]]


def test_a_fact_that_the_listener_may_guess_needs_a_keyword_or_its_value():
    codec = Codec(
        attributes=[Attribute(name="kind", copied=False, worded=["table", "stool"])],
        keywords={"seat": "kind"},
        guessed=["kind"],
    )
    facts, _ = codec.encode({"kind": "table"})
    texts = map(words_of, ["It is a table.", "It is red."])
    missing = [SlotChecker(codec, {}).verdict(words, facts, facts).faults for words in texts]
    assert missing == [[], ["kind"]]


def test_the_colours_of_several_variants_are_stated_as_a_series():
    plain = Plain(language="en", slots={"colour": "Colour"}, attributes=["Colour"])
    cells = ["Navy", "Navy, Red, Sand", "Navy, Black and White"]
    stated = [plain.adapt({"Colour": cell})["Colour"] for cell in cells]
    assert stated == ["Navy", "Navy, Red and Sand", "Navy, Black and White"]


@pytest.mark.parametrize("code", ["en", "es"])
def test_a_paraphrase_has_the_slots_and_forms_of_its_template(code):
    grammar = language(code)
    assert grammar.paraphrases.keys() <= {*grammar.openings, *grammar.sequels.values()}

    def slots(template):
        optional = re.findall(r"\[[^]]*(\{\w+\})", template)
        return sorted(re.findall(r"\{\w+\}", template)), optional

    for template, others in grammar.paraphrases.items():
        assert all(slots(each) == slots(template) for each in others)
        choices = re.findall(r"<([^>]*)>", " ".join(others))
        assert all(each.count("|") + 1 == len(grammar.forms) for each in choices)
