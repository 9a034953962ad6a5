"""The first step: from a job's tables to a codec and pairs of ids."""

import logging
import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest

from raygen.checkers.entailment import Entailment, Pinned, pin
from raygen.config import Data
from raygen.errors import BadRow, Refused
from raygen.tasks.records.checking.wordings import Wordings, find_keywords
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.alignment import align
from raygen.tasks.records.grounding.augmentation import CutPair, with_plain_sentences
from raygen.tasks.records.grounding.cues import Cues, FactsWords
from raygen.tasks.records.grounding.ground import ground
from raygen.tasks.records.grounding.sentences import with_stops, without_stray_numbers
from raygen.tasks.records.table.describe import describe_columns
from raygen.tasks.records.table.notation import ACT, cell_text
from raygen.tasks.records.table.reading import Examples, read_examples
from raygen.tasks.records.table.splits import Example, by_input
from raygen.tasks.records.training.corpus import Corpus, Pair
from raygen.tasks.splits import MAX_TEXT_WORDS, few_enough
from raygen.text.language import language
from raygen.text.words import common_words, key, phrase, split

log = logging.getLogger(__name__)

_SPARE_TOKENS = 10  # beyond the longest training text, as a new row may have more facts
_OUTLIER_SHARE = 0.01  # of the texts. A speaker does not learn a shape of text that is rarer
_MAX_SUBJECTLESS_SHARE = 0.05  # of the texts, since people sometimes forget even the subject
_MIN_TEXTS_WITHOUT = 3  # that state one attribute without another, for a speaker to learn to
_MIN_DISTINCTIVE_LENGTH = 4  # a shorter word of a value, such as "the", is in texts by chance


def prepare(data: Data, seed: int, checker: Pinned | None = None) -> Corpus:
    """`checker` is the entailment model, or None for the default one."""
    examples, support = read_examples(data, seed), None
    if data.grounded:
        entailment = Entailment(checker or pin(None, english=examples.codec.english))
        examples, support = ground(examples, data, entailment, seed)
    log.info("The columns of %s:\n%s", examples.file, describe_columns(examples))
    log.info("%s", support or "data.grounded is false: claims beyond the table are not checked.")
    codec, rng = examples.codec, random.Random(seed)
    aligned = [
        _aligned(codec, part, data.mend) for part in (examples.training, examples.validation)
    ]
    if not aligned[1] and data.grounded:
        aligned[1] = aligned[0]  # the cut can leave nothing of a few development texts
    if not all(aligned):
        raise Refused(
            f"none of the {'development' if aligned[0] else 'training'} texts fits its row: they "
            "are too long, or have values that training lacks. Check data.target, or add rows"
        )
    training, validation = (with_plain_sentences(codec, pairs, rng) for pairs in aligned)
    if data.mend:
        training, validation = _attested(codec, training, validation)

    counts = Counter(word for _, words in training for word in words)
    common = common_words(counts, len(examples.training), data.vocabulary)
    keywords = find_keywords(codec.table, training, language(examples.language))
    codec = codec.updated(
        wordings=_wordings(examples, training),
        keywords=keywords,
        # A listener that is trained on facts which the texts omit learns to guess them.
        guessed=[] if data.mend else sorted(set(keywords.values())),
        words=[word for word in common if word not in codec.vocabulary],
        max_length=max(len(words) for _, words in training) + _SPARE_TOKENS,
    )
    ids = [[Pair(f, codec.tokens(words)) for f, words in part] for part in (training, validation)]
    names = codec.table.attributes
    references = by_input(
        [({n: v for n, v in values.items() if n in names}, t) for values, t in examples.development]
    )
    references = few_enough(references, rng)
    return measure_widths(Corpus(codec, ids[0], ids[1], references, support))


def _wordings(examples: Examples, pairs: Sequence[FactsWords]) -> Wordings | None:
    """None if the texts were not cut."""
    plain, table = examples.codec.plain, examples.codec.table
    if plain is None:
        return None
    # A word of the plain sentences, such as "comes", may be used with any attribute.
    facts = {table.only(facts, [*plain.attributes, *plain.values]) for facts, _ in pairs}
    free = {key(w) for each in facts for part in plain.sentences(table, each) for w in part}
    licences = {word: names for word, names in examples.licences.items() if word not in free}
    return Wordings.learn(examples.language, (words for _, words in pairs), licences)


def measure_widths(corpus: Corpus, fragments: Sequence[Pair] = ()) -> Corpus:
    """Add fragments of texts to the training pairs, and note in the codec what the pairs state."""
    codec, table = corpus.codec, corpus.codec.table
    whole = [table.stated(pair.facts) for pair in corpus.training]
    parts = [table.stated(pair.facts) for pair in fragments]
    kinds = Counter(map(frozenset, whole + parts))

    def in_all_but(slack: float, texts: Sequence[list[str]]) -> list[str]:
        return [n for n in table.attributes if sum(n not in names for names in texts) <= slack]

    def needs(name: str, other: str) -> bool:
        apart = sum(count for kind, count in kinds.items() if name in kind and other not in kind)
        return name != ACT and apart < _MIN_TEXTS_WITHOUT

    outliers = math.ceil(_OUTLIER_SHARE * len(whole))
    subject = in_all_but(_MAX_SUBJECTLESS_SHARE * len(whole), whole)
    if plain := codec.plain:
        subject.sort(key=lambda name: name != plain.subject)
    copied = [name for name in subject if table.attributes[name].copied]
    codec = codec.updated(
        needed_by={other: [n for n in table.attributes if needs(n, other)] for other in copied},
        widest=nlargest(outliers, map(len, whole))[-1],
        subject=subject,
        anchors=[name for name in in_all_but(outliers, parts) if name in subject],
    )
    return replace(corpus, codec=codec, training=[*corpus.training, *fragments])


def _aligned(codec: Codec, examples: Sequence[Example], mend: bool) -> list[CutPair]:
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
        elif any(
            _is_partly_said(cell_text(values, n), alignment.words) for n in alignment.unplaced
        ):
            dropped["repeat only a part of a copied value"] += 1
        else:
            pairs.append((alignment.facts, alignment.words, beside))
    for reason, count in dropped.items():
        log.info("Left out %d of %d pairs, which %s", count, len(examples), reason)
    return pairs


def _attested(
    codec: Codec, training: list[FactsWords], validation: list[FactsWords]
) -> list[list[FactsWords]]:
    """Repair the training sentences, and drop from both splits the facts that have no cue."""
    cues = Cues(codec.table, training)
    if not (codec.plain and codec.plain.attributes):  # a plain sentence's header may have a digit
        training = without_stray_numbers(cues, training)
    training = with_stops(training)
    for attribute, value in () if codec.plain else cues.unsaid(training):  # `ground` has done this
        log.info("  %s: texts leave %r unsaid, and so will the model", attribute.name, value)
        attribute.unsaid.append(value)
    # A cut text keeps the facts that its clauses were kept for. If one were dropped for lack of a
    # cue, the speaker would learn to use its wording without the fact.
    settled = [each.name for each in codec.attributes if codec.plain and each.is_graded]
    return [
        [(cues.attested(facts, words, settled), words) for facts, words in pairs]
        for pairs in (training, validation)
    ]


def _is_partly_said(value: str, words: Sequence[str]) -> bool:
    """A speaker that learned from such a text would say that part of the value of other rows."""
    return any(k in phrase(value) for k in map(key, words) if len(k) >= _MIN_DISTINCTIVE_LENGTH)
