"""A table's attributes, and a record as the models see it: one class for each slot."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import getitem

from pydantic import BaseModel, Field

from raygen.errors import BadRow
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.table.mentions import MatchStatistics
from raygen.tasks.records.table.notation import ACT, Value, quoted
from raygen.text.language import language
from raygen.text.words import canonical, is_number, key

Values = Mapping[str, Value]  # a row's attributes; one with no value is left out

PLACED = 1  # the class of a slot whose value the text holds as a placeholder
_FIRST_WORDED = 2
_MAX_LISTED = 12  # known values in an error, so that it stays one line


def placeholder_word(placeholder: int) -> str:
    """No word of a text looks like this, as `words.split` would cut it in three."""
    return f"<{placeholder}>"


def is_placeholder(word: str) -> bool:
    """`GLUE` counts as a placeholder too."""
    return word[0] == "<" and len(word) > 1


class Attribute(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """The aliases are the keys in model folders."""

    name: str
    copied: bool
    separator: str | None = None  # between the items of a list
    placeholders: int = 0  # one for a copied value; for a list, one for each item
    repeats: int = 1  # how often a text usually says a copied value
    worded: list[str] = []  # values that texts paraphrase; all of them, if it is not copied
    never_copied: list[str] = []  # values of a copied attribute that texts hardly ever repeat
    unsaid: list[str] = []  # values that texts do not mention, as they may not "no" or "n/a"
    repeated_markers: list[str] = []  # markers such as "NA" that texts state, and so are values
    # Copied values that change the words around them, as "1" does. With a `language`, it holds that
    # language's forms of a noun instead, such as "plural".
    context_sensitive: list[str] = Field([], alias="bending")
    language: str | None = None
    whole: bool = False  # texts write its numbers without decimals, so a cell's "3.0" means 3
    often_empty: bool = False  # in training, so the speaker has learned to do without it
    commonest: str = ""
    keyword: str | None = None  # the word that states a value which never varied in training
    statistics: MatchStatistics = Field(MatchStatistics(), alias="habits")

    @property
    def is_graded(self) -> bool:
        """Whether it has one value in each row, which texts paraphrase."""
        return not self.copied and self.separator is None and self.name != ACT

    @property
    def numeric(self) -> bool:
        """Whether it is copied, and training had only numbers in it."""
        found = self.statistics
        known = [self.commonest, *found.unambiguous, *found.ambiguous, *found.shared]
        return self.copied and all(is_number(key(value)) for value in known)

    def items(self, value: Value | None) -> tuple[str, ...]:
        """The cell's value, or the items of its list, without those that are left unsaid."""
        if value is None:
            return ()
        if self.separator is None:
            items = [value if isinstance(value, str) else join_list(value)]
        else:
            parts = value.split(self.separator) if isinstance(value, str) else value
            items = list(dict.fromkeys(item for part in parts if (item := part.strip()))) or [""]
        return tuple([i for i in items if not _is_among(i, self.unsaid)] if self.unsaid else items)

    def is_copied(self, item: str) -> bool:
        return self.copied and bool(item) and not _is_among(item, self.never_copied)


@dataclass(frozen=True)
class Slot:
    """One input of the speaker, and one classifier of the listener.

    Its classes are absent, placed, each worded value, and then each context-sensitive value, which
    is placed too. An attribute is one slot; a list has one for each placeholder and worded item.
    """

    attribute: str
    placeholder: int | None
    worded: Sequence[str] = ()
    context_sensitive: Sequence[str] = ()
    language: str | None = None

    @property
    def listener_classes(self) -> int:
        """The listener has no context-sensitive classes, since it sees only the placeholder."""
        return _FIRST_WORDED + len(self.worded)

    def value(self, worded_class: int) -> str:
        return self.worded[worded_class - _FIRST_WORDED]

    def describe(self, facts_class: int) -> str:
        """For a prompt, where a placed value is only "X"."""
        if facts_class >= self.listener_classes:
            return f"X ({self.context_sensitive[facts_class - self.listener_classes]})"
        return "X" if facts_class == PLACED else self.value(facts_class) or "?"

    def placed_class(self, item: str) -> int:
        if self.context_sensitive:
            context = language(self.language).form(item) if self.language else canonical(item)
            if context in self.context_sensitive:
                return self.listener_classes + self.context_sensitive.index(context)
        return PLACED


