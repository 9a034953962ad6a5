"""Instruct models as they are published, and as writers from attributes. On tiny models."""

from collections import Counter

import pytest
import torch

import raygen
from raygen.cluster.connection.session import Reservation
from raygen.decoding.texts import Search, Source
from raygen.errors import Refused
from raygen.tasks.records.catalogue import TARGET, catalogue
from raygen.tasks.systems import open_system
from tests.fixtures.endpoint import completion, products
from tests.fixtures.pretrained import CHAT, save_tiny, transformers

ROWS = [{"body": "oak chair " * count} for count in range(1, 7)]
PUBLISHED = {"do_sample": True, "temperature": 0.7, "top_p": 0.8, "top_k": 20}


@pytest.fixture(scope="module")
def instruct(tmp_path_factory):
    folder = tmp_path_factory.mktemp("instruct")
    return f"hf:{save_tiny(folder, 'llama', repetition_penalty=1.1, **PUBLISHED)}"


def texts(model, rows=ROWS, **decode):
    written = raygen.load(model, decode={"max_new_tokens": 10} | decode).generate(rows)
    return [row["generated_text"] for row in written]


def test_samples_depend_on_the_seed_and_not_on_the_batch(instruct):
    together = texts(instruct, candidates=3)
    assert together == [texts(instruct, [row], candidates=3)[0] for row in ROWS]
    assert together != texts(instruct, candidates=3, seed=2)
    greedy = texts(instruct, temperature=0)
    assert greedy == texts(instruct, ignore_settings=["do_sample"], seed=2) != texts(instruct)


def test_tokens_are_drawn_as_often_as_transformers_would_draw_them(instruct):
    speaker = open_system(instruct, decode={"max_new_tokens": 1}).load().speaker
    prompt = speaker.encode(("oak chair",))[0]
    model = transformers.AutoModelForCausalLM.from_pretrained(instruct.removeprefix("hf:"))
    theirs = model.generate(
        torch.tensor([prompt]), max_new_tokens=1, output_scores=True, return_dict_in_generate=True
    )
    expected = theirs.scores[0][0].softmax(dim=0)
    speaker._prompt = lambda values: (prompt, False)  # so that only their seeds differ
    nbests = speaker.generate([Source((str(at),)) for at in range(3000)], Search(1))
    drawn = Counter([*nbest[0].tokens, speaker.model.end_token][0] for nbest in nbests)
    assert set(drawn) == set(expected.nonzero().flatten().tolist())
    assert len(drawn) > 2
    assert all(abs(count / 3000 - expected[token]) < 0.03 for token, count in drawn.items())


def test_each_sample_has_its_own_log_probability(instruct):
    speaker = open_system(instruct, decode={"candidates": 6, "max_new_tokens": 8}).load().speaker
    [nbest] = speaker.generate([Source(("oak",))], Search(1))
    assert len(nbest) > 3
    said = [(*each.tokens, *[speaker.model.end_token] * (not each.limits)) for each in nbest]
    with torch.no_grad():
        expected = speaker.model.network.score(speaker.encode(("oak",)) * len(said), said)
    assert [each.speaker_logprob for each in nbest] == pytest.approx(expected.tolist(), abs=1e-3)


@pytest.mark.parametrize(
    ("template", "opening"),
    [
        ("", "<s>system\nBe dry.</s>\n"),
        (
            "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}",
            "<s>user\nBe dry.</s>\n<s>assistant\nOK.</s>\n",
        ),
    ],
)
def test_a_system_prompt_comes_first(tmp_path, template, opening):
    (save_tiny(tmp_path, "llama") / "chat_template.jinja").write_text(template + CHAT)
    speaker = open_system(f"hf:{tmp_path}", decode={"system_prompt": "Be dry."}).load().speaker
    prompt = speaker._prompted.prompter.tokenizer.decode(speaker.encode(("oak",))[0])
    assert prompt == f"{opening}<s>user\noak</s>\n<s>assistant\n"


def test_the_published_dtype_can_be_kept(tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(save_tiny(tmp_path, "llama"))
    model.bfloat16().save_pretrained(tmp_path)
    name, weights = f"hf:{tmp_path}", model.num_parameters()
    own = open_system(name, decode={"own_dtype": True})
    assert {each.dtype for each in own.load().speaker.model.network.parameters()} == {
        torch.bfloat16
    }
    assert any(texts(name, own_dtype=True))
    assert own.worker_memory() == 0
    assert open_system(name).worker_memory() == pytest.approx(8 * weights, rel=0.05)


def test_only_the_workers_that_fit_in_memory_are_started(cluster):
    import ray

    from raygen.cluster.memory import within_memory

    memory = int(ray.cluster_resources()["memory"])
    assert within_memory(Reservation(8, 0), memory // 2).workers == 1
    assert within_memory(Reservation(1, 0), 1).workers == 1


@pytest.mark.parametrize(
    ("decode", "message"),
    [
        ({"temperature": 0.5, "beam_size": 3}, "are for sampling"),
        ({"temperature": 0, "candidates": 3}, "are for sampling"),
        ({"retries": 1}, "hf:NAME with --attributes"),
        ({"budget": 100}, "behind a server"),
        ({"own_dtype": True, "precision": "int8"}, "give one of them"),
    ],
)
def test_mistakes_are_refused(instruct, decode, message):
    with pytest.raises(Refused, match=message):
        open_system(instruct, decode=decode)


@pytest.mark.parametrize("method", ["base", "distractor"])
def test_noise_is_not_ok_and_is_retried_with_its_faults_named(instruct, method):
    decode = {"max_new_tokens": 4, "system_prompt": "Describe.", "retries": 1}
    model = raygen.load(instruct, method=method, decode=decode, attributes=["name", "colour"])
    speaker, asked = model._inline._writer.speaker.speaker, []
    usual = speaker._prompt
    speaker._prompt = lambda values: asked.append(values[0]) or usual(values)
    [row] = model.generate(products(1))
    assert (row["status"], "name" in row["missing"]) == ("unfaithful", True)
    assert "name: Kettle K0\ncolour: red" in asked
    assert any("State the name (Kettle K0)." in message for message in asked)


def test_a_pretrained_listener_reranks_the_texts_of_a_server_that_pass(instruct, server):
    good = ["The Kettle K0 is red.", "Kettle K0 is red.", "The colour of the Kettle K0 is red."]
    server.script = lambda request: completion("The Kettle K0 is blue.", *good)
    decode = {"base_url": server.url, "listener": instruct, "n_best": 3}
    [row] = raygen.load("openai:m", decode=decode).generate(products(1))
    assert sorted(each["text"] for each in row["candidates"]) == sorted(good)
    assert not any(each["wrong"] for each in row["candidates"])
    logprobs = [each["listener_logprob"] for each in row["candidates"]]
    assert row["listener_logprob"] == logprobs[0] > logprobs[1] > logprobs[2]


def test_a_trained_listener_prefers_the_text_that_tells_the_row(tiny_model, server):
    own, other = catalogue(2, seed=5)
    server.script = lambda request: completion(other[TARGET], own[TARGET])
    decode = {"base_url": server.url, "listener": str(tiny_model), "candidates": 2, "verify": False}
    [row] = raygen.load("openai:m", decode=decode).generate([own | {TARGET: None}])
    assert (row["generated_text"], row["listener_logprob"] < 0) == (own[TARGET], True)
