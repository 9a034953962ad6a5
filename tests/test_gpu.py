"""Every task on a GPU, against the CPU. None of these needs Ray or the network.

`benchmarks/gpu.py` runs them, and `test_pretend_gpu.py` runs that on a pretend device.
"""

import warnings
from itertools import pairwise

import pytest
import torch
from safetensors.torch import load

import raygen
from raygen.checkers import entailment
from raygen.config import Job
from raygen.generation.inline import InlineWriter
from raygen.methods import METHODS
from raygen.models.pretrained import checkpoint
from raygen.speakers import stepwise
from raygen.storage.location import Location
from raygen.storage.tensors import TensorFile, write_tensors
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from raygen.tasks.systems import open_system
from raygen.training import Schedule, Trainer
from tests.fixtures.model import train_in_process
from tests.fixtures.news import news, news_job, write_jsonl
from tests.fixtures.pretrained import save_tiny, save_tiny_entailment
from tests.fixtures.reports import reports, reports_job

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]

ROWS = {
    "records": catalogue(10, seed=9),
    "entities": news(10, seed=9),
    "summary": reports(10, seed=9),
    "prompted": [{"body": row[TARGET]} for row in catalogue(10, seed=9)],
}
BASELINES = {"records": ["default", "tgen"], "entities": ["injtype", "seqattn", "copynet"]}
BASELINES |= {"summary": ["default", "inputs"]}
OPTIONS = [{"consensus": 4}, {"samples": 2}, {"verify": True}]
OPTIONS += [{"no_repeat": 2, "diversity": 1, "word_bonus": 1, "n_best": 2}]
BRIEFLY = {"width": 16, "epochs": 3, "batch_size": 16, "learning_rate": 0.03}
MAX_SYNCS_IN_A_STEP = 12


@pytest.fixture(scope="module", autouse=True)
def _tiny_entailment_model(tmp_path_factory):
    """In place of the default ones, which would be downloaded."""
    tiny = entailment.pin(str(save_tiny_entailment(tmp_path_factory.mktemp("nli"))), english=True)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ENGLISH", "MULTILINGUAL"):
            patch.setattr(entailment, name, tiny)
        patch.setattr(checkpoint, "snapshot_download", lambda *_, **__: pytest.fail("a download"))
        yield


