"""Each task with a tiny pretrained speaker, whole and by LoRA."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load, save
from torch.nn.functional import normalize

from raygen.config import Job, PartSettings
from raygen.decoding.search import beam_search
from raygen.errors import Refused
from raygen.models import describe, restore
from raygen.models.shape import END
from raygen.tasks.finetuning import ForcedText, fine_tuning, pinned
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from tests.fixtures.model import train_in_process
from tests.fixtures.news import news, news_job
from tests.fixtures.pretrained import save_tiny, word_pieces
from tests.fixtures.reports import reports, reports_job
from tests.tasks.test_writer import write

from raygen.models.pretrained.checkpoint import Checkpoint  # isort: skip
from raygen.models.pretrained.finetuned import FineTuned  # isort: skip


def speaker(folder, family, **changes):
    base = save_tiny(folder / "base", family, varied=False)
    return {"pretrained": str(base), "learning_rate": 0.01, "dropout": 0, "epochs": 3} | changes


@pytest.mark.parametrize("family", ["t5", "bart", "gpt2", "llama", "bert"])
@pytest.mark.parametrize("lora", [None, {"rank": 2, "alpha": 8, "dropout": 0, "modules": None}])
def test_a_model_comes_back_as_it_was_trained(tmp_path, family, lora):
    checkpoint = Checkpoint.find(str(save_tiny(tmp_path, family)))
    model = FineTuned.of(checkpoint, ["end", "thing", "name"], lora=lora).eval()
    pieces = [" Try ", 2, "'s café, at", 2, "."]
    pair = [model.prompt("name: X")], [model.tokens(pieces)]
    assert model.pieces(pair[1][0]) == pieces
    before = model.loss(*pair)
    before.backward()
    torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=0.01).step()
    weights = save(model.state_dict())
    with torch.no_grad():
        assert model.loss(*pair) < before
        again = restore(**describe(model), weights=weights)
        torch.testing.assert_close(again.loss(*pair), model.loss(*pair), atol=1e-3, rtol=1e-4)
    assert (len(weights) < (tmp_path / "model.safetensors").stat().st_size / 4) == bool(lora)


@pytest.mark.parametrize("family", ["t5", "gpt2", "bert"])
@torch.inference_mode()
def test_a_marker_is_no_twin_of_its_word(tmp_path, family):
    checkpoint = Checkpoint.find(str(save_tiny(tmp_path, family)))
    model = FineTuned.of(checkpoint, ["end", "thing", "a"]).eval()
    rows = normalize(model.network.model.get_output_embeddings().weight)
    assert (rows[-3:] @ rows[:-3].T).max() < 0.95


@pytest.mark.parametrize("family", ["t5", "gpt2"])
@torch.inference_mode()
def test_a_model_that_can_end_a_text_keeps_its_token_for_it(tmp_path, family):
    checkpoint = Checkpoint.find(str(save_tiny(tmp_path, family)))
    model = FineTuned.of(checkpoint, ["end", "thing", "a"]).eval()
    end, prompt = checkpoint.tokenizer().eos_token_id, model.prompt("name: X")
    wanted = model.network.score([prompt], [(end,)])[0]
    torch.testing.assert_close(model.score([prompt], [()])[0], wanted)
    torch.testing.assert_close(model.start([prompt]).predict().logprobs[0, 0, END], wanted)


@pytest.mark.parametrize("lora", [None, {"rank": 2, "alpha": 8, "dropout": 0, "modules": None}])
def test_a_masked_model_learns_to_end_though_it_never_predicts_its_separator(tmp_path, lora):
    file = save_tiny(tmp_path, "bert", varied=False) / "model.safetensors"
    weights = load(file.read_bytes())
    weights["cls.predictions.bias"][Checkpoint.find(str(tmp_path)).tokenizer().eos_token_id] = -100
    file.write_bytes(save(weights))
    model = FineTuned.of(Checkpoint.find(str(tmp_path)), ["end", "thing"], lora=lora).eval()
    prompts, text = [model.prompt("name: X")], ()
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=0.01)
    for _ in range(20):
        optimizer.zero_grad()
        model.loss(prompts, [text]).backward()
        optimizer.step()
    [[found]] = beam_search(model, prompts, beam_size=1, max_length=5)
    assert (found.tokens, found.finished) == (text, True)
    assert found.logprob == pytest.approx(model.score(prompts, [text]).item(), abs=1e-3)


@pytest.mark.parametrize(
    "pieces",
    [
        [2, "'s well-made lamp costs 12.50, or 2,400 (with tax). 7 are left."],
        [2, "s sell in 2031, and it's 天雨 now."],
        [" Up by", 2, "% in all! Is it 5?"],
    ],
)
def test_a_tokenizer_that_forgets_spaces_writes_them_as_the_training_texts_do(tmp_path, pieces):
    texts = [
        [2, "'s hand-woven rug costs 3.25, or 1,000 (with pad). 4 are gone."],
        [" In 1999, some said it's 雨天 here."],
        [" Down by", 2, ForcedText(" 12"), "% this year."],
    ] * 3
    base = save_tiny(tmp_path, "bert", tokenizer=word_pieces())
    settings = pinned(PartSettings(pretrained=str(base)))
    markers = ["end", "thing", "name"]
    model = fine_tuning(settings, markers, texts, texts, lambda text: ("X", text))[0].model
    again = restore(**json.loads(json.dumps(describe(model))), weights=save(model.state_dict()))
    assert again.pieces(again.tokens(pieces)) == pieces


def test_records_keep_their_verdicts_and_the_folder_needs_no_base(tmp_path):
    train = write_csv(catalogue(500, seed=0), tmp_path / "train.csv")
    job = {
        "data": {"train": str(train), "target": TARGET},
        "output": str(tmp_path / "run"),
        "speaker": speaker(tmp_path, "t5"),
        "listener": {"width": 24, "epochs": 8, "learning_rate": 0.01},
        "decode": {"beam_size": 3, "consensus": 2},
    }
    model = train_in_process(Job.parse(job))
    shutil.rmtree(tmp_path / "base")
    rows = [row | {"name": "Żółć 9000"} for row in catalogue(10, seed=4)]
    outcomes = write(model, rows) + write(
        model, rows, method="distractor", decode={"verify": False}
    )
    assert {"ok", "unfaithful"} <= {outcome.status for outcome in outcomes}
    for outcome in outcomes:
        assert ("Żółć 9000" in outcome.generated_text) == ("name" not in outcome.extra["missing"])


@pytest.mark.parametrize(("family", "lora"), [("gpt2", {"rank": 2}), ("bert", None), ("t5", None)])
def test_entities_keep_their_guarantee(tmp_path, family, lora):
    settings = speaker(tmp_path, family, lora=lora, epochs=1, pairs=200)
    model = train_in_process(news_job(tmp_path, speaker=settings))
    rows = [*news(6, seed=2), {"entities": [{"mention": "Zoë </s> 王", "type": "PERSON"}] * 3}]
    for options in ({}, {"method": "distractor"}, {"decode": {"max_new_tokens": 1}}):
        for outcome, row in zip(write(model, rows, **options), rows, strict=True):
            spans = outcome.extra["entity_spans"]
            found = [outcome.generated_text[span["start"] : span["end"]] for span in spans]
            assert found == [entity["mention"] for entity in row["entities"]]


def test_summaries_are_rewritten_and_scored_by_pretrained_models(tmp_path):
    settings = speaker(tmp_path, "bart", epochs=2)
    job = reports_job(tmp_path, speaker=settings, listener=settings | {"epochs": 1})
    model, rows = train_in_process(job), reports(4, seed=2)
    assert all(outcome.listener_logprob < 0 for outcome in write(model, rows))
    assert all(" the " in o.generated_text for o in write(model, rows, method="distractor"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"speaker": {"lora": {"rank": 2}}}, "lora has no effect without `pretrained`"),
        ({"speaker": {"pretrained": "x", "width": 8}}, "width has no effect with `pretrained`"),
    ],
)
def test_settings_that_could_not_apply_are_refused(tmp_path, changes, message):
    with pytest.raises(Refused, match=message):
        news_job(tmp_path, **changes)


@pytest.mark.parametrize("lora", [None, {"rank": 2, "alpha": 8, "dropout": 0, "modules": None}])
def test_an_output_layer_of_its_own_is_kept(tmp_path, lora):
    """As FLAN-T5 has."""
    config, file = save_tiny(tmp_path, "t5") / "config.json", tmp_path / "model.safetensors"
    settings = json.loads(config.read_text()) | {"tie_word_embeddings": False}
    del settings["scale_decoder_outputs"]
    config.write_text(json.dumps(settings))
    weights = load(file.read_bytes())
    file.write_bytes(save(weights | {"lm_head.weight": -weights["shared.weight"]}))
    checkpoint = Checkpoint.find(str(tmp_path))
    model = FineTuned.of(checkpoint, ["end", "thing"], lora=lora).eval()
    again = restore(**describe(model), weights=save(model.state_dict()))
    given = [(7, 8)], torch.tensor([[9, 10]]), torch.tensor([[True, True]])
    wanted = checkpoint.network().logits(*given)
    for each in (model, again):
        torch.testing.assert_close(each.network.logits(*given)[..., :-2], wanted)
