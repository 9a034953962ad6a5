"""Keep of the training texts only what their rows support, and plan to state the rest plainly."""

import logging
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from raygen.checkers.entailment import Entailment
from raygen.config import Data
from raygen.errors import BadRow, Refused
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.alignment import Alignment, align
from raygen.tasks.records.grounding.claims import Sentence, SplitText, split_text
from raygen.tasks.records.grounding.cues import Cues
from raygen.tasks.records.grounding.cutting import Cutter
from raygen.tasks.records.grounding.layout import plan_plain
from raygen.tasks.records.grounding.support import Support, measure_support
from raygen.tasks.records.grounding.trust import Examiner
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.reading import Examples
from raygen.tasks.records.table.roles import Roles
from raygen.tasks.records.table.schema import Schema, Values
from raygen.tasks.records.table.splits import Example
from raygen.tasks.splits import MAX_TEXT_WORDS
from raygen.text.language import language
from raygen.text.words import canonical, split

log = logging.getLogger(__name__)

# The share of texts that must keep something after the cut, for a speaker to learn its wording.
_MIN_FACT_SHARE = 0.1  # for a fact, among the rows that have it
_MIN_OPENING_SHARE = 0.25  # for the opening. It is higher, since every text needs one


def ground(
    examples: Examples, data: Data, entailment: Entailment, seed: int
) -> tuple[Examples, Support]:
    """The examples with their texts cut, and with a codec that says what is stated plainly."""
    codec, roles, grammar = examples.codec, examples.roles, language(examples.language)
    aligned = list(_aligned(codec, examples.training, codec.table.attributes))
    if not aligned:
        raise Refused(f"every training text is over {MAX_TEXT_WORDS} words: check data.target")
    pairs = [(alignment.facts, alignment.words) for _, alignment in aligned]
    cues = Cues(codec.table, pairs)
    # This comes before the cut, after which a value whose wording was cut would seem unsaid too.
    for attribute, value in cues.unsaid(pairs) if data.mend else ():
        if attribute.name not in roles.values():
            attribute.unsaid.append(value)
    texts = [split_text(cues, grammar, *each) for each in aligned]
    trust = Examiner(examples, texts, entailment, random.Random(seed)).examine()
    development = _aligned(codec, examples.development, trust.expressed)
    development_texts = [split_text(cues, grammar, *each) for each in development]

    # A trial cut shows which facts keep enough of their wording. The others are stated plainly.
    once = {w for w, name in codec.table.placeholder_owners.items() if name != roles.get("name")}
    cutter = Cutter(grammar, trust, once, texts)
    trial = [cutter.cut(text, trust.expressed) for text in texts]
    unusable, unworded = _seldom_stated(codec.table, texts, trial)
    opens = sum(_introduces(roles, kept) for kept in trial) < _MIN_OPENING_SHARE * len(texts)
    attributes, plain = plan_plain(examples, texts, trust.expressed - unusable, unworded, opens)
    names = {attribute.name for attribute in attributes}
    if not names - {ACT}:
        raise Refused(
            f"no column of {examples.file} supports any of its texts: name the columns to "
            "state in data.roles or data.copied"
        )
    for name, example in trust.conventions.items():
        if name in names and name not in plain.attributes:
            log.info("  %s: taken on trust, as the texts always say %r", name, example)

    def final_cut(text: SplitText) -> Example | None:
        values = {name: value for name, value in text.values.items() if name in names}
        spoken = values.keys() - plain.plainly_stated(values).keys()
        kept = cutter.cut(text, spoken & trust.expressed)
        kept = [run for run in kept if any(c.conversation or c.mentions & spoken for c in run)]
        if not (plain.opens or _introduces(roles, kept)):
            return None
        for name in spoken.difference(*(clause.mentions for run in kept for clause in run)):
            if data.mend and codec.table.attributes[name].is_graded:
                del values[name]
        return values, " ".join(map(cutter.sentence, kept))

    for attribute in attributes:
        attribute.repeats = attribute.repeats if attribute.name == roles.get("name") else 1
    dropped = [name for name in codec.table.attributes if name not in (*names, *codec.ignored)]
    constants = {name: value for name, value in examples.constants.items() if name not in names}
    cut = replace(
        examples,
        codec=codec.updated(
            attributes=attributes,
            ignored=codec.ignored + dropped,
            plain=plain,
            checker=entailment.pinned,
            # Only a unit or a set phrase can depend on a column that never varied.
            constants=constants if names & trust.conventions.keys() else {},
        ),
        training=list(filter(None, map(final_cut, texts))),
        validation=list(filter(None, map(final_cut, development_texts))),
        licences=trust.licences(texts),
    )
    return cut, measure_support(examples, texts, trust, entailment)


def _seldom_stated(
    table: Schema, texts: Sequence[SplitText], cuts: Sequence[list[Sentence]]
) -> tuple[set[str], set[tuple[str, str]]]:
    """The attributes, and the reworded values, that too few of the cut texts still state."""
    rows, saying = Counter[str | tuple[str, str]](), Counter[str | tuple[str, str]]()
    for text, kept in zip(texts, cuts, strict=True):
        placed = {name for run in kept for clause in run for name in clause.placed}
        cued = {name for run in kept for clause in run for name in clause.cued}
        for name in text.values.keys() - {ACT}:
            attribute = table.attributes[name]
            items = attribute.items(text.values[name])
            worded = [(name, canonical(i)) for i in items if i and not attribute.is_copied(i)]
            rows.update([name] * any(items) + [*worded])
            # A paraphrase of a copied value does not teach the speaker where its placeholder goes.
            if name in placed or (name in cued and not any(map(attribute.is_copied, items))):
                saying.update([name, *worded])
    seldom = [fact for fact, count in rows.items() if saying[fact] < _MIN_FACT_SHARE * count]
    return {f for f in seldom if isinstance(f, str)}, {f for f in seldom if isinstance(f, tuple)}


def _introduces(roles: Roles, kept: Sequence[Sentence]) -> bool:
    """Whether a cut text still says what it is about."""
    subject = roles.get("name") or roles.get("kind")
    return any(subject not in c.values or subject in c.mentions for run in kept for c in run)


def _aligned(
    codec: Codec, examples: Sequence[Example], names: Collection[str]
) -> Iterator[tuple[Values, Alignment]]:
    for values, text in examples:
        if len(words := split(text)) <= MAX_TEXT_WORDS:
            with suppress(BadRow):  # a development row may have a value that training lacks
                yield values, align(codec, {n: v for n, v in values.items() if n in names}, words)
