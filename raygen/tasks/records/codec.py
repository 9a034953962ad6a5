"""All that a model folder keeps to turn rows and texts into ids, and ids into text."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

from pydantic import BaseModel

from raygen.checkers.entailment import Pinned
from raygen.decoding.interfaces import Tokens
from raygen.errors import BadRow
from raygen.models.shape import UNKNOWN, Facts
from raygen.tasks.records.checking.wordings import Wordings
from raygen.tasks.records.plain import Plain
from raygen.tasks.records.table.markers import without_markers
from raygen.tasks.records.table.mentions import Finder
from raygen.tasks.records.table.notation import Value, quoted
from raygen.tasks.records.table.schema import Attribute, Schema, Values, placeholder_word
from raygen.text.articles import agree
from raygen.text.words import is_numeral, key

FIRST_PLACEHOLDER = UNKNOWN + 1
GLUE = "<glue>"  # goes before a placeholder that follows no space, as in "£<0>"


class Codec(BaseModel):
    attributes: list[Attribute]
    ignored: list[str] = []  # training columns that are not stated; some may be attributes
    input_column: str | None = None  # the column of name[value] lists, if training had one
    english: bool = True  # whether to make "a" and "an" agree with a copied value
    words: list[str] = []
    max_length: int = 0  # in tokens
    widest: int = 0  # the most attributes that training texts commonly state
    anchors: list[str] = []  # attributes that every part of a divided text must state
    subject: list[str] = []  # attributes that the first part of a text must state
    needed_by: dict[str, list[str]] = {}  # for each copied subject, what is never said without it
    supporting: list[str] = []  # columns that need not be stated whole, but support claims
    constants: dict[str, str] = {}  # unstated columns that never varied in training
    keywords: dict[str, str] = {}  # words that state a paraphrased attribute, with that attribute
    guessed: list[str] = []  # attributes that the listener may predict though no word states them
    # With `data.grounded: false` this is off, and the next three are None. They are also None in
    # format 1, whose texts are checked by the entailment model as they are written.
    checks_claims: bool = True
    checker: Pinned | None = None
    wordings: Wordings | None = None
    plain: Plain | None = None

    def updated(self, **changes: Any) -> "Codec":
        """Unlike `model_copy`, this does not carry the cached properties over."""
        return Codec.model_validate(self.model_dump() | changes)

    @cached_property
    def table(self) -> Schema:
        return Schema(self.attributes)

    @cached_property
    def finder(self) -> Finder:
        return Finder({a.name: a.statistics for a in self.attributes if a.copied})

    @cached_property
    def vocabulary(self) -> list[str]:
        placeholders = map(placeholder_word, range(len(self.table.placed_slots)))
        return ["<end>", "<unknown>", *placeholders, GLUE, *self.words]

    @cached_property
    def numerals(self) -> set[str]:
        """The numerals that the training texts use for something other than a copied value."""
        return {key(word) for word in self.words if is_numeral(word)}

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.vocabulary)}

    def tokens(self, words: Sequence[str]) -> Tokens:
        return tuple(map(self._ids.get, words, repeat(UNKNOWN)))

    def has_stray_number(self, words: Sequence[str]) -> bool:
        return any(is_numeral(word) and key(word) not in self.numerals for word in words)

    def to_state(self, values: Values) -> dict[str, Value]:
        """The row's values that a text should state. Raises `BadRow`."""
        attributes = self.table.attributes
        wanted = (name for name in values if name not in self.ignored)
        read = {name: without_markers(attributes[name], values[name]) for name in wanted}
        return {name: value for name, value in read.items() if value is not None}

    def encode(self, values: Values) -> tuple[Facts, dict[int, str]]:
        """The facts for the speaker, and each placeholder's value. Raises `BadRow`."""
        if self.plain is None and (gap := self.gap(values)):
            name, other = gap
            raise BadRow(f"{name} is empty, and training's texts never state {other} without it")
        self._require_numbers(values)
        return self.table.encode(self.plain.adapt(values) if self.plain else values)

    @cached_property
    def _numeric(self) -> set[str]:
        plainly = self.plain.attributes if self.plain else ()
        return {a.name for a in self.attributes if a.numeric and a.name not in plainly}

    def _require_numbers(self, values: Values) -> None:
        """Wording that was learned for numbers, such as "£X" or "X rooms", suits nothing else."""
        for name in self._numeric.intersection(values):
            for item in self.table.attributes[name].items(values[name]):
                signs = set(filter(_is_currency, item))
                if item.startswith("-") or any(map(str.isalpha, item)):
                    raise BadRow(f"{quoted(name, item)} is not a number like those in training")
                if signs and (used := set(filter(_is_currency, "".join(self.words)))) - signs:
                    own = " or ".join(sorted(used))
                    raise BadRow(f"{quoted(name, item)} is not in {own}, as training's texts are")

    def gap(self, stated: Collection[str]) -> tuple[str, str] | None:
        """An empty attribute, and one that training's texts never state without it.

        The speaker would fill the gap in its sentence with any word.
        """
        pairs = ((name, other) for name, others in self.needed_by.items() for other in others)
        return next(((n, other) for n, other in pairs if n not in stated and other in stated), None)

    def text(self, words: Sequence[str], fillers: Mapping[int, str]) -> str:
        """The readable text, with each placeholder's value in its place."""
        text, glued, after_value = "", False, False
        for word in words:
            value = fillers.get(self._ids.get(word, UNKNOWN) - FIRST_PLACEHOLDER)
            if value is None:
                if word != GLUE and not (after_value and _repeats(text[-1], word)):
                    text += word
            elif glued:
                if not after_value and _repeats(text[-1:], value[0]):
                    text = text[:-1]
                text += value
            elif self.english and not after_value:
                text = agree(f"{text} ", value) + value
            else:
                text += f" {value}"
            glued, after_value = word == GLUE, value is not None or (word == GLUE and after_value)
        return text.strip()


def _is_currency(char: str) -> bool:
    return unicodedata.category(char) == "Sc"


def _repeats(last: str, mark: str) -> bool:
    """Whether a value and the text beside it both have a sign, as "£" and "£20" do."""
    is_sign = len(mark) == 1 and (mark in "%°#" or _is_currency(mark))
    return (is_sign and mark == last) or (mark == "." and last in (".", "!", "?"))
