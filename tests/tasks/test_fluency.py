import math
from collections import Counter

import pytest
import torch
import transformers

from raygen.errors import Refused
from raygen.tasks.fluency import FluencyJudge, find_judge
from raygen.tasks.known import TASKS
from tests.fixtures.model import train_in_process
from tests.fixtures.news import news_job
from tests.fixtures.pretrained import save_tiny
from tests.tasks.test_development import scorer_of


def test_fluency_is_the_log_odds_of_the_model_against_unigrams(tmp_path):
    folder = save_tiny(tmp_path, "gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    texts = ['Rain closed "the port".', "The mayor spoke of the port on Monday."]
    rows = tokenizer(texts, add_special_tokens=False)["input_ids"]
    counts = Counter(token for row in rows for token in row)
    total = -sum(count * math.log(count / counts.total()) for count in counts.values())
    for row in rows:
        tokens = torch.tensor([[tokenizer.bos_token_id, *row]])
        total -= model(tokens, labels=tokens).loss.item() * len(row)

    judge = FluencyJudge(find_judge(str(folder)), torch.device("cpu"))
    statistics = judge.statistics(["Rain closed “the port”.", "", texts[1]])
    assert judge.score(statistics.sum(axis=0)) == pytest.approx(total / counts.total(), abs=1e-4)


def test_tuning_scores_fluency_with_its_error(tmp_path):
    tune = {"objective": ["bleu", "fluency"], "judge": str(save_tiny(tmp_path / "lm", "gpt2"))}
    job = news_job(tmp_path, tune=tune, speaker={"width": 8, "epochs": 1})
    train_in_process(job)
    scorer, decode = scorer_of(job)
    short, padded = (scorer(decode.updated({"word_bonus": bonus})) for bonus in (0, 10))
    assert short.scores["fluency"] == short.resampled["fluency"][0] != padded.scores["fluency"]
    assert len(set(short.resampled["fluency"])) > 100


def test_a_judge_that_is_no_language_model_is_refused_before_training(tmp_path):
    tune = {"floors": {"fluency": 1}, "judge": str(save_tiny(tmp_path / "t5", "t5"))}
    with pytest.raises(Refused, match=r"tune\.judge: .* from left to right"):
        TASKS["entities"].plan(news_job(tmp_path, tune=tune))
