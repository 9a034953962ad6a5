"""State facts plainly, in sentences that claim nothing else.

The speaker is trained on these for the columns that its texts have no usable wording for. They are
also the fallback for a row on which it fails.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property

from pydantic import BaseModel

from raygen.checkers.statements import column_words
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.table.notation import ACT, Value
from raygen.tasks.records.table.schema import PLACED, Schema, Values, placeholder_word
from raygen.text.language import OTHER, Language, language
from raygen.text.markup import visible
from raygen.text.words import canonical, is_yes_or_no, split, without_accents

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
    attributes: list[str] = []  # the attributes that are always stated plainly
    values: dict[str, list[str]] = {}  # for other attributes, the values that are stated plainly
    title: str | None = None  # a name that is a description: maker, audience, and then the thing
    recased: list[str] = []  # attributes whose values are put in lower case within a sentence
    lower_case: list[str] = []  # the words that may be put in lower case, as the texts have them

    @property
    def grammar(self) -> Language:
        return language(self.language)

    @property
    def subject(self) -> str | None:
        return self.slots.get("name") or self.slots.get("thing")

    def adapt(self, values: Values) -> dict[str, Value]:
        """The values as a sentence has them, without those that the name states already."""
        adapted = {n: self._tidied(n, v) if n in self.attributes else v for n, v in values.items()}
        cells = {s: v for s, name in self.slots.items() if isinstance(v := adapted.get(name), str)}
        naming = cells.get("thing" if self.title else "name", "")
        if self.title and naming:
            naming = adapted[self.title] = _without_maker_and_audience(cells, self.grammar)
        # The "Black" of a maker such as "Black Rock" is not a colour.
        wholes = [naming.replace(cells.get("maker", ""), ""), cells.get("range", "")]
        for name in adapted.keys() & self.attributes:
            slot = next((slot for slot, own in self.slots.items() if own == name), None)
            within = {"name": [], "maker": [naming], "range": wholes[:1]}.get(slot or "", wholes)
            is_held = name != self.title and any(_holds(each, adapted[name]) for each in within)
            is_nobody = slot == "audience" and not self.grammar.names_people(cells.get(slot, ""))
            if is_held or (is_nobody and self.grammar.people):
                del adapted[name]
        adapted = {n: self._recased(v) if n in self.recased else v for n, v in adapted.items()}
        colour = self.slots.get("colour", "")
        if colour in self.attributes and isinstance(colours := adapted.get(colour), str):
            adapted[colour] = self.grammar.as_series(colours)
        return adapted

    def plainly_stated(self, values: Values) -> dict[str, Value]:
        return {
            name: value
            for name, value in values.items()
            if name in self.attributes
            or (isinstance(value, str) and canonical(value) in self.values.get(name, ()))
        }

    def sentences(self, table: Schema, facts: Facts) -> tuple[list[str], list[str]]:
        """The words of the opening, and of the sentences for the other facts."""
        opening, *rest = self._sentences(table, facts, style=0)
        return opening, [word for sentence in rest for word in sentence]

    def opening(self, table: Schema, facts: Facts) -> list[str]:
        return next(self._sentences(table, facts, style=0))

    def paraphrase(
        self, table: Schema, facts: Facts, words: Sequence[str], style: int
    ) -> list[str]:
        """A text for the facts, with any of its plain sentences said in another style."""
        words, styles = list(words), (self._sentences(table, facts, each) for each in (0, style))
        for usual, other in zip(*styles, strict=True):
            starts = (at for at in range(len(words)) if words[at : at + len(usual)] == usual)
            if usual and (at := next(starts, None)) is not None:
                words[at : at + len(usual)] = other
        return words

    def _sentences(self, table: Schema, facts: Facts, style: int) -> Iterator[list[str]]:
        """The opening comes first, though it may be empty."""
        grammar, said = self.grammar, _phrases(table, facts, self.grammar)
        slots = {slot: name for slot, name in self.slots.items() if name in said}
        head = next((slots[slot] for slot in _HEADS if slot in slots), None)
        form = table.form(head, facts) if head and self.opens else 0

        def fill(template: str) -> list[str]:
            """Also removes from `said` the attributes that the template states."""
            ways = [template, *grammar.paraphrases.get(template, ())]
            template = ways[style % len(ways)]
            template = _OPTIONAL.sub(lambda part: part[1] * has_all(part[1]), template)
            phrases = {}
            for slot in _SLOT.findall(template):
                modifiers = [n for n in self.modifiers if slot == "thing" and n in said]
                phrases[slot] = [word for n in (*modifiers, slots[slot]) for word in said.pop(n)]
            return _words(_CHOICE.sub(lambda each: each[1].split("|")[form], template), phrases)

        def has_all(template: str) -> bool:
            return all(slots.get(slot) in said for slot in _required_slots(template))

        is_product = self.opens or ("maker" in self.slots and "name" in slots)
        openings = grammar.openings if is_product else [grammar.naming]
        fitting = (each for each in openings if has_all(each))
        yield fill(next(fitting, ""))
        yield from (fill(template) for template in grammar.sequels.values() if has_all(template))
        for name, words in said.items():
            # "The outdoor is no" and "The rooms is 3" are not sentences, so those get labels.
            column = column_words(name)
            is_plural = grammar.forms and "plural" in grammar.form(column)
            is_answer = is_yes_or_no(table.attributes[name].commonest)
            template = language(OTHER).fact if is_answer or is_plural else grammar.fact
            labels = {"column": split(column), "Column": split(column.capitalize())}
            yield _words(template, labels | {"value": words})

    def _tidied(self, name: str, value: Value) -> Value:
        if not isinstance(value, str):
            return value
        value = visible(value) or value
        if name == self.slots.get("audience"):
            return re.sub(r"['’]s$", "", value)
        is_kind = name != self.title and name in (self.slots.get("range"), self.slots.get("thing"))
        return value.rpartition(" > ")[2] if is_kind else value  # of "Clothing > Coats"

    @cached_property
    def _lower_case(self) -> dict[str, str]:
        """Each word's spelling, also by its form without accents, which capitals often lose."""
        accented = {without_accents(word): word for word in self.lower_case if not word.isascii()}
        return {word: word for word in self.lower_case} | accented

    def _recased(self, value: Value) -> Value:
        """In lower case if all its words are ordinary ones, and otherwise as it is typed."""
        if not isinstance(value, str):
            return tuple(str(self._recased(item)) for item in value)

        def lower(word: str) -> str:
            if value.isupper():
                return self._lower_case.get(word.lower(), word)
            # A word in capitals among others is an abbreviation, as "IT" is.
            return word.lower() if word.istitle() and word.lower() in self._lower_case else word

        lowered = _LETTERS.sub(lambda word: lower(word[0]), value)
        return lowered if all(word.islower() for word in _LETTERS.findall(lowered)) else value


