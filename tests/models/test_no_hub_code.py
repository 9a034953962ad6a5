"""transformers can fetch kernels, which are code, from the hub. No model of raygen's may do so."""

import json
from dataclasses import replace

import pytest
from transformers.integrations import hub_kernels

from raygen.errors import Refused
from raygen.models.pretrained.checkpoint import Checkpoint, without_hub_kernels
from raygen.models.pretrained.finetuned import FineTuned
from tests.fixtures.pretrained import save_tiny, transformers

KERNELS = ["kernels-community/flash-attn2", "flash_attention_2"]


@pytest.fixture
def fetched(monkeypatch):
    """The kernels that were asked for. None is really fetched."""
    names = []

    def fetch(name, **options):
        names.append(name)
        raise FileNotFoundError(name)

    monkeypatch.setattr(hub_kernels, "get_kernel_hub", fetch)
    return names


def with_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    return folder


def test_transformers_itself_fetches_the_kernel_that_a_config_names(tmp_path, fetched):
    folder = with_config(save_tiny(tmp_path, "llama"), attn_implementation=KERNELS[0])
    with pytest.raises(ValueError, match="flash-attn2"):
        transformers.AutoModelForCausalLM.from_pretrained(folder, use_kernels=False)
    assert fetched == KERNELS[:1]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_named_by_a_model_or_by_a_model_folder_is_not_used(tmp_path, fetched, kernel):
    folder = with_config(save_tiny(tmp_path, "llama"), attn_implementation=kernel)
    tuned = FineTuned.of(Checkpoint.find(str(folder)), ["end"])
    files = tuned.config.files | {"config.json": (folder / "config.json").read_text()}
    restored = FineTuned(replace(tuned.config, files=files))
    # On a GPU, a model with `use_kernels` fetches them when it is put in training mode.
    assert [each.train().network.model.use_kernels for each in (tuned, restored)] == [False] * 2
    assert fetched == []


def test_a_quantized_model_is_refused_as_its_layers_are_kernels(tmp_path):
    folder = with_config(save_tiny(tmp_path, "llama"), quantization_config={"quant_method": "fp8"})
    with pytest.raises(Refused, match="quantized"):
        Checkpoint.find(str(folder))


def test_a_layer_that_fetches_a_kernel_as_it_is_built_is_refused(fetched):
    with pytest.raises(Refused, match="never runs"), without_hub_kernels():
        hub_kernels.get_kernel("kernels-community/yoso")
    assert fetched == []
