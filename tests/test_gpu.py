"""The GPU against the CPU. None of these needs Ray."""

import warnings

import pytest
import torch

import raygen
from raygen.decoding.search import beam_search
from raygen.pipeline.model import ModelBuilder
from raygen.tasks.records.catalogue import catalogue
from raygen.tasks.systems import open_system
from raygen.training import Trainer
from tests.fixtures.news import news
from tests.fixtures.reports import reports

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]

ROWS = {
    "tiny_model": catalogue(40, seed=9),
    "news_model": news(40, seed=9),
    "reports_model": reports(40, seed=9),
}
SYSTEMS = {
    "tiny_model": ["default", "base", "reconstructor", "distractor"],
    "news_model": ["default", "injtype", "seqattn", "copynet"],
    "reports_model": ["default", "inputs", "ensemble", "distractor"],
}


def agreeing(model, rows, *, precision="float32", decode=(), **options):
    """Rounding differs, and can turn a near tie."""
    exact = raygen.load(model, decode=dict(decode), **options).generate(rows)
    decode = dict(decode, precision=precision)
    found = raygen.load(model, decode=decode, device="cuda", **options).generate(rows)
    errors = {row["detail"] for row in found if row["status"] == "error"}
    assert errors <= {"the model wrote nothing"}
    same = [a["generated_text"] == b["generated_text"] for a, b in zip(exact, found, strict=True)]
    return sum(same) / len(rows)


@pytest.mark.parametrize(("model", "system"), [(m, s) for m in SYSTEMS for s in SYSTEMS[m]])
def test_each_system_writes_the_same(request, model, system):
    assert agreeing(request.getfixturevalue(model), ROWS[model], system=system) >= 0.95


@pytest.mark.parametrize("model", SYSTEMS)
def test_bf16_writes_mostly_the_same(request, model):
    assert agreeing(request.getfixturevalue(model), ROWS[model], precision="bf16") >= 0.7


@pytest.mark.parametrize("method", ["base", "distractor"])
@pytest.mark.parametrize("family", ["t5", "bart", "gpt2", "llama"])
def test_pretrained_models_write_the_same(tmp_path, family, method):
    from tests.fixtures.pretrained import save_tiny

    model = f"hf:{save_tiny(tmp_path, family, num_beams=4, no_repeat_ngram_size=3)}"
    options = {"method": method, "decode": {"max_new_tokens": 12}}
    assert agreeing(model, ROWS["tiny_model"], **options) >= 0.95
    assert agreeing(model, ROWS["tiny_model"], precision="bf16", **options) > 0


def test_the_host_waits_by_the_step_and_not_by_the_hypothesis(tiny_model):
    writer = open_system(tiny_model, system="base").load("cuda")
    speaker, steps = writer._parts["speaker"], 20
    facts = [(1,) * len(speaker.config.classes)] * 500
    with warnings.catch_warnings(record=True) as waits:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            found = beam_search(speaker, facts, beam_size=10, max_length=steps)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum(map(len, found)) == 5000
    assert 0 < len(waits) <= 10 * steps


@pytest.mark.parametrize("part", ["speaker", "listener"])
def test_training_learns_as_much(tiny_job, tiny_model, part):
    builder = ModelBuilder(tiny_job, cluster=None)
    step, losses = builder.plan.parts[part], []
    needs = {need.name: builder.executor.finished(need) for need in step.needs}
    for device in ("cpu", "cuda"):
        torch.manual_seed(step.seed)
        trainer = Trainer(*step.build(needs, step.settings), seed=0, device=torch.device(device))
        losses.append(min(check.validation_loss for check in trainer.run()))
    assert losses[1] == pytest.approx(losses[0], rel=0.1)
