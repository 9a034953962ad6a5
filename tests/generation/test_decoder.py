from dataclasses import replace

import pyarrow as pa
import pytest

from raygen.errors import Failed
from raygen.generation import decoder
from raygen.generation.columns import cells
from raygen.generation.decoder import Decoder


def write(decoder, kinds, names=None):
    table = pa.table({"name": names or ["x"] * len(kinds), "kind": kinds})
    return decoder.write(cells(table, {"name": "name", "kind": "kind"}))


def sizes(toy):
    return [len(call["keys"]) for call in toy.calls() if call["keys"]]


def test_the_cache_is_bounded_and_keeps_what_was_used_last(toy, monkeypatch):
    monkeypatch.setattr(decoder, "CACHE_SIZE", 2)
    one = Decoder(toy, cache=True)
    for kinds in (["a", "b", "a"], ["a", "c"], ["a", "b"]):
        texts = [result["generated_text"] for result in write(one, kinds)]
        assert texts == [f"x is a fine {kind}." for kind in kinds]
    assert toy.decoded() == ["a", "b", "c", "b"]
    assert (one.decoded, one.cached) == (4, 3)


def test_running_out_of_memory_halves_the_batch_size_permanently(toy):
    one = Decoder(replace(toy, fits=100), cache=False)
    assert {result["status"] for result in write(one, ["cafe"] * 300)} == {"ok"}
    write(one, ["cafe"] * 100)
    assert sizes(toy) == [75, 75, 75, 75, 75, 25]


def test_a_key_that_raises_costs_its_own_rows_and_leaves_the_batch_size(toy):
    one = Decoder(toy, cache=True)
    results = write(one, [*map(str, range(100)), "raise", "last", "raise"])
    assert [i for i, result in enumerate(results) if result["status"] != "ok"] == [100, 102]
    toy.forget()
    write(one, [f"new {i}" for i in range(300)])
    assert sizes(toy) == [300]


def test_a_cell_that_python_cannot_hold_costs_one_row(toy):
    days = pa.array([0, 2**31 - 1], pa.date32())
    results = write(Decoder(toy, cache=True), ["cafe", "cafe"], days)
    assert [result["status"] for result in results] == ["ok", "error"]


def test_a_model_that_cannot_run_is_not_the_fault_of_any_row(toy):
    with pytest.raises(Failed, match="the model cannot run: RuntimeError: the device is lost"):
        write(Decoder(toy, cache=True), ["cafe", "break", "bar"])
    with pytest.raises(Failed, match="the model cannot run"):
        Decoder(toy, cache=True)


def test_a_model_that_fails_on_every_row_is_at_fault(toy):
    with pytest.raises(Failed, match="the model cannot run: ValueError: no such kind"):
        write(Decoder(toy, cache=False), ["raise"] * 20)
