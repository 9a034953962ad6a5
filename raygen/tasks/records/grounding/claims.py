"""Split a training text into clauses, each with the facts of its row that it mentions."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from raygen.tasks.records.grounding.alignment import Alignment
from raygen.tasks.records.grounding.cues import Cues
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, Values, is_placeholder
from raygen.text.clauses import clauses, core, sentences
from raygen.text.language import Language
from raygen.text.words import key


@dataclass(frozen=True, slots=True, eq=False)
class Clause:
    words: tuple[str, ...]  # with placeholders for copied values
    said: tuple[str, ...]  # each of the words as the text has it
    core: range  # its words without the punctuation and connectives around them
    values: Values  # the row's
    placed: frozenset[str]  # the attributes whose values it repeats
    cued: frozenset[str]  # the row's attributes that it may be paraphrasing
    content: tuple[str, ...]  # the keys of its other words that could claim something
    foreign: bool  # it may repeat another row's value
    conversation: bool  # it is part of a question or an opinion, in a dialogue
    opens: bool  # it is the first clause of its sentence

    @property
    def mentions(self) -> frozenset[str]:
        return self.placed | self.cued

    @property
    def text(self) -> str:
        return "".join(self.said[self.core.start : self.core.stop]).strip()


Sentence = list[Clause]


class SplitText(NamedTuple):
    values: Values
    sentences: list[Sentence]

    @property
    def clauses(self) -> list[Clause]:
        return [clause for sentence in self.sentences for clause in sentence]


def split_text(cues: Cues, grammar: Language, values: Values, alignment: Alignment) -> SplitText:
    table, words = cues.table, alignment.words
    owners, classes = table.placeholder_owners, table.for_listener(alignment.facts)

    def clause(span: range, sentence: range) -> Clause:
        own = tuple(words[span.start : span.stop])
        placed = frozenset(owners[word] for word in own if word in owners)
        # A speaker cannot see which value a placeholder stands for, so the words that go with a
        # repeated value do not count as a mention of it.
        cued = (table.slots[slot].attribute for slot in cues.cued(own) if classes[slot] > PLACED)
        keys = set(map(key, own))
        named = (name for name in values if table.attributes[name].keyword in keys)
        return Clause(
            words=own,
            said=tuple(alignment.said[span.start : span.stop]),
            core=core(own, grammar),
            values=values,
            placed=placed,
            cued=frozenset([*cued, *named]) - {ACT},
            content=content_words(own, grammar),
            foreign=not placed.isdisjoint(alignment.foreign),
            conversation=ACT in values and is_conversation(words, sentence, grammar),
            opens=span.start == sentence.start,
        )

    found = [[clause(span, s) for span in clauses(words, s, grammar)] for s in sentences(words)]
    return SplitText(values, found)


def is_conversation(words: Sequence[str], sentence: range, grammar: Language) -> bool:
    """Whether the sentence is a question, or is in the first or second person."""
    return any(key(words[at]) == "?" or key(words[at]) in grammar.personal for at in sentence)


def content_words(words: Sequence[str], grammar: Language) -> tuple[str, ...]:
    """Words, numbers and signs such as "£" and "%", but no function words or placeholders."""
    keys = (key(word) for word in words if not is_placeholder(word))
    return tuple(each for each in keys if each not in grammar.function_words and _has_sense(each))


def _has_sense(word: str) -> bool:
    return word == "%" or any(unicodedata.category(char)[0] in "LNS" for char in word)
