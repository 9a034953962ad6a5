import json

import pyarrow.dataset
import pytest
from rouge_score.rouge_scorer import RougeScorer

from raygen.pipeline.evaluate import evaluate
from raygen.pipeline.job import run
from tests.fixtures.news import write_jsonl
from tests.fixtures.reports import reports, reports_job


def test_a_job_aligns_trains_on_two_workers_tunes_and_scores(cluster, tmp_path):
    if cluster.reservation(None, 0).workers < 2:
        pytest.skip("needs two CPUs")
    job = reports_job(
        tmp_path,
        systems=["lead3", "base"],
        tune={"space": {"beam_size": [1, 2]}},
        resources={"train": {"workers": 2}},
    )
    test = write_jsonl(reports(20, seed=3), tmp_path / "test.jsonl")
    run(job.updated({"data": job.data.updated({"test": test})}), cluster)

    scores = json.loads((tmp_path / "run/scores.json").read_text())
    assert scores["base"]["rouge_l"] > 80 > scores["lead3"]["rouge_l"]
    rows = pyarrow.dataset.dataset(tmp_path / "run/generated/base").to_table().to_pylist()
    assert len(rows) == 20
    assert all(s["text"] in row["article"] for row in rows for s in row["source_sentences"])


def test_the_protocol_equals_rouge_score_with_one_sentence_per_line(tmp_path):
    wanted, written = "The mill was sold.\nEck wins races", "Eck won the race. They sold the mills."
    row = {"id": "a1", "article": "A long report on the mill, and on the race that Eck won there."}
    (tmp_path / "out.txt").write_text(written)
    references = write_jsonl([row | {"highlights": wanted}], tmp_path / "r.jsonl")
    [result] = evaluate([str(tmp_path / "out.txt")], references, protocol="summary")
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum", "rougeL"], use_stemmer=True)
    *theirs, plain = (
        100 * s.fmeasure for s in scorer.score(wanted, written.replace(". ", ".\n")).values()
    )
    assert [result.scores[f"rouge_{n}"] for n in "12l"] == pytest.approx(theirs)
    assert theirs[2] > plain