def job_for(task, folder, **changes):
    changes = {"speaker": BRIEFLY, "listener": BRIEFLY} | changes
    if task == "records":
        train = write_csv(catalogue(100, seed=0), folder / "train.csv")
        data = {"train": str(train), "target": TARGET, "grounded": False}
        job = {"data": data, "output": str(folder / "run")}
        return Job.parse(job | changes)
    if task == "entities":
        job, rows = news_job(folder, **changes), news(80, seed=0)
    else:
        job = reports_job(folder, extractor=BRIEFLY | {"epochs": 1}, **changes)
        job = job.updated({"data": job.data.updated({"grounded": True})})
        rows = reports(40, seed=0)
    write_jsonl(rows, folder / "train.jsonl")
    return job


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A model for each task, trained on the GPU in bf16, and a second model for prompts."""
    folder = tmp_path_factory.mktemp
    models = {"prompted": f"hf:{save_tiny(folder('t5'), 't5')}"}
    models["other"] = f"hf:{save_tiny(folder('gpt2'), 'gpt2')}"
    for task, baselines in BASELINES.items():
        job = job_for(task, folder(task), systems=["base", "reconstructor", "ensemble", *baselines])
        models[task] = train_in_process(job, "cuda")
    return models


def generate(model, rows, device, decode=(), **options):
    decode = {"beam_size": 3, "max_new_tokens": 12} | dict(decode)
    found = raygen.load(model, decode=decode, device=device, **options).generate(rows)
    errors = {row["detail"] for row in found if row["status"] == "error"}
    assert errors <= {"the model wrote nothing"}
    return [(row["generated_text"], row["status"]) for row in found]


def assert_as_on_the_cpu(model, rows, **options):
    """One row in ten may differ, since rounding can turn a near tie."""
    expected, found = (generate(model, rows, device, **options) for device in ("cpu", "cuda"))
    assert any(text for text, _ in expected)
    assert sum(a != b for a, b in zip(expected, found, strict=True)) <= len(rows) // 10


def helpers(models, task, method):
    """A prompted model has no listener or second speaker of its own."""
    keys = {"reconstructor": ["listener"], "ensemble": ["second_speaker"]}.get(method, [])
    return dict.fromkeys(keys, models["other"]) if task == "prompted" else {}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", ROWS)
def test_each_method_writes_the_same(models, task, method):
    decode = helpers(models, task, method)
    assert_as_on_the_cpu(models[task], ROWS[task], method=method, decode=decode)


@pytest.mark.parametrize("decode", OPTIONS, ids="+".join)
@pytest.mark.parametrize("task", ROWS)
def test_each_search_option_writes_the_same(models, task, decode):
    assert_as_on_the_cpu(models[task], ROWS[task], method="base", decode=decode)


@pytest.mark.parametrize(("task", "system"), [(t, s) for t in BASELINES for s in BASELINES[t]])
def test_each_other_system_writes_the_same(models, task, system):
    assert_as_on_the_cpu(models[task], ROWS[task], system=system)


@pytest.mark.parametrize("family", ["bart", "gpt2", "llama"])
def test_each_other_family_of_prompted_model_writes_the_same(tmp_path, family):
    model = f"hf:{save_tiny(tmp_path, family, no_repeat_ngram_size=3)}"
    assert_as_on_the_cpu(model, ROWS["prompted"], method="distractor")


@pytest.mark.parametrize(
    ("task", "family", "lora"),
    [("records", "gpt2", {"rank": 2}), ("entities", "bert", None), ("summary", "t5", None)],
)
def test_a_fine_tuned_speaker_trains_and_writes_the_same(tmp_path, task, family, lora):
    speaker = {"pretrained": str(save_tiny(tmp_path / "base", family)), "lora": lora}
    parts = {"speaker": speaker | {"epochs": 1, "pairs": 32}, "listener": BRIEFLY | {"epochs": 1}}
    job = job_for(task, tmp_path, **parts, systems=["base"])
    assert_as_on_the_cpu(train_in_process(job, "cuda"), ROWS[task])


@pytest.mark.parametrize("task", ROWS)
def test_bf16_writes_texts(models, task):
    written = generate(models[task], ROWS[task], "cuda", {"precision": "bf16"}, method="distractor")
    assert any(text for text, _ in written)


@pytest.mark.parametrize("trained", [True, False])
def test_the_fact_check_gives_the_same_verdicts(models, trained):
    model = models["records"] if trained else "nli"
    spec = open_system(model, check_column=TARGET)
    expected, found = (
        [row["status"] for row in InlineWriter(spec, device).write_rows(ROWS["records"])]
        for device in ("cpu", "cuda")
    )
    assert "error" not in found
    assert sum(a != b for a, b in zip(expected, found, strict=True)) <= 1


def test_training_in_bf16_learns_as_much_as_on_the_cpu(tmp_path):
    def lowest_loss(device):
        (tmp_path / device).mkdir()
        speaker = BRIEFLY | {"dropout": 0}
        job = job_for("entities", tmp_path / device, speaker=speaker, systems=["base"])
        train_in_process(job, device)
        [history] = (tmp_path / device).glob("run/_steps/speaker-*/history.json")
        return min(each["validation_loss"] for each in Location.of(history).read_json())

    assert lowest_loss("cuda") == pytest.approx(lowest_loss("cpu"), rel=0.1)


def test_a_checkpoint_goes_from_the_gpu_to_a_file_and_back(tmp_path):
    class Identity:
        training = validation = (torch.ones(3), torch.zeros(3))
        length = len

        def __init__(self):
            self.model = torch.nn.Linear(3, 3)

        def loss(self, examples, device):
            batch = torch.stack(examples).to(device)
            return (self.model(batch) - batch).square().sum(), len(batch)

    first, second = (
        Trainer(Identity(), Schedule(2, 1, 0.1), seed=0, device=torch.device("cuda")) for _ in "ab"
    )
    list(first.run())
    write_tensors(file := Location.of(tmp_path / "state"), first.state())
    second.restore(TensorFile(file))
    restored = {name: value.cpu() for name, value in second.state().items()}
    torch.testing.assert_close(restored, load(file.read_bytes()), rtol=0, atol=0)


@pytest.mark.parametrize("method", ["base", "distractor"])
@pytest.mark.parametrize("task", ROWS)
def test_a_step_has_a_fixed_number_of_syncs_whatever_the_batch_and_beam(
    models, monkeypatch, task, method
):
    """A step has a few more if some inputs end at it, or if it compacts the key-value cache."""
    search, per_step = stepwise.beam_search, []

    def counting_search(*arguments, constraints=(), **options):
        def note(scores, *_):  # a constraint is called once in each step
            totals.append(sum("synchroniz" in str(each.message) for each in caught))
            return scores

        totals = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                return search(*arguments, constraints=[*constraints, note], **options)
            finally:
                torch.cuda.set_sync_debug_mode("default")
                # The first step also copies the constraints' tables to the device.
                per_step.extend(after - before for before, after in pairwise(totals[1:]))

    def syncs(rows, beam_size):
        per_step.clear()
        generate(models[task], rows, "cuda", {"beam_size": beam_size}, method=method)
        assert 0 < min(per_step) <= max(per_step) <= MAX_SYNCS_IN_A_STEP
        return min(per_step)

    monkeypatch.setattr(stepwise, "beam_search", counting_search)
    assert syncs(ROWS[task][:2], beam_size=2) == syncs(ROWS[task], beam_size=16)


def test_a_batch_that_runs_out_of_memory_is_split_and_loses_no_row(models):
    rows = [{"body": f"Item {number}."} for number in range(600)]
    decode = {"beam_size": 20, "max_new_tokens": 3}
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    idle, failures = torch.cuda.memory_reserved(), torch.cuda.memory_stats()["num_ooms"]
    expected = generate(models["prompted"], rows, "cuda", decode)
    limit = (idle + torch.cuda.max_memory_reserved()) / 2
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(limit / total)
    try:
        found = generate(models["prompted"], rows, "cuda", decode)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert sum(a != b for a, b in zip(expected, found, strict=True)) <= len(rows) // 100


def test_the_device_refuses_a_tensor_of_the_cpu():
    """Without this, the other tests would prove nothing on the pretend device."""
    with pytest.raises(RuntimeError, match="Expected all tensors"):
        torch.ones(2, device="cuda") + torch.ones(2)
