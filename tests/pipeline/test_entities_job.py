import json

import pyarrow.dataset
import pytest
from rouge import Rouge
from sacrebleu import corpus_bleu

from raygen.errors import Refused
from raygen.pipeline.evaluate import evaluate
from raygen.pipeline.job import run
from tests.fixtures.news import news, news_job, write_jsonl


def test_a_job_trains_on_two_workers_and_writes_spans_and_scores(cluster, tmp_path):
    if cluster.reservation(None, 0).workers < 2:
        pytest.skip("needs two CPUs")
    job = news_job(
        tmp_path,
        speaker={"width": 32, "epochs": 4, "learning_rate": 0.02, "nlu_weight": 0.3},
        tune={"space": {"word_bonus": [0, 10]}, "objective": ["rouge_2", "bleu"]},
        resources={"train": {"workers": 2}},
    )
    test = write_jsonl(news(20, seed=3), tmp_path / "test.jsonl")
    run(job.updated({"data": job.data.updated({"test": test})}), cluster)

    scores = json.loads((tmp_path / "run/scores.json").read_text())["default"]
    assert scores["placed"] == 100
    assert scores["bleu"] > 60
    for row in pyarrow.dataset.dataset(tmp_path / "run/generated/default").to_table().to_pylist():
        found = [row["generated_text"][s["start"] : s["end"]] for s in row["entity_spans"]]
        assert found == [entity["mention"] for entity in row["entities"]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extractor": {"width": 8}}, "extractor.width has no effect on entities"),
        ({"listener": {"decoder": "bahdanau"}}, "listener.decoder has no effect on entities"),
        ({"decode": {"sentences": 2}}, "sentences has no effect on entities"),
        ({"tune": {"objective": "cider"}}, "no metric 'cider'"),
    ],
)
def test_settings_of_another_task_are_refused(tmp_path, changes, message):
    with pytest.raises(Refused, match=message):
        run(news_job(tmp_path, **changes), cluster=None)


def test_the_protocol_scores_tokenised_text_like_the_tools_of_the_paper(tmp_path):
    rows = [
        {"id": "1", "listed": "P:Ana Eck, C:Harn", "text": "Ana Eck left Harn. She isn't back."},
        {
            "id": "2",
            "listed": "C:New Jarl, D:Friday",
            "text": "Rain hit New Jarl on Friday, again.",
        },
    ]
    (tmp_path / "out.txt").write_text(
        "Ana Eck left Harn, she said.\nOn Friday rain hit New Jarl.\n"
    )
    [result] = evaluate(
        [str(tmp_path / "out.txt")], write_jsonl(rows, tmp_path / "r.jsonl"), protocol="entities"
    )
    wanted = ["ana_eck left harn . she is n't back .", "rain hit new_jarl on friday , again ."]
    written = ["ana_eck left harn , she said .", "on friday rain hit new_jarl ."]
    rouge = Rouge().get_scores(written, wanted, avg=True)
    assert result.scores["rouge_2"] == pytest.approx(100 * rouge["rouge-2"]["f"])
    assert result.scores["rouge_l"] == pytest.approx(100 * rouge["rouge-l"]["f"])
    bleu = corpus_bleu(written, [wanted], tokenize="intl", force=True)
    assert result.scores["bleu"] == pytest.approx(bleu.score)
    assert result.scores["standard_rouge_1"] == pytest.approx(50 * (10 / 15 + 12 / 13))
    assert result.scores["placed"] == 75
    assert result.signatures.keys() == result.scores.keys()