def _phrases(table: Schema, facts: Facts, grammar: Language) -> dict[str, list[str]]:
    """Each attribute's value as words: its placeholders, and its worded values as they are."""
    said: dict[str, list[str]] = {}
    for slot, own, seen in zip(table.slots, facts, table.for_listener(facts), strict=True):
        if own == ABSENT or slot.attribute == ACT:
            continue
        if seen == PLACED:
            assert slot.placeholder is not None
            words = [placeholder_word(slot.placeholder)]
        else:
            value = slot.value(own)
            answer = canonical(value)
            words = split(grammar.answers.get(answer, answer) if is_yes_or_no(value) else value)
        earlier = [*said[slot.attribute], ","] if slot.attribute in said else []
        said[slot.attribute] = earlier + words
    return said


@cache
def _required_slots(template: str) -> list[str]:
    return _SLOT.findall(_OPTIONAL.sub("", template))


@cache
def _split_piece(piece: str, spaced: bool) -> list[str]:
    """A template's own words, which every row that uses it would otherwise split again."""
    return split(piece, spaced=spaced)


def _words(template: str, phrases: Mapping[str, Sequence[str]]) -> list[str]:
    words: list[str] = []
    for at, piece in enumerate(_SLOT.split(template)):
        if at % 2:
            words += phrases[piece]
        elif piece:
            words += _split_piece(piece, not words or piece[0] == " ")
    return words


def _holds(whole: str, part: Value) -> bool:
    if not isinstance(part, str) or part.casefold() not in whole.casefold():
        return False  # most rows end here, without the cost of compiling a pattern
    return bool(re.search(rf"(?i)(?<!\w){re.escape(part)}(?!\w)", whole))


def _without_maker_and_audience(cells: Mapping[str, str], grammar: Language) -> str:
    """The thing in a title: "Blue Shirt" in "Acme Men Blue Shirt"."""
    thing = cells["thing"]
    if (maker := cells.get("maker")) and maker.casefold() in thing.casefold():
        thing = re.sub(rf"^{re.escape(maker)}(?:['’]s)?[\s:,|–-]+", "", thing, flags=re.IGNORECASE)
    if grammar.names_people(audience := cells.get("audience", "")):
        word = rf"(?<!\S){re.escape(audience)}(?:['’]s)?\s+"
        thing = re.sub(word, "", thing, count=1, flags=re.IGNORECASE)
    return " ".join(thing.split()) or cells["thing"]
