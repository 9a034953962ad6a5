"""The first step: from a job's tables to a codec and pairs of ids."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from raygen.checkers.entailment import Entailment, Pinned, pin
from raygen.config import Data
from raygen.errors import BadRow, Refused
from raygen.tasks.records.checking.wordings import Wordings, find_keywords
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.grounding.cues import Cues
from raygen.tasks.records.grounding.ground import ground
from raygen.tasks.records.grounding.lessons import Lesson, with_plain_sentences
from raygen.tasks.records.grounding.sentences import Worded, with_stops, without_stray_numbers
from raygen.tasks.records.table.describe import describe_columns
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.reading import Examples, read_examples
from raygen.tasks.records.table.splits import Example, by_input
from raygen.tasks.records.training.corpus import Corpus, Pair
from raygen.tasks.splits import MAX_DEVELOPMENT_INPUTS, MAX_TEXT_WORDS
from raygen.text.language import language
from raygen.text.words import common_words, key, phrase, split

log = logging.getLogger(__name__)


def prepare(data: Data, seed: int, checker: Pinned | None = None) -> Corpus:
    """`checker` is the entailment model, if it is not to be the default one."""
    examples, support = read_examples(data, seed), None
    if data.grounded:
        entailment = Entailment(checker or pin(None, english=examples.codec.english))
        examples, support = ground(examples, data, entailment, seed)
    log.info("The columns of %s:\n%s", examples.file, describe_columns(examples))
    log.info("%s", support or "data.grounded is false: claims beyond the table are not checked.")
    codec, rng = examples.codec, random.Random(seed)
    lessons = [
        _aligned(codec, each, data.mend) for each in (examples.training, examples.validation)
    ]
    if not lessons[1] and data.grounded:
        lessons[1] = lessons[0]  # the cut can leave nothing of a few development texts
    for name, pairs in zip(("training", "development"), lessons, strict=True):
        if not pairs:
            raise Refused(
                f"none of the {name} texts fits its row: they are too long, or have values that "
                "training lacks. Check data.target, or add rows"
            )

    aligned = [with_plain_sentences(codec, pairs, rng) for pairs in lessons]
    if data.mend:
        codec, aligned = _attested(codec, *aligned)

    counts = Counter(word for _, words in aligned[0] for word in words)
    common = common_words(counts, len(examples.training), data.vocabulary)
    keywords = find_keywords(codec.table, aligned[0], language(examples.language))
    learned = {
        "wordings": _wordings(examples, aligned[0]),
        "keywords": keywords,
        # A listener that was taught facts which their texts leave out has learned to guess them.
        "guessed": [] if data.mend else sorted(set(keywords.values())),
        "words": [word for word in common if word not in codec.vocabulary],
        "max_length": max(len(words) for _, words in aligned[0]) + 10,
    }
    codec = Codec.model_validate(codec.model_dump() | learned)
    pairs_of = [[Pair(facts, codec.tokens(words)) for facts, words in pairs] for pairs in aligned]
    names = codec.table.attributes
    references = by_input(
        [({n: v for n, v in values.items() if n in names}, t) for values, t in examples.development]
    )
    if len(references) > MAX_DEVELOPMENT_INPUTS:
        references = rng.sample(references, MAX_DEVELOPMENT_INPUTS)
    return measure_widths(Corpus(codec, pairs_of[0], pairs_of[1], references, support))


def _wordings(examples: Examples, pairs: Sequence[Worded]) -> Wordings | None:
    """None if the texts were not cut."""
    plain, table = examples.codec.plain, examples.codec.table
    if plain is None:
        return None
    # A word of the plain sentences, such as "comes", is not bound by its use in the copy.
    facts = (table.only(facts, [*plain.attributes, *plain.values]) for facts, _ in pairs)
    free = {key(w) for each in set(facts) for part in plain.sentences(table, each) for w in part}
    licences = {word: names for word, names in examples.licences.items() if word not in free}
    return Wordings.learn(examples.language, (words for _, words in pairs), licences)


def measure_widths(corpus: Corpus, fragments: Sequence[Pair] = ()) -> Corpus:
    """Add fragments of texts to the training pairs, and note in the codec what the pairs state."""
    table = corpus.codec.table
    whole = [table.stated(pair.facts) for pair in corpus.training]
    parts = [table.stated(pair.facts) for pair in fragments]

    def nearly_always(texts: Sequence[list[str]], slack: float) -> list[str]:
        counts = Counter(name for names in texts for name in names)
        return [name for name in table.attributes if len(texts) - counts[name] <= slack]

    handful = min(max(len(whole) // 100, 3), 30)
    subject = nearly_always(whole, len(whole) / 20)
    if plain := corpus.codec.plain:
        subject.sort(key=lambda name: name != plain.subject)
    kinds = Counter(map(frozenset, whole + parts))

    def seldom_apart(name: str, other: str) -> bool:
        return sum(n for kind, n in kinds.items() if name in kind and other not in kind) < 3

    measured = {
        "needed_by": {
            other: [name for name in table.attributes if name != ACT and seldom_apart(name, other)]
            for other in subject
            if table.attributes[other].copied
        },
        "widest": sorted(map(len, whole), reverse=True)[:handful][-1],
        "subject": subject,
        "anchors": [name for name in nearly_always(parts, handful) if name in subject],
    }
    codec = Codec.model_validate(corpus.codec.model_dump() | measured)
    return replace(corpus, codec=codec, training=[*corpus.training, *fragments])


def _aligned(codec: Codec, examples: Sequence[Example], mend: bool) -> list[Lesson]:
    """Without `mend`, a text is paired with its row, whatever it says."""
    pairs, dropped = [], Counter[str]()
    for values, text in examples:
        try:
            words = split(text)
            if len(words) > MAX_TEXT_WORDS:
                raise BadRow
            plainly = codec.plain.plainly_stated(values) if codec.plain else {}
            spoken = {name: value for name, value in values.items() if name not in plainly}
            alignment = align(codec, spoken, words, foreign=mend)
            adapted = codec.plain.adapt(values) if codec.plain else {}
            beside = codec.table.encode({n: adapted[n] for n in plainly if n in adapted})[0]
        except BadRow:
            dropped[f"are over {MAX_TEXT_WORDS} words or have an unseen value"] += 1
            continue
        if not mend:
            pairs.append((codec.table.encode(spoken)[0], alignment.words, beside))
        elif alignment.crowded:
            dropped["give an attribute two values"] += 1
        elif any(_is_partly_said(values[name], alignment.words) for name in alignment.unplaced):
            dropped["repeat only a part of a copied value"] += 1
        else:
            pairs.append((alignment.facts, alignment.words, beside))
    for reason, count in dropped.items():
        log.info("Left out %d of %d pairs, which %s", count, len(examples), reason)
    return pairs


def _attested(
    codec: Codec, training: list[Worded], development: list[Worded]
) -> tuple[Codec, list[list[Worded]]]:
    """Mend the training sentences, and drop the facts that a text has no cue for."""
    cues = Cues(codec.table, training)
    if not (codec.plain and codec.plain.attributes):  # a plain sentence's header may have a digit
        training = without_stray_numbers(codec.table, training, cues.is_cue)
    training = with_stops(training)
    # A cut text has the facts that its clauses were kept for. Were one dropped here for want of
    # a cue, its wording would seem to need no fact.
    settled = [each.name for each in codec.attributes if codec.plain and each.is_graded]
    attested = [cues.attest(pairs, settled) for pairs in (training, development)]
    codec = Codec.model_validate(codec.model_dump())
    # For texts that were cut, this was worked out before the cut.
    for name, value in () if codec.plain else attested[0].unsaid:
        attribute = codec.table.attributes[name]
        if not attribute.is_copied(value):
            log.info("  %s: texts leave %r unsaid, and so will the model", name, value)
            attribute.unsaid.append(value)
    return codec, [
        [(facts, words) for facts, (_, words) in zip(each.facts, pairs, strict=True)]
        for each, pairs in zip(attested, (training, development), strict=True)
    ]


def _is_partly_said(value: str | tuple[str, ...], words: Sequence[str]) -> bool:
    """A speaker that learned from such a text would say that part of other rows too."""
    parts = phrase(value if isinstance(value, str) else " ".join(value))
    return any(key(word) in parts for word in words if len(word) > 4)
