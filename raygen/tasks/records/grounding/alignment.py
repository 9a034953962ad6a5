"""Delexicalise a text: replace the values that it repeats with placeholders."""

from collections import defaultdict
from dataclasses import dataclass

from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.codec import GLUE, Codec
from raygen.tasks.records.table.schema import Values, is_placeholder, placeholder_word
from raygen.text.words import Phrase, key, phrase


@dataclass(frozen=True)
class Alignment:
    words: list[str]
    said: list[str]  # each of `words` as the text has it: joined, they are the text
    facts: Facts  # PLACED for each placeholder, and the worded class of the row's other values
    unplaced: frozenset[str]  # attributes with a value that only a placeholder could have stated
    foreign: frozenset[str]  # attributes of which the text repeats some other row's value
    crowded: bool  # the text has more values of an attribute than there are placeholders

    @property
    def fillers(self) -> dict[int, str]:
        """What the text has for each placeholder."""
        pairs = zip(self.words, self.said, strict=True)
        return {int(w[1:-1]): said.strip() for w, said in pairs if is_placeholder(w) and w != GLUE}


def align(codec: Codec, values: Values, words: list[str], *, foreign: bool = True) -> Alignment:
    """With `foreign`, other rows' values become placeholders too. Raises `BadRow`."""
    table = codec.table
    items = {name: table.attributes[name].items(value) for name, value in values.items()}
    copied = {name: each for name, each in items.items() if table.attributes[name].copied}
    own, others = codec.finder.find(copied, words)
    others = others if foreign else []

    facts, unplaced, crowded = [ABSENT] * len(table.slots), set(), False
    mentioned = {(mention.attribute, mention.value) for mention in own}
    for name, each in items.items():
        attribute = table.attributes[name]
        if attribute.keyword and attribute.keyword not in map(key, words):
            unplaced.add(name)
            each = tuple(item for item in each if not table.worded(name, item))
        for item in each:
            if (name, item) in mentioned:
                continue
            if attribute.is_copied(item) and not table.worded(name, item):
                unplaced.add(name)
            else:
                slot, facts_class = table.worded(name, item) or table.refuse(name, item)
                facts[slot] = facts_class

    result: list[str] = []
    said: list[str] = []
    seen: defaultdict[str, dict[Phrase, int]] = defaultdict(dict)
    done = 0
    for start, end, name, value in sorted(own + others):
        # A list's items are numbered in the text's order, so that a speaker learns to count them.
        number = seen[name].setdefault(phrase(value), len(seen[name]))
        crowded |= number >= len(table.placeholders[name])
        placeholder = table.placeholders[name][: number + 1][-1]
        slot = table.placed_slots[placeholder]
        facts[slot] = table.slots[slot].placed_class(value)

        result += words[done:start]
        said += words[done:start]
        if codec.english and result[-1:] in ([" an"], [" An"]):
            result[-1] = result[-1][:-1]  # "a" or "an" is chosen when the value is put back
        if not words[start].startswith(" "):
            result.append(GLUE)
            said.append("")
        result.append(placeholder_word(placeholder))
        said.append("".join(words[start:end]))
        done = end
    rest, strangers = words[done:], frozenset(mention.attribute for mention in others)
    return Alignment(
        result + rest, said + rest, tuple(facts), frozenset(unplaced), strangers, crowded
    )
