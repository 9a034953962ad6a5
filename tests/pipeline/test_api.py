import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import raygen
from raygen.tasks.records.catalogue import catalogue
from raygen.tasks.records.training.plan import plan
from tests.fixtures.model import train_in_process

LISTENER = """
import torch
from torch import nn

class PrefersShort(nn.Module):
    "Gives the shortest text the best score."
    def __init__(self, config):
        super().__init__()
        self.config, self.weight = config, nn.Parameter(torch.zeros(()))
    def score(self, inputs, texts):
        return -100.0 * torch.tensor([len(text) for text in texts])
    def loss(self, inputs, texts):
        return self.weight.square()
"""


def test_rows_come_back_in_order_with_their_own_keys(tiny_model):
    rows = catalogue(3, seed=5)
    rows[1] = rows[1] | {"price": "free", "note": {}, "sku": 7, "status": "new"}
    written = raygen.load(tiny_model, decode={"n_best": 2}).generate(iter(rows))
    assert [row["status"] for row in written] == ["ok", "error", "ok"]
    assert [row["note"] for row in written] == [None, {}, None]
    assert (written[1]["sku"], written[1]["input_status"]) == (7, "new")
    assert written[2]["generated_text"].startswith(rows[2]["name"])
    assert len(written[0]["candidates"]) == 2
    assert raygen.load(tiny_model).generate([]) == []


def test_generating_imports_no_ray(tiny_model):
    code = (
        f"import sys, raygen; [row] = raygen.load({tiny_model!r}).generate({catalogue(1, seed=5)});"
        "sys.exit(row['status'] != 'ok' or 'ray' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"decode": {"beam": 2}}, [], "did you mean 'beam_size'"),
        ({"method": "reconstructer"}, [], "no method 'reconstructer'"),
        ({}, ["a lamp"], "must be a mapping"),
        ({}, [{}, {}], "none of the model's attributes"),
    ],
)
def test_mistakes_are_refused(tiny_model, options, rows, message):
    with pytest.raises(raygen.Refused, match=message):
        raygen.load(tiny_model, **options).generate(rows)


def test_a_user_s_listener_ranks_the_candidates(tiny_job, tmp_path, monkeypatch):
    (tmp_path / "own_listener.py").write_text(LISTENER)
    monkeypatch.syspath_prepend(tmp_path)
    small = {"width": 16, "epochs": 3, "learning_rate": 0.02}
    changes = {"speaker": small, "listener": small | {"class": "own_listener:PrefersShort"}}
    job = tiny_job.updated(changes | {"systems": ["reconstructor"], "output": str(tmp_path)})
    model = raygen.load(train_in_process(job), decode={"n_best": 4}, classes=job.classes)
    for row in model.generate(catalogue(5, seed=5)):
        lengths = [len(each["text"].replace(".", " .").split()) for each in row["candidates"]]
        assert lengths[0] == min(lengths)


def test_a_model_folder_imports_nothing(tiny_model, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    file = shutil.copytree(tiny_model, tmp_path / "model") / "systems.json"
    manifest = json.loads(file.read_text())
    own = {"name": "planted:Speaker", "shape": "Shape", "values": {}}
    manifest["parts"]["speaker"] |= {"kind": "own-class", "config": own}
    file.write_text(json.dumps(manifest))
    with pytest.raises(raygen.Refused, match="name it with --class"):
        raygen.load(file.parent).generate(catalogue(1, seed=5))
    assert not Path(tmp_path / "ran").exists()


def test_a_class_s_code_is_in_the_fingerprint_and_leaves_baselines_alone(
    tiny_job, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    job = tiny_job.updated(
        {"speaker": {"class": "edited:PrefersShort"}, "systems": ["base", "tgen"]}
    )
    plans = []
    for code in (LISTENER, LISTENER.replace("100", "200")):
        (tmp_path / "edited.py").write_text(code)
        plans.append(plan(job).parts)
    changed = {
        name for name, step in plans[0].items() if step.fingerprint != plans[1][name].fingerprint
    }
    assert changed == {"speaker"}
