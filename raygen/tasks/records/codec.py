"""All that a model folder keeps to turn rows and texts into ids, and ids into text."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from pydantic import BaseModel

from raygen.decoding.interfaces import Tokens
from raygen.models.shape import UNKNOWN
from raygen.tasks.articles import agree
from raygen.tasks.records.mentions import Finder
from raygen.tasks.records.schema import Attribute, Schema

FIRST_PLACEHOLDER = UNKNOWN + 1
GLUE = "<glue>"  # goes before a placeholder that follows no space, as in "£<0>"


def placeholder_word(placeholder: int) -> str:
    """No word of a text looks like this, as `words.split` would cut it in three."""
    return f"<{placeholder}>"


class Codec(BaseModel):
    attributes: list[Attribute]
    ignored: list[str] = []  # training's other columns
    input_column: str | None = None  # the column of name[value] lists, if training had one
    english: bool = True  # whether to make "a" and "an" agree with a copied value
    words: list[str] = []
    max_length: int = 0  # in tokens
    widest: int = 0  # the most attributes that training texts commonly state
    anchors: list[str] = []  # attributes that a text never goes without
    subject: list[str] = []  # attributes that a text's opening never goes without

    @cached_property
    def table(self) -> Schema:
        return Schema(self.attributes)

    @cached_property
    def finder(self) -> Finder:
        return Finder({a.name: a.habits for a in self.attributes if a.copied})

    @cached_property
    def vocabulary(self) -> list[str]:
        placeholders = map(placeholder_word, range(len(self.table.placed_slots)))
        return ["<end>", "<unknown>", *placeholders, GLUE, *self.words]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: token for token, word in enumerate(self.vocabulary)}

    def tokens(self, words: Sequence[str]) -> Tokens:
        return tuple(self._ids.get(word, UNKNOWN) for word in words)

    def text(self, tokens: Tokens, fillers: Mapping[int, str]) -> str:
        """The readable text, with each placeholder's value in its place."""
        text, space, after_value = "", " ", False
        for token in tokens:
            word, value = self.vocabulary[token], fillers.get(token - FIRST_PLACEHOLDER)
            if value is not None:
                before = text + space
                text = (agree(before, value) if self.english else before) + value
            elif word != GLUE and not (after_value and word == "." and text[-1] in ".!?"):
                text += word
            space, after_value = "" if word == GLUE else " ", value is not None
        return text.strip()
