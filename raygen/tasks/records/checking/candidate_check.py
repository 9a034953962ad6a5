"""The check of one of the speaker's candidates, which calls no entailment model."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from raygen.checkers.verdict import NUMBER, REPETITION
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.checking.verdict import Verdict, judge
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table.mentions import Lexicon
from raygen.tasks.records.table.schema import PLACED
from raygen.text.words import key


@dataclass(frozen=True)
class Reading:
    """What a text is heard to say. It is judged only when asked, as most candidates never are."""

    codec: Codec
    words: tuple[str, ...]
    expected: Facts
    predicted: Facts  # by the listener
    has_new_word: bool  # as only a pretrained speaker's can
    is_plain: bool = False  # it was made from the facts by rule, and so says just those

    @cached_property
    def heard(self) -> Facts:
        """A value's own words state it, though the listener may take them for everyday words."""
        if not self._repeated:
            return self.predicted
        slots = zip(self.codec.table.slots, self.expected, self.predicted, strict=True)
        return tuple(
            own if said == ABSENT and slot.attribute in self._repeated else said
            for slot, own, said in slots
        )

    @cached_property
    def verdict(self) -> Verdict:
        table = self.codec.table
        return judge(table, self.expected, [self.heard], foreign=self.surplus, unplaced=self.unsaid)

    @cached_property
    def unsupported(self) -> list[range]:
        wordings = self.codec.wordings
        if wordings is None or self.is_plain:
            return []
        return wordings.unsupported(self.words, set(self.codec.table.stated(self.expected)))

    @cached_property
    def surplus(self) -> set[str]:
        """Attributes of which it has some training row's value, a stray number, or a repetition."""
        stray = self.has_new_word and self.codec.has_stray_number(self.words)
        marks = [NUMBER] * stray + [REPETITION] * self._repeats_a_fact()
        return self._spelled_out[0].union(marks)

    @cached_property
    def unsaid(self) -> set[str]:
        """Attributes that the listener may only have guessed, since no word states them."""
        codec = self.codec
        if self.is_plain or not codec.guessed:
            return set()
        said = {codec.keywords.get(key(word)) for word in self.words}
        said.update(self._repeated)
        return set(codec.guessed).intersection(codec.table.stated(self.expected)) - said

    @property
    def is_loose(self) -> bool:
        """Whether it uses a value as an everyday word, which a reader may take for a fact."""
        return self._spelled_out[1]

    @cached_property
    def _repeated(self) -> set[str]:
        """The attributes that the listener may guess, and whose value is in the text as it is."""
        guessed = self.codec.guessed
        if not guessed:
            return set()
        values = {
            slot.attribute: [slot.value(own)]
            for slot, own in zip(self.codec.table.slots, self.expected, strict=True)
            if own > PLACED and slot.attribute in guessed
        }
        return {mention.attribute for mention in Lexicon(values).matches(self.words)}

    @cached_property
    def _spelled_out(self) -> tuple[set[str], bool]:
        return (set(), False) if self.is_plain else self.codec.finder.spelled_out(self.words)

    def _repeats_a_fact(self) -> bool:
        """In two clauses. The search itself keeps a copied value from being said twice."""
        codec = self.codec
        if self.is_plain or codec.wordings is None or not codec.keywords:
            return False
        times = Counter(
            name
            for clause in codec.wordings.clauses(self.words)
            for name in {codec.keywords.get(key(self.words[at])) for at in clause}
            if name and codec.table.attributes[name].separator is None
        )
        return any(count > 1 for count in times.values())
