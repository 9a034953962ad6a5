"""A training text as claims: its clauses, each with the facts of its row that it mentions."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from raygen.tasks.records.grounding.alignment import Alignment
from raygen.tasks.records.grounding.cues import Cues
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, Schema, Values, is_placeholder
from raygen.text.clauses import clauses, core, sentences
from raygen.text.language import Language
from raygen.text.words import key


@dataclass(frozen=True, slots=True, eq=False)
class Clause:
    words: tuple[str, ...]  # with placeholders for copied values
    said: tuple[str, ...]  # each of the words as the text has it
    core: range  # its words without those that join it to other clauses
    values: Values  # the row's
    placed: frozenset[str]  # the attributes whose values it repeats
    cued: frozenset[str]  # those of the row's that it may be putting in other words
    content: tuple[str, ...]  # the keys of the other words that could claim something
    foreign: bool  # it may repeat another row's value
    conversation: bool  # it is part of a question or an opinion, in a dialogue

    @property
    def mentions(self) -> frozenset[str]:
        return self.placed | self.cued

    @property
    def text(self) -> str:
        return "".join(self.said[self.core.start : self.core.stop]).strip()


Sentence = list[Clause]


def read_claims(
    table: Schema, cues: Cues, grammar: Language, values: Values, alignment: Alignment
) -> list[Sentence]:
    words, owners = alignment.words, table.placeholder_owners
    audible = table.audible(alignment.facts)

    def clause(span: range, conversation: bool) -> Clause:
        own = tuple(words[span.start : span.stop])
        placed = frozenset(owners[word] for word in own if word in owners)
        # A speaker cannot see which value a placeholder stands for, so words that go with a value
        # that the text repeats are not a mention of it.
        cued = (table.slots[slot].attribute for slot in cues.cued(own) if audible[slot] > PLACED)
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
            conversation=conversation,
        )

    def is_conversation(sentence: range) -> bool:
        keys = {key(words[at]) for at in sentence}
        return ACT in values and ("?" in keys or not keys.isdisjoint(grammar.personal))

    return [
        [clause(span, is_conversation(each)) for span in clauses(words, each, grammar)]
        for each in sentences(words)
    ]


def content_words(words: Sequence[str], grammar: Language) -> tuple[str, ...]:
    """Words, numbers and signs such as "£" and "%", but no function words or placeholders."""
    keys = (key(word) for word in words if not is_placeholder(word))
    return tuple(each for each in keys if each not in grammar.function_words and _has_sense(each))


def _has_sense(word: str) -> bool:
    return word == "%" or any(unicodedata.category(char)[0] in "LNS" for char in word)
