import tracemalloc

import pytest
import torch
from safetensors.torch import load, save

from raygen.storage import tensors
from raygen.storage.location import Location
from raygen.storage.tensors import TensorFile, write_tensors


@pytest.fixture(params=["disk", "s3"])
def file(request, tmp_path):
    folder = request.getfixturevalue("s3") if request.param == "s3" else Location.of(tmp_path)
    return folder / "state.safetensors"


def test_a_file_is_what_the_library_writes_and_reads_back_the_same(file):
    values = torch.arange(12).view(3, 4)
    given = {str(dtype): values.to(dtype, copy=True) for dtype in tensors._NAMES}
    given |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 3)}
    write_tensors(file, given)
    assert file.read_bytes() == save(given)
    torch.testing.assert_close(dict(TensorFile(file)), given, rtol=0, atol=0)


def test_tied_and_transposed_weights_are_written(file):
    weight = torch.randn(3, 4, requires_grad=True)
    given = {"input": weight, "output": weight, "transposed": weight.T}
    write_tensors(file, given)
    torch.testing.assert_close(load(file.read_bytes()), given, rtol=0, atol=0)


def test_a_large_tensor_is_written_in_chunks(tmp_path, monkeypatch):
    file = Location.of(tmp_path / "weights")
    monkeypatch.setattr(tensors, "_CHUNK_BYTES", 1 << 20)
    weight = torch.randn(4 << 20)
    tracemalloc.start()
    write_tensors(file, {"weight": weight})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.nbytes / 4
    assert torch.equal(TensorFile(file)["weight"], weight)
