"""State facts plainly, in sentences that claim nothing else.

The speaker is taught these for the columns that its texts have no usable wording for, and they
are the last resort for a row on which it fails.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from pydantic import BaseModel

from raygen.checkers.statements import column_words
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.notation import ACT, Value
from raygen.tasks.records.schema import PLACED, Schema, Values, placeholder_word
from raygen.text.language import OTHER, Language, language
from raygen.text.words import canonical, is_yes_or_no, split

_SLOT = re.compile(r" ?\{(\w+)\}")
_OPTIONAL = re.compile(r"\[([^\]]*)\]")
_CHOICE = re.compile(r"<([^>]*)>")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_HEADS = ("thing", "name")  # the slots that other words agree with, by precedence


class Plain(BaseModel):
    language: str = OTHER
    slots: dict[str, str] = {}  # the attribute for each slot of the language's templates
    opens: bool = False  # whether texts begin with a plain sentence that says what the thing is
    modifiers: list[str] = []  # attributes that go before the thing, as in "blue striped shirt"
    attributes: list[str] = []  # those that are always stated plainly
    values: dict[str, list[str]] = {}  # the values of other attributes that are
    title: str | None = None  # a name that is a description: maker, audience, and then the thing
    recased: list[str] = []  # attributes whose values are put in lower case within a sentence
    lower_case: list[str] = []  # the words that may be: those that the texts write so

    @property
    def grammar(self) -> Language:
        return language(self.language)

    def adapt(self, values: Values) -> dict[str, Value]:
        """The values as a sentence has them, without those that the name states already."""
        adapted = dict(values)
        cells = {s: v for s, name in self.slots.items() if isinstance(v := values.get(name), str)}
        if self.title and "thing" in cells:
            cells["thing"] = adapted[self.title] = _without_maker_and_audience(cells, self.grammar)
        naming = self.title or self.slots.get("name")
        for name in self.attributes:
            wholes = (adapted.get(n) for n in (naming, self.slots.get("range")) if n and n != name)
            if name != naming and any(_holds(whole, values.get(name)) for whole in wholes):
                del adapted[name]
        return {n: self._recased(n, v) if n in self.recased else v for n, v in adapted.items()}

    def plainly_stated(self, values: Values) -> dict[str, Value]:
        return {
            name: value
            for name, value in values.items()
            if name in self.attributes
            or (isinstance(value, str) and canonical(value) in self.values.get(name, ()))
        }

    def sentences(self, table: Schema, facts: Facts) -> tuple[list[str], list[str]]:
        """The words of the opening, and of the sentences for the other facts."""
        grammar, said = self.grammar, _phrases(table, facts, self.grammar)
        slots = {slot: name for slot, name in self.slots.items() if name in said}
        head = next((slots[slot] for slot in _HEADS if slot in slots), None)
        form = table.form(head, facts) if head and self.opens else 0

        def fill(template: str) -> list[str]:
            """Takes the attributes that the template states out of `said`."""
            template = _OPTIONAL.sub(lambda part: part[1] * has_all(part[1]), template)
            phrases = {}
            for slot in _SLOT.findall(template):
                modifiers = [n for n in self.modifiers if slot == "thing" and n in said]
                phrases[slot] = [word for n in (*modifiers, slots[slot]) for word in said.pop(n)]
            return _words(_CHOICE.sub(lambda each: each[1].split("|")[form], template), phrases)

        def has_all(template: str) -> bool:
            return all(slots.get(slot) in said for slot in _SLOT.findall(template))

        openings = grammar.openings if self.opens else [grammar.naming]
        fitting = (each for each in openings if has_all(_OPTIONAL.sub("", each)))
        opening, rest = fill(next(fitting, "")), []
        for template in grammar.sequels.values():
            rest += fill(template) if has_all(template) else []
        for name, words in said.items():
            # "The outdoor is no" is not a sentence, so a yes or no follows a label.
            template = language(OTHER).fact if _is_answer(table, name) else grammar.fact
            column = column_words(name)
            labels = {"column": split(column), "Column": split(column.capitalize())}
            rest += _words(template, labels | {"value": words})
        return opening, rest

    @cached_property
    def _lower_case(self) -> frozenset[str]:
        return frozenset(self.lower_case)

    def _recased(self, name: str, value: Value) -> Value:
        if not isinstance(value, str):
            return tuple(str(self._recased(name, item)) for item in value)

        def lower(word: str) -> str:
            # A word in capitals among others is an abbreviation, as "IT" is.
            ordinary = word.istitle() or value.isupper()
            return word.lower() if ordinary and word.lower() in self._lower_case else word

        lowered = _LETTERS.sub(lambda word: lower(word[0]), value)
        # A title mixes names with ordinary words. Any other value is one or the other.
        whole = all(word.islower() for word in _LETTERS.findall(lowered))
        return lowered if whole or name == self.title else value


def _phrases(table: Schema, facts: Facts, grammar: Language) -> dict[str, list[str]]:
    """Each attribute's value as words: its placeholders, and its worded values as they are."""
    said: dict[str, list[str]] = {}
    for slot, own, audible in zip(table.slots, facts, table.audible(facts), strict=True):
        if own == ABSENT or slot.attribute == ACT:
            continue
        if audible == PLACED:
            assert slot.placeholder is not None
            words = [placeholder_word(slot.placeholder)]
        else:
            value = slot.value(own)
            answer = canonical(value)
            words = split(grammar.answers.get(answer, answer) if is_yes_or_no(value) else value)
        said[slot.attribute] = (
            [*said[slot.attribute], ",", *words] if slot.attribute in said else words
        )
    return said


def _is_answer(table: Schema, name: str) -> bool:
    return is_yes_or_no(table.attributes[name].commonest)


def _words(template: str, phrases: Mapping[str, Sequence[str]]) -> list[str]:
    words: list[str] = []
    for at, piece in enumerate(_SLOT.split(template)):
        if at % 2:
            words += phrases[piece]
        elif piece:
            words += split(piece, spaced=not words or piece[0] == " ")
    return words


def _holds(whole: Value | None, part: Value | None) -> bool:
    if not isinstance(whole, str) or not isinstance(part, str):
        return False
    return bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", whole, re.IGNORECASE))


def _without_maker_and_audience(cells: Mapping[str, str], grammar: Language) -> str:
    """The thing in a title: "Blue Shirt" in "Acme Men Blue Shirt"."""
    thing = cells["thing"]
    if maker := cells.get("maker"):
        thing = re.sub(rf"^{re.escape(maker)}(?:['’]s)?[\s:,|–-]+", "", thing, flags=re.IGNORECASE)
    if grammar.names_people(audience := cells.get("audience", "")):
        word = rf"(?<!\S){re.escape(audience)}(?:['’]s)?\s+"
        thing = re.sub(word, "", thing, count=1, flags=re.IGNORECASE)
    return " ".join(thing.split()) or cells["thing"]
