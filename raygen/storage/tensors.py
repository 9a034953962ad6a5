"""Write and read safetensors files one tensor at a time, so that no second copy is held in memory.

The library would copy all of a GPU's tensors to the host first, and reads only from a local disk.
A file is the length of a JSON header, the header, and then the bytes of each tensor.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from raygen.storage.location import Location

_NAMES = {
    torch.int64: "I64",
    torch.float64: "F64",
    torch.float32: "F32",
    torch.int32: "I32",
    torch.bfloat16: "BF16",
    torch.float16: "F16",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}  # in the order in which the library stores them, which keeps every tensor aligned
_DTYPES = {name: dtype for dtype, name in _NAMES.items()}
_LENGTH_BYTES = 8
_CHUNK_BYTES = 32 << 20


def write_tensors(file: Location, tensors: Mapping[str, Tensor]) -> None:
    order = sorted(tensors, key=lambda name: (list(_NAMES).index(tensors[name].dtype), name))
    header, end = {}, 0
    for name in order:
        tensor = tensors[name]
        offsets = [end, end := end + tensor.nbytes]
        header[name] = {"dtype": _NAMES[tensor.dtype], "shape": tensor.shape}
        header[name]["data_offsets"] = offsets
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)

    with file.writing() as stream:
        stream.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
        for name in order:
            content = tensors[name].detach().contiguous().view(-1).view(torch.uint8)
            for chunk in content.split(_CHUNK_BYTES):
                stream.write(chunk.cpu().numpy().tobytes())


class TensorFile(Mapping[str, Tensor]):
    """Each tensor is read when it is asked for."""

    def __init__(self, file: Location) -> None:
        self._file = file
        length = int.from_bytes(self._read(0, _LENGTH_BYTES), "little")
        self._header: dict[str, Any] = json.loads(self._read(_LENGTH_BYTES, length))
        self._start = _LENGTH_BYTES + length

    def __getitem__(self, name: str) -> Tensor:
        entry = self._header[name]
        tensor = torch.empty(entry["shape"], dtype=_DTYPES[entry["dtype"]])
        with self._file.filesystem.open_input_file(self._file.path) as stream:
            stream.seek(self._start + entry["data_offsets"][0])
            stream.readinto(tensor.view(-1).view(torch.uint8).numpy())
        return tensor

    def __iter__(self) -> Iterator[str]:
        return iter(self._header)

    def __len__(self) -> int:
        return len(self._header)

    def _read(self, offset: int, size: int) -> bytes:
        with self._file.filesystem.open_input_file(self._file.path) as stream:
            return bytes(stream.read_at(size, offset))
