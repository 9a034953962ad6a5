"""Hugging Face models in our search, against transformers' own."""

import random

import pytest
import torch

from raygen.decoding.search import beam_search, forced_logprobs
from raygen.decoding.texts import Search, Source
from raygen.tasks.systems import open_system
from tests.fixtures.pretrained import auto_class, save_tiny, transformers

from raygen.models.pretrained.checkpoint import Checkpoint  # isort: skip
from raygen.models.pretrained.finetuned import FineTuned  # isort: skip

FAMILIES = ["t5", "bart", "gpt2", "llama", "qwen2", "gpt_neox"]
SETTINGS = {
    "greedy": {},
    "beam": {"num_beams": 4},
    "ruled": {"num_beams": 3, "no_repeat_ngram_size": 2, "min_length": 9, "length_penalty": 2.0}
    | {"early_stopping": True, "forced_bos_token_id": 2, "forced_eos_token_id": 1},
    "suppressed": {"num_beams": 2, "min_new_tokens": 3, "length_penalty": 0.0}
    | {"suppress_tokens": list(range(300, 400)), "begin_suppress_tokens": list(range(5, 300))},
    "penalised": {"repetition_penalty": 1.6},
    "penalised beam": {"repetition_penalty": 1.6, "num_beams": 3},
    "two ends": {"eos_token_id": [1, *range(500, 520)]},
}


def prompts(count):
    rng = random.Random(0)
    return [tuple(rng.choices(range(5, 500), k=rng.randint(2, 20))) for _ in range(count)]


def by_transformers(folder, batch):
    config = transformers.AutoConfig.from_pretrained(folder)
    model = auto_class(config).from_pretrained(folder)
    side = "right" if config.is_encoder_decoder else "left"
    fed = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), True, 0, side)
    found = model.generate(fed, attention_mask=fed > 0, max_new_tokens=30)
    ends = torch.tensor(model.generation_config.eos_token_id)
    said = found[:, 1 if config.is_encoder_decoder else fed.size(1) :]
    return [tuple(row[torch.isin(row, ends).cumsum(0) == 0].tolist()) for row in said]


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_search_gives_the_same_tokens_as_transformers_generate(tmp_path, family, settings):
    own = dict(SETTINGS[settings])
    if family not in ("t5", "bart") and "min_length" in own:
        own["min_new_tokens"] = own.pop("min_length")  # transformers would count its padding too
    if "repetition_penalty" in own:
        own["suppress_tokens"] = [0]  # transformers would penalise its padding too
    folder, batch = save_tiny(tmp_path, family, **own), prompts(24)
    model = open_system(f"hf:{folder}", decode={"max_new_tokens": 30}).load().speaker
    model._prompt = lambda tokens: (tokens, False)  # these prompts are tokens already
    found = model.generate(list(map(Source, batch)), Search(model.options.beam_size))
    ours = [nbest[0].tokens for nbest in found]
    assert ours == by_transformers(folder, batch)
    assert len(set(ours)) > 5


@pytest.mark.parametrize("family", [*FAMILIES, "bert"])
def test_a_search_and_a_single_pass_agree_on_every_text(tmp_path, family):
    model = FineTuned.of(
        Checkpoint.find(str(save_tiny(tmp_path, family))), ["end", "a", "b"]
    ).eval()
    batch = prompts(6)
    found = beam_search(model, batch, beam_size=4, max_length=25)
    pairs = [(prompt, each.tokens) for prompt, nbest in zip(batch, found) for each in nbest]  # noqa: B905
    inputs, texts = zip(*pairs, strict=True)
    with torch.no_grad():
        whole = model.score(inputs, texts)
        unended = model.network.score(inputs, [tuple(map(model._swapped, t or [0])) for t in texts])
    assert torch.allclose(whole, forced_logprobs(model, inputs, texts), atol=1e-3)
    searched = [each for nbest in found for each in nbest]
    cut = torch.tensor([not each.finished for each in searched])
    assert torch.allclose(
        torch.where(cut, unended, whole), torch.tensor([h.logprob for h in searched]), atol=1e-3
    )