class Schema:
    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self.attributes = {attribute.name: attribute for attribute in attributes}
        self.slots: list[Slot] = []
        self.placed_slots: list[int] = []  # the slot of each placeholder
        self.placeholders: dict[str, list[int]] = {name: [] for name in self.attributes}
        self._worded: dict[tuple[str, str], tuple[int, int]] = {}  # to the slot and the class
        for attribute in attributes:
            self._add_slots(attribute)
        self.placeholder_owners = {
            placeholder_word(each): name for name, own in self.placeholders.items() for each in own
        }
        self._owners = [slot.attribute for slot in self.slots]
        self.classes = [slot.listener_classes + len(slot.context_sensitive) for slot in self.slots]
        self.listener_classes = [slot.listener_classes for slot in self.slots]
        self._for_listener = [
            [*range(slot.listener_classes), *[PLACED] * len(slot.context_sensitive)]
            for slot in self.slots
        ]

    def encode(self, values: Values) -> tuple[Facts, dict[int, str]]:
        """The facts to state, and the value that each of their placeholders stands for."""
        facts, fillers = [ABSENT] * len(self.slots), {}
        for name, value in values.items():
            attribute, copied = self.attributes[name], []
            for item in attribute.items(value):
                if attribute.is_copied(item):
                    copied.append(_without_decimals(item) if attribute.whole else item)
                else:
                    slot, facts_class = self.worded(name, item) or self.refuse(name, item)
                    facts[slot] = facts_class
            for placeholder, item in self._share_out(name, copied) if copied else ():
                slot = self.placed_slots[placeholder]
                facts[slot], fillers[placeholder] = self.slots[slot].placed_class(item), item
        return tuple(facts), fillers

    def worded(self, name: str, item: str) -> tuple[int, int] | None:
        """The slot and class of a value that the texts have words for."""
        return self._worded.get((name, canonical(item)))

    def refuse(self, name: str, item: str) -> tuple[int, int]:
        known = ", ".join(self.attributes[name].worded[:_MAX_LISTED]) or "none"
        raise BadRow(f"{quoted(name, item)} was never seen in training (known values: {known})")

    def for_listener(self, facts: Facts) -> Facts:
        """The facts in the listener's classes."""
        return tuple(map(getitem, self._for_listener, facts))

    def form(self, name: str, facts: Facts) -> int:
        """Which of its language's forms an attribute's value has: 0 if that is not known."""
        at = self.placed_slots[self.placeholders[name][0]]
        slot = self.slots[at]
        return max(facts[at] - slot.listener_classes, 0) if slot.language else 0

    def asks(self, facts: Facts) -> bool:
        """Whether the facts ask about an attribute, as `name[]` does in a dialogue act."""
        worded = zip(self.slots, self.for_listener(facts), strict=True)
        return any(own > PLACED and not slot.value(own) for slot, own in worded)

    def stated(self, facts: Facts) -> list[str]:
        """The attributes that have a value, the dialogue act aside."""
        names = dict.fromkeys(compress(self._owners, facts))  # `ABSENT` is 0
        names.pop(ACT, None)
        return list(names)

    def only(self, facts: Facts, names: Collection[str]) -> Facts:
        """The facts with all other attributes dropped. The dialogue act stays."""
        return tuple(
            c if slot.attribute in names or slot.attribute == ACT else ABSENT
            for slot, c in zip(self.slots, facts, strict=True)
        )

    def _share_out(self, name: str, items: list[str]) -> list[tuple[int, str]]:
        """A list longer than any in training puts its surplus in the first placeholder."""
        placeholders = self.placeholders[name]
        if (surplus := len(items) - len(placeholders)) > 0:
            join = ", ".join if len(placeholders) > 1 else join_list
            items = [join(items[: surplus + 1]), *items[surplus + 1 :]]
        return list(zip(placeholders, items, strict=False))

    def _add_slots(self, attribute: Attribute) -> None:
        name, first = attribute.name, len(self.placed_slots)
        self.placeholders[name] = own = list(range(first, first + attribute.placeholders))
        if attribute.separator is None:
            contexts = [canonical(value) for value in attribute.context_sensitive]
            slots = [
                Slot(name, first if own else None, attribute.worded, contexts, attribute.language)
            ]
        else:
            slots = [Slot(name, placeholder) for placeholder in own]
            slots += [Slot(name, None, [item]) for item in attribute.worded]
        for index, slot in enumerate(slots, start=len(self.slots)):
            if slot.placeholder is not None:
                self.placed_slots.append(index)
            for facts_class, item in enumerate(slot.worded, start=_FIRST_WORDED):
                self._worded[name, canonical(item)] = (index, facts_class)
        self.slots += slots


def join_list(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def _without_decimals(item: str) -> str:
    return item.removesuffix(".0") if is_number(item) else item


def _is_among(item: str, values: Sequence[str]) -> bool:
    return bool(values) and canonical(item) in map(canonical, values)
