"""A text beside its record: placeholders for the values that it repeats, and what is left over."""

from dataclasses import dataclass

from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.codec import GLUE, Codec
from raygen.tasks.records.table.mentions import Mention
from raygen.tasks.records.table.schema import Values, is_placeholder, placeholder_word
from raygen.text.words import key, phrase


@dataclass(frozen=True)
class Alignment:
    words: list[str]
    said: list[str]  # each of `words` as the text has it: joined, they are the text
    # Placed for each placeholder in `words`; for the row's other values, their worded class.
    facts: Facts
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
            each = [item for item in each if not table.worded(name, item)]  # type: ignore[assignment]
        for item in each:
            if (name, item) in mentioned:
                continue
            if attribute.is_copied(item) and not table.worded(name, item):
                unplaced.add(name)
            else:
                slot, facts_class = table.worded(name, item) or table.refuse(name, item)
                facts[slot] = facts_class

    placed: list[tuple[Mention, int]] = []
    order: dict[str, list[tuple[str, ...]]] = {}
    for mention in sorted(own + others):
        # The items of a list are numbered as the text has them, so a speaker learns to count.
        seen, placeholders = order.setdefault(mention.attribute, []), table.placeholders
        if phrase(mention.value) not in seen:
            seen.append(phrase(mention.value))
        number, last = seen.index(phrase(mention.value)), len(placeholders[mention.attribute]) - 1
        crowded |= number > last
        placeholder = placeholders[mention.attribute][min(number, last)]
        slot = table.placed_slots[placeholder]
        facts[slot] = table.slots[slot].placed_class(mention.value)
        placed.append((mention, placeholder))

    return Alignment(
        *_with_placeholders(words, placed, codec.english),
        tuple(facts),
        frozenset(unplaced),
        frozenset(mention.attribute for mention in others),
        crowded,
    )


def _with_placeholders(
    words: list[str], placed: list[tuple[Mention, int]], english: bool
) -> tuple[list[str], list[str]]:
    result: list[str] = []
    said: list[str] = []
    done = 0
    for mention, placeholder in placed:
        result += words[done : mention.start]
        said += words[done : mention.start]
        if english and result and result[-1] in (" an", " An"):
            result[-1] = result[-1][:-1]  # which of the two it is depends on the value
        if not words[mention.start].startswith(" "):
            result.append(GLUE)
            said.append("")
        result.append(placeholder_word(placeholder))
        said.append("".join(words[mention.start : mention.end]))
        done = mention.end
    return result + words[done:], said + words[done:]
