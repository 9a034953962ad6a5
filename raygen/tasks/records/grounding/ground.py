"""Keep of the training texts only what their rows support, and plan to state the rest plainly."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from raygen.checkers.entailment import Entailment
from raygen.checkers.statements import column_words
from raygen.config import Data
from raygen.errors import BadRow, Refused
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.alignment import Alignment, align
from raygen.tasks.records.grounding.claims import Clause, Sentence, content_words, read_claims
from raygen.tasks.records.grounding.conventions import find_paraphrases, find_units
from raygen.tasks.records.grounding.cues import Cues
from raygen.tasks.records.grounding.cutting import Cutter
from raygen.tasks.records.grounding.layout import plan_plain
from raygen.tasks.records.grounding.support import Support, measure_support
from raygen.tasks.records.grounding.trust import Examiner, Trust
from raygen.tasks.records.plain import Plain
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.reading import Examples
from raygen.tasks.records.table.schema import Attribute, Values
from raygen.tasks.records.table.splits import Example
from raygen.tasks.splits import MAX_TEXT_WORDS
from raygen.text.language import language
from raygen.text.words import canonical, least_uses, split

log = logging.getLogger(__name__)

_USABLE = 0.1  # the share of a fact's texts that must still state it, for a speaker to learn how
_USABLE_OPENINGS = 0.25
_LEAST_TEXTS = 5


@dataclass(frozen=True)
class _Text:
    values: Values
    sentences: list[Sentence]

    @property
    def clauses(self) -> list[Clause]:
        return [clause for sentence in self.sentences for clause in sentence]


def ground(
    examples: Examples, data: Data, entailment: Entailment, seed: int
) -> tuple[Examples, Support]:
    """The examples with their texts cut, and with a codec that says what is stated plainly."""
    grounder = _Grounder(examples, data, entailment, random.Random(seed))
    return grounder.cut_examples(), grounder.support()


class _Grounder:
    def __init__(
        self, examples: Examples, data: Data, entailment: Entailment, rng: random.Random
    ) -> None:
        self._examples, self._entailment, self._mends = examples, entailment, data.mend
        self._codec = codec = Codec.model_validate(examples.codec.model_dump())
        self._grammar = language(examples.language)
        self._subject = examples.roles.get("name")

        aligned = _aligned(codec, examples.training, codec.table.attributes)
        if not aligned:
            raise Refused(f"every training text is over {MAX_TEXT_WORDS} words: check data.target")
        pairs = [(alignment.facts, alignment.words) for _, alignment in aligned]
        self._cues = Cues(codec.table, pairs)
        # Before the cut, or a value whose wording is cut would seem to be passed over in silence.
        for name, value in self._cues.attest(pairs).unsaid if data.mend else ():
            attribute = codec.table.attributes[name]
            if name not in examples.roles.values() and not attribute.is_copied(value):
                attribute.unsaid.append(value)
        self._texts = [self._read(*each) for each in aligned]
        clauses = [clause for text in self._texts for clause in text.clauses]
        self._cutter = Cutter(self._grammar, clauses)

        self._trust = Trust()
        for name in codec.table.attributes:
            self._trust.add(content_words(split(column_words(name)), self._grammar), name)
        self._conventions: dict[str, str] = {}  # by attribute, an example to show the user
        units = {a.name: find_units(codec.table, a.name, clauses) for a in codec.attributes}
        self._trust_conventions(units, clauses)
        pools = self._pools()
        examiner = Examiner(codec, self._grammar, self._subject, pools, units, entailment, rng)
        examiner.examine(self._trust, clauses, max(least_uses(len(self._texts)), 3))
        # The attributes that the texts really express, and do not merely go with.
        self._expressed = {
            a.name
            for a in codec.attributes
            if a.copied
            or a.name in self._conventions
            or ACT in codec.table.attributes
            or examiner.confirms(a.name, self._paraphrases_of(a.name, clauses))
        }

    def cut_examples(self) -> Examples:
        examples, table = self._examples, self._codec.table
        unusable, unworded = self._seldom_stated()
        kept = [self._cut(text, self._expressed - unusable) for text in self._texts]
        opens = sum(map(self._introduces, kept)) < max(_USABLE_OPENINGS * len(kept), _LEAST_TEXTS)
        attributes, plain = plan_plain(
            examples,
            self._codec,
            [text.clauses for text in self._texts],
            opens=opens,
            unusable=unusable,
            unworded=unworded,
            unexpressed=table.attributes.keys() - self._expressed,
        )
        if not {attribute.name for attribute in attributes} - {ACT}:
            raise Refused(
                f"no column of {examples.file} supports any of its texts: name the columns to "
                "state in data.roles or data.copied"
            )
        codec = self._with(attributes, plain)
        for name, example in self._conventions.items():
            if name in codec.table.attributes and name not in plain.attributes:
                log.info("  %s: taken on trust, as the texts always say %r", name, example)

        def cut(texts: Sequence[_Text]) -> list[Example]:
            found = (self._cut_example(codec, text) for text in texts)
            return [example for example in found if example]

        development = [
            self._read(*each)
            for each in _aligned(self._codec, examples.development, self._expressed)
        ]
        talk = (c for text in self._texts for c in text.clauses if c.conversation)
        return replace(
            examples,
            codec=codec,
            training=cut(self._texts),
            validation=cut(development),
            licences=self._trust.licences({word for clause in talk for word in clause.content}),
        )

    def support(self) -> Support:
        supports = partial(self._trust.supports, stated=self._expressed)
        texts = [(self._examples.cells(text.values), text.clauses) for text in self._texts]
        return measure_support(texts, supports, self._trust, self._entailment)

    def _seldom_stated(self) -> tuple[set[str], set[tuple[str, str]]]:
        """The attributes, and the reworded values, that too few of the cut texts still state."""
        rows, saying = Counter[str | tuple[str, str]](), Counter[str | tuple[str, str]]()
        for text in self._texts:
            clauses = [clause for run in self._cut(text, self._expressed) for clause in run]
            placed = {name for clause in clauses for name in clause.placed}
            cued = {name for clause in clauses for name in clause.cued}
            for name in text.values.keys() - {ACT}:
                attribute = self._codec.table.attributes[name]
                items = attribute.items(text.values[name])
                worded = [(name, canonical(i)) for i in items if i and not attribute.is_copied(i)]
                rows.update([name] * any(items) + [*worded])
                # A copied value will be a placeholder, which other words for it do not teach.
                if name in placed or (name in cued and not any(map(attribute.is_copied, items))):
                    saying.update([name, *worded])
        seldom = [fact for fact, count in rows.items() if saying[fact] < max(_USABLE * count, 1)]
        names = {fact for fact in seldom if isinstance(fact, str)}
        return names, {fact for fact in seldom if isinstance(fact, tuple)}

    def _read(self, values: Values, alignment: Alignment) -> _Text:
        table = self._codec.table
        return _Text(values, read_claims(table, self._cues, self._grammar, values, alignment))

    def _pools(self) -> dict[str, list[str]]:
        pools: defaultdict[str, list[str]] = defaultdict(list)
        for text in self._texts:
            for name, value in text.values.items():
                attribute = self._codec.table.attributes[name]
                pools[name] += filter(attribute.is_copied, attribute.items(value))
        return pools

    def _trust_conventions(self, units: Mapping[str, set[str]], clauses: Sequence[Clause]) -> None:
        table, texts = self._codec.table, [text.clauses for text in self._texts]
        for attribute in self._codec.attributes:
            name, words = attribute.name, units[attribute.name]
            if attribute.is_graded and name not in self._examples.roles.values():
                patterns = find_paraphrases(table, name, texts).values()
                words = {word for each in patterns for pattern in each for word in pattern}
            self._trust.add(words, name)
            for clause in clauses if words else ():
                if name in clause.mentions and words.intersection(clause.content):
                    self._conventions[name] = clause.text
                    break

    def _paraphrases_of(self, name: str, clauses: Sequence[Clause]) -> list[Clause]:
        return [
            clause
            for clause in clauses
            if name in clause.cued and clause.content and not self._trust.untrusted(clause)
        ]

    def _cut(self, text: _Text, stated: Collection[str]) -> list[Sentence]:
        owners, said = self._codec.table.placeholder_owners, set[str]()

        def is_supported_and_new(clause: Clause) -> bool:
            values = {w for w in clause.words if w in owners and owners[w] != self._subject}
            if not (self._trust.supports(clause, stated) and said.isdisjoint(values)):
                return False
            said.update(values)
            return True

        return self._cutter.cut(text.sentences, is_supported_and_new)

    def _introduces(self, kept: Sequence[Sentence]) -> bool:
        """Whether a cut text still says what it is about."""
        subject = self._subject or self._examples.roles.get("kind")
        clauses = [clause for run in kept[:1] for clause in run]
        if not clauses or subject is None or subject not in clauses[0].values:
            return bool(clauses)
        return any(subject in clause.mentions for run in kept for clause in run)

    def _cut_example(self, codec: Codec, text: _Text) -> Example | None:
        """The text without the clauses about facts that will be stated plainly."""
        assert codec.plain
        values = {name: v for name, v in text.values.items() if name in codec.table.attributes}
        spoken = values.keys() - codec.plain.plainly_stated(values).keys()
        kept = self._cut(text, spoken & self._expressed)
        kept = [run for run in kept if any(c.conversation or c.mentions & spoken for c in run)]
        if not codec.plain.opens and not self._introduces(kept):
            return None
        if self._mends:
            mentioned = {name for run in kept for clause in run for name in clause.mentions}
            silent = {name for name in spoken - mentioned if codec.table.attributes[name].is_graded}
            values = {name: value for name, value in values.items() if name not in silent}
        return values, self._cutter.text(kept, {sentence[0] for sentence in text.sentences})

    def _with(self, attributes: Sequence[Attribute], plain: Plain) -> Codec:
        examples, kept = self._examples, {attribute.name for attribute in attributes}
        dropped = [a.name for a in self._codec.attributes if a.name not in kept]
        constants = {name: value for name, value in examples.constants.items() if name not in kept}
        relies_on_habit = not kept.isdisjoint(self._conventions)
        return Codec.model_validate(
            self._codec.model_dump()
            | {
                "attributes": [
                    a.model_dump() | ({} if a.name == self._subject else {"repeats": 1})
                    for a in attributes
                ],
                "ignored": list(dict.fromkeys([*self._codec.ignored, *dropped])),
                "plain": plain,
                "checker": self._entailment.pinned,
                # Wording that follows from the row is right whatever the other columns hold.
                "constants": constants if relies_on_habit else {},
            }
        )


def _aligned(
    codec: Codec, examples: Sequence[Example], names: Collection[str]
) -> list[tuple[Values, Alignment]]:
    aligned: list[tuple[Values, Alignment]] = []
    for values, text in examples:
        if len(words := split(text)) <= MAX_TEXT_WORDS:
            with suppress(BadRow):  # a development row may have a value that training lacks
                aligned.append(
                    (values, align(codec, {n: v for n, v in values.items() if n in names}, words))
                )
    return aligned
