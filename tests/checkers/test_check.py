import pytest

from raygen.checkers.check import check
from raygen.checkers.entailment import ENGLISH, Entailment
from raygen.checkers.row import Case, Fact, Hints, Row
from raygen.checkers.terms import terms
from raygen.checkers.verdict import Findings

FACTS = {"colour": "green", "shelves": "4", "doors": "2", "width": "80 cm", "price": "under £90"}
RECORD = Row(Fact("name", "Oslo"), tuple(Fact(*each) for each in FACTS.items()), ("material",))
RIGHT = "Oslo is green, has 4 shelves and 2 doors, is 80 cm in width and costs under £90."


def judged(text, record=RECORD, **hints):
    [findings] = check(Entailment(ENGLISH), [Case(record, text, Hints(**hints))])
    return findings


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("4 shelves and 2", "four shelves and two"),
        ("80 cm in width", "eighty centimetres wide"),
        ("under £90", "less than 90 pounds"),
        ("£90.", "£90. You will love it, and it looks great with a rug."),
        ("Oslo is green", "<h2>Oslo</h2><p>It is <b>green</b>"),
    ],
)
def test_a_right_text_has_no_fault(old, new):
    assert judged(RIGHT.replace(old, new)) == Findings()


@pytest.mark.parametrize(
    ("old", "new", "kind", "names"),
    [
        ("is green, ", "", "missing", ("colour",)),
        ("is green", "is not green", "wrong", ("colour",)),
        ("is green", "is red", "wrong", ("colour",)),
        ("4 shelves and 2", "2 shelves and 4", "wrong", ("shelves", "doors")),
        ("80 cm", "80 mm", "wrong", ("width",)),
        ("£90", "$90", "wrong", ("price",)),
        ("under", "over", "wrong", ("price",)),
        ("Oslo is", "Oslo Plus is", "wrong", ("name",)),
        ("Oslo is", "Bergen is", "missing", ("name",)),
        ("£90.", "£90. It has 3 drawers.", "added", ("(number)",)),
        ("£90.", "£90. It has 2 doors.", "added", ("(repetition)",)),
        ("£90.", "£90. The material is oak.", "added", ("material",)),
    ],
)
def test_each_kind_of_fault_is_named(old, new, kind, names):
    assert getattr(judged(RIGHT.replace(old, new)), kind) == names


def test_swapped_names_are_wrong():
    facts = (Fact("author", "Ana Eck"), Fact("publisher", "Harn Press"))
    record, text = Row(Fact("title", "Salt"), facts), "Salt, by {}, was published by {}."
    assert not judged(text.format("Ana Eck", "Harn Press"), record).faults
    assert judged(text.format("Harn Press", "Ana Eck"), record).wrong == ("author", "publisher")


def test_a_fact_that_others_only_imply_is_missing():
    record = Row(Fact("name", "Oslo"), (Fact("kind", "armchair"), Fact("outdoor", "no")))
    assert judged("Oslo is an armchair that you will adore.", record).missing == ("outdoor",)


def test_a_spans_offsets_are_in_the_text_with_its_markup():
    text = f"<p>{RIGHT}</p><ul><li>Made&nbsp;in Peru</li><li>It has a stand.</li></ul>"
    spans = judged(text).unsupported
    assert [span.text for span in spans] == ["Made&nbsp;in Peru", "It has a stand"]
    assert all(text[span.start : span.end] == span.text for span in spans)


def test_a_supporting_column_need_not_be_stated_and_may_not_be_denied():
    title = Fact("title", "Tall Pine Bookcase", required=False)
    record = RECORD._replace(facts=(*RECORD.facts, title))
    assert not judged(RIGHT, record).faults
    assert not judged(f"{RIGHT} It is made of pine.", record).faults
    assert judged(f"{RIGHT} It is made of pine.").unsupported
    assert judged(f"{RIGHT} It is not pine.", record).unsupported


def test_hints_from_a_trained_model_allow_its_wording_and_enforce_its_units():
    record = Row(None, (Fact("view", "hill"), Fact("rent", "950")))
    text = "It faces the mountains. The rent is £950 a month."
    hints = {"stated": frozenset(["view"]), "trusted": ((0, 22),), "units": frozenset(["month"])}
    assert judged(text, record).faults
    assert not judged(text, record, **hints).faults
    assert judged(text.replace("month", "week"), record, **hints).wrong == ("rent",)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("twenty-five, two hundred and ten", ["25", "210"]),
        ("1.5 million or 1,200.50 on the 3rd", ["1500000", "1200.5", "3"]),
        ("four five-door cars at 6,50 and 0.5", ["4", "5", "6.5", "0.5"]),
    ],
)
def test_numbers_are_read_however_they_are_written(text, numbers):
    assert [term.word for term in terms(text) if term.is_number] == numbers


@pytest.mark.parametrize("claim", ["is from Alder & Finch", "is waterproof", "is made of silk"])
def test_a_value_inside_the_name_excuses_no_claim_beside_it(claim):
    facts = (Fact("colour", "Navy"), Fact("price", "148.00"))
    shirt = Row(Fact("title", "Classic Shirt in Navy"), facts)
    found = judged(f"The Classic Shirt in Navy {claim} and is priced at 148.00.", shirt)
    assert [span.text for span in found.unsupported] == [f"The Classic Shirt in Navy {claim}"]
