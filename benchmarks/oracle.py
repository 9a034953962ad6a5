"""The best ROUGE-1 that any choice from a summary model's beams could reach.

    python benchmarks/oracle.py MODEL test.parquet --beam-size 20

Each extracted sentence is rewritten in a beam, and a summary takes one candidate from each. The
oracle reads the reference, and finds the best of all such summaries exactly. No reranker of the
same beams can do better. A random choice shows how much the speaker's own order is worth.
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
from rouge_score.tokenizers import DefaultTokenizer

from raygen.decoding.generator import Text
from raygen.metrics import Evaluator
from raygen.storage.tables import read_table
from raygen.tasks.summary.sentences import summary_sentences
from raygen.tasks.summary.writer import DOCUMENT, SummaryWriter
from raygen.tasks.systems import open_system

METRICS = ("rouge_1", "rouge_2", "rouge_l")
BATCH_SIZE = 100

Words = Sequence[str]


def best_choice(nbests: Sequence[Sequence[Words]], reference: Words) -> tuple[int, ...]:
    """The candidate of each list with which their unigram F1 against `reference` is highest.

    Of the partial choices that match the same words, only the shortest can win, so few are kept.
    """
    wanted = Counter(reference)
    limits = np.array(list(wanted.values()), dtype=np.int64)
    matched, lengths = np.zeros((1, len(wanted)), np.int64), np.zeros(1, np.int64)
    picks = np.zeros((1, 0), np.int64)  # [partial choices, lists so far]
    for nbest in nbests:
        counts = np.array([[words.count(word) for word in wanted] for words in nbest], np.int64)
        matched = np.concatenate(np.minimum(matched[:, None] + counts, limits))
        lengths = np.add.outer(lengths, list(map(len, nbest))).ravel()
        order = lengths.argsort(kind="stable")
        kept = order[np.unique(matched[order], axis=0, return_index=True)[1]]
        earlier, own = np.divmod(kept, len(nbest))
        matched, lengths, picks = matched[kept], lengths[kept], np.c_[picks[earlier], own]
    best = np.argmax(matched.sum(axis=1) / np.maximum(lengths + len(reference), 1))
    return tuple(picks[best].tolist())


def summaries(
    writer: SummaryWriter, articles: Sequence[str], references: Sequence[str], rng: random.Random
) -> list[dict[str, str]]:
    """For each article, its summary by each way of choosing."""
    split = DefaultTokenizer(use_stemmer=True).tokenize
    requests = [writer.parse({DOCUMENT: article}) for article in articles]
    beams = writer.generator.search(writer.sources([request.key for request in requests]))
    own, found = writer.generator.select(beams), []
    for request, nbests, texts, reference in zip(requests, beams, own, references, strict=True):
        picks = best_choice([[split(c.text) for c in nbest] for nbest in nbests], split(reference))
        choices = {
            "The system": texts[0].segments,
            "At random": list(map(rng.choice, nbests)),
            "The oracle": [nbest[at] for nbest, at in zip(nbests, picks, strict=True)],
        }
        found.append(
            {
                name: writer.realise(request, Text(each, [0.0] * len(each))).generated_text or ""
                for name, each in choices.items()
            }
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a summary model that has the system `base`")
    parser.add_argument("table", help="with the columns article and highlights")
    parser.add_argument("--beam-size", type=int, default=20)
    parser.add_argument("--limit", type=int, help="use only the first articles")
    options = parser.parse_args()
    spec = open_system(options.model, system="base", decode={"beam_size": options.beam_size})
    writer, table = spec.load(), read_table(options.table)[: options.limit]
    assert isinstance(writer, SummaryWriter)
    writer.checker = None  # a verdict does not change the texts of `base`

    articles, references = (table[name].to_pylist() for name in ("article", "highlights"))
    rng, rows = random.Random(1), []
    for start in range(0, len(table), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        rows += summaries(writer, articles[batch], references[batch], rng)
    gold = ["\n".join(summary_sentences(text)) for text in references]
    print("| Chosen by | ROUGE-1 | ROUGE-2 | ROUGE-L |\n|---|--:|--:|--:|")
    with Evaluator(gold, METRICS, "summary") as evaluator:
        for name in rows[0]:
            scores = evaluator.score([row[name] for row in rows])
            print(f"| {name} | {' | '.join(f'{scores[each]:.2f}' for each in METRICS)} |")


if __name__ == "__main__":
    main()
