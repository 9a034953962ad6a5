"""How well a run's entity texts read, and how much of their score is due to near-duplicates.

    python benchmarks/entity_texts.py RUN TEST_FILE

For each system in RUN/generated, this prints the fluency of its first texts, with its difference
from the real texts', and its scores on the lists with and without a near one in training.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from pyarrow import parquet

from raygen.config import Tune
from raygen.metrics import Evaluator
from raygen.metrics.bootstrap import paired_interval
from raygen.storage.tables import read_table
from raygen.tasks.entities.lists import read_entities
from raygen.tasks.entities.protocol import as_scored
from raygen.tasks.entities.writer import EntityWriter
from raygen.tasks.fluency import FluencyJudge, find_judge
from raygen.tasks.systems import open_system
from raygen.tasks.treebank import readable

METRICS = ("rouge_2", "rouge_l", "bleu")
NEAR = 0.4  # the similarity from which two lists count as near


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("test", help="the run's test split, whose texts are tokenised")
    parser.add_argument("--judged", type=int, default=150, help="texts of each system")
    options = parser.parse_args()
    writer = open_system(str(options.run / "model")).load()
    assert isinstance(writer, EntityWriter)
    codec, rows = writer.codec, read_table(options.test).to_pylist()
    real = {tuple(read_entities(row["entities"])): row["text"] for row in rows}
    nearest = (codec.exemplar_index.nearest(codec.encode(listed)) for listed in real)
    is_near = np.array([bool(each) and each[0].similarity >= NEAR for each in nearest])

    def scores(texts: dict, chosen: np.ndarray) -> str:
        lists = [listed for listed, wanted in zip(real, chosen, strict=True) if wanted]
        own, gold = ([as_scored([m for m, _ in e], t[e]) for e in lists] for t in (texts, real))
        with Evaluator(gold, METRICS, "entities") as evaluator:
            return " / ".join(f"{score:.2f}" for score in evaluator.score(own).values())

    judge, judged = FluencyJudge(find_judge(Tune().judge), torch.device("cpu")), options.judged
    words = (readable(text.replace("_", " ").split()) for text in list(real.values())[:judged])
    reference = judge.statistics(["".join(map("".join, each)) for each in words])
    print(f"| System | Fluency | {(~is_near).sum()} new lists | {is_near.sum()} near ones |")
    print(f"|---|--:|--:|--:|\n| The real texts | {judge.score(reference.sum(axis=0)):.2f} | | |")
    for folder in sorted((options.run / "generated").iterdir()):
        written = parquet.read_table(folder).to_pylist()
        texts = {
            tuple(read_entities(row["entities"])): row["generated_text"] or "" for row in written
        }
        own = judge.statistics([texts[listed] for listed in list(real)[:judged]])
        gap = paired_interval(judge.score, own, reference)
        fluency = f"{judge.score(own.sum(axis=0)):.2f}, {gap.difference:+.2f}"
        fluency += f" [{gap.low:.2f}, {gap.high:.2f}]"
        parts = f"{scores(texts, ~is_near)} | {scores(texts, is_near)}"
        print(f"| {folder.name} | {fluency} | {parts} |", flush=True)


if __name__ == "__main__":
    main()
