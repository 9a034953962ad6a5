"""The bulk path with real actors, on the shared Ray."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raygen.config import GenerateResources
from raygen.errors import Failed, Refused
from raygen.generation.feed import Feed
from raygen.pipeline.bulk import Options, generate
from raygen.storage.tables import Chunk, Piece, TableSource, parquet
from raygen.storage.tables.files import reading
from tests.fixtures.processes import wait_until
from tests.fixtures.writer import (
    assert_complete,
    distinct,
    is_being_read,
    read_output,
    slowed,
    write_rows,
)

ONE_WORKER = Options(resources=GenerateResources(max_workers=1))


@pytest.mark.usefixtures("workers_are_seen")
def test_actors_write_every_row_once_into_a_folder_that_any_reader_opens(
    toy, tmp_path, cluster, capfd
):
    rows = distinct(300)
    input, output = write_rows(tmp_path / "in.csv", rows), str(tmp_path / "out")
    summary = generate(toy, input, output, cluster=cluster)
    assert (summary.rows, summary.decoded, summary.status["ok"]) == (300, 300, 300)
    assert_complete(output, rows)
    assert sorted(toy.decoded()) == sorted(kind for _, kind in rows)
    assert {call["threads"] for call in toy.calls()} == {1}
    assert os.getpid() not in {call["pid"] for call in toy.calls()}
    assert len(pd.read_parquet(output)) == 300
    for glob in ("*.parquet", "**/*.parquet"):
        assert duckdb.sql(f"SELECT count(*) FROM '{output}/{glob}'").fetchall() == [(300,)]
    assert capfd.readouterr() == ("", "")


def test_a_replaced_model_fails_the_run_and_frees_the_cluster(toy, tmp_path, cluster):
    import ray

    input = write_rows(tmp_path / "in.csv", distinct(300))
    toy.set("replaced")
    with pytest.raises(Failed, match=r"^the model was replaced$"):
        generate(toy, input, str(tmp_path / "out"), cluster=cluster, options=ONE_WORKER)
    assert [entry.name for entry in (tmp_path / "out").iterdir()] == ["_raygen"]
    total = ray.cluster_resources()["CPU"]
    wait_until(lambda: ray.available_resources().get("CPU") == total, "the actors to end")


def test_gpus_that_are_not_there_are_refused_before_the_old_output_goes(toy, tmp_path, cluster):
    rows = distinct(3)
    input, output = write_rows(tmp_path / "in.csv", rows), str(tmp_path / "out")
    generate(toy, input, output, cluster=cluster)
    options = Options(afresh=True, resources=GenerateResources(min_workers=999, gpus=1))
    with pytest.raises(Refused, match="GPU"):
        generate(toy, input, output, cluster=cluster, options=options)
    assert_complete(output, rows)


def generate_and_meddle(toy, input, output, cluster, monkeypatch, meddle):
    """Call `meddle` once a part is written, with most of the input still to be read."""

    def wait_and_meddle():
        try:
            wait_until(lambda: any(output.glob("part-*")), "the first part")
            assert is_being_read(output)
            meddle()
        finally:
            (toy.folder / "slow input").unlink()

    toy.set("slow input")
    monkeypatch.setattr(Feed, "shards", slowed(toy))
    with ThreadPoolExecutor(1) as pool:
        meddler = pool.submit(wait_and_meddle)
        try:
            generate(toy, str(input), str(output), cluster=cluster)
        finally:
            meddler.result()


def test_no_part_is_of_an_input_that_changed_as_it_was_read(toy, tmp_path, cluster, monkeypatch):
    rows, input, output = distinct(90_000), tmp_path / "in.csv", tmp_path / "out"
    write_rows(input, rows)
    content = input.read_bytes()

    def change():
        with input.open("r+b") as file:
            file.write(content.replace(b"item", b"ITEM"))

    with pytest.raises(Failed, match="changed during the run"):
        generate_and_meddle(toy, input, output, cluster, monkeypatch, change)
    kept = {part: part.stat().st_mtime_ns for part in output.glob("part-*")}
    input.write_bytes(content)
    generate(toy, str(input), str(output), cluster=cluster)
    assert_complete(output, rows)
    assert kept == {part: part.stat().st_mtime_ns for part in kept}


def test_an_input_with_an_unreadable_end_leaves_no_folder(toy, tmp_path, cluster, monkeypatch):
    input, output = tmp_path / "in.csv", tmp_path / "out"
    write_rows(input, distinct(90_000))
    input.write_bytes(input.read_bytes() + b"caf\xe9,bar\n")
    with pytest.raises(Refused, match="encoding"):
        generate_and_meddle(toy, input, output, cluster, monkeypatch, lambda: None)
    assert not output.exists()


def test_a_passing_read_error_costs_no_finished_part(toy, tmp_path, cluster, monkeypatch):
    rows, output = distinct(90_000), tmp_path / "out"
    input = write_rows(tmp_path / "in.csv", rows)

    shards = Feed.shards

    def failing(feed, *arguments):
        for shard in shards(feed, *arguments):
            if shard.start > 60_000:
                with reading(feed.location):
                    raise OSError("connection reset")
            # The first part must be written before the error.
            time.sleep(0 if any(output.glob("part-*")) else 0.5)
            yield shard

    with monkeypatch.context() as patch:
        patch.setattr(Feed, "shards", failing)
        with pytest.raises(Refused, match="connection reset"):
            generate(toy, input, str(output), cluster=cluster)
    parts = {part: part.stat().st_mtime_ns for part in output.glob("part-*")}
    generate(toy, input, str(output), cluster=cluster)
    assert parts == {part: part.stat().st_mtime_ns for part in parts} != {}
    assert_complete(output, rows)


@pytest.fixture
def mixed_input(tmp_path, monkeypatch):
    """Text files around a Parquet file of several pieces, each with a bad row, and their rows."""
    monkeypatch.setattr(parquet, "_PIECE_ROWS", 300)
    (folder := tmp_path / "in").mkdir()
    rows = distinct(2000)
    rows[900] = ("x" * 2**21, "long")
    write_rows(folder / "a.csv", rows[:100])
    table = pa.table(list(zip(*rows[100:1500], strict=True)), names=["name", "kind"])
    pq.write_table(table, folder / "b.parquet", row_group_size=170)
    write_rows(folder / "c.csv", [*rows[1500:-1], ("too", "many", "cells")])
    return folder


def test_other_processes_read_what_the_driver_would(
    toy, tmp_path, cluster, mixed_input, monkeypatch
):
    from raygen.cluster.data import readers

    source, own = TableSource.open(mixed_input), []
    expected, read = list(source.chunks()), Piece.chunks
    monkeypatch.setattr(Piece, "chunks", lambda piece: own.append(piece) or read(piece))
    assert list(readers.Readers(2).chunks(source.pieces())) == expected
    assert (len(own), len(list(source.pieces()))) == (1, 7)
    twice = readers.Readers(2)
    assert list(islice(twice.chunks(source.pieces()), 3)) == expected[:3]
    assert list(twice.chunks(source.pieces())) == expected

    monkeypatch.setattr(readers, "readers_for", lambda workers: 2)
    generate(toy, str(mixed_input), str(tmp_path / "out"), cluster=cluster)
    rows = read_output(tmp_path / "out").to_pylist()
    assert [row["name"] for row in rows] == [n.as_py() for c in expected for n in c.table["name"]]
    assert rows[900]["detail"].startswith("b.parquet, row 801: ")


@dataclass(frozen=True)
class DyingPiece:
    driver: int

    def chunks(self):
        for number in range(4):
            if number == 2 and os.getpid() != self.driver:
                os.kill(os.getpid(), signal.SIGKILL)
            yield Chunk(pa.table({"number": [number] * 40_000}))


def test_a_reader_that_dies_loses_no_row_and_a_bad_file_is_named(cluster, mixed_input):
    from raygen.cluster.data.readers import Readers

    chunks = Readers(1).chunks([DyingPiece(os.getpid())] * 2)
    assert [chunk.table["number"][0].as_py() for chunk in chunks] == [0, 1, 2, 3] * 2
    source = TableSource.open(mixed_input)
    (mixed_input / "c.csv").write_bytes(b"name,kind\ncaf\xe9,bar\n")
    with pytest.raises(Refused, match=r"^\S*c\.csv is not utf-8 text"):
        list(Readers(1).chunks(source.pieces()))


def test_a_row_that_keeps_crashing_its_worker_costs_one_row(toy, tmp_path, cluster):
    rows = distinct(200, crash=77)
    input, output = write_rows(tmp_path / "in.csv", rows), str(tmp_path / "out")
    summary = generate(toy, input, output, cluster=cluster)
    assert (summary.status["ok"], summary.status["error"]) == (199, 1)
    row = read_output(output).to_pylist()[77]
    assert (row["name"], row["status"], row["generated_text"]) == ("item 77", "error", None)
    assert "crashing" in row["detail"]

    toy.set("mended")
    toy.forget()
    generate(toy, input, output, cluster=cluster, options=Options(retry_errors=True))
    assert toy.decoded() == ["crash"]
    assert_complete(output, rows)


def test_workers_that_die_loading_the_model_fail_the_run_and_blame_no_row(toy, tmp_path, cluster):
    input = write_rows(tmp_path / "in.csv", distinct(100))
    toy.set("too big")
    with pytest.raises(Failed, match="keep dying as they load"):
        generate(toy, input, str(tmp_path / "out"), cluster=cluster, options=ONE_WORKER)
    assert not list((tmp_path / "out").glob("part-*"))


def test_the_pool_grows_from_its_minimum_and_survives_a_killed_actor(toy, tmp_path, cluster):
    if cluster.reservation(None, 0).workers < 2:
        pytest.skip("needs two CPUs")
    rows = distinct(600, stall=5)
    input, output = write_rows(tmp_path / "in.csv", rows), str(tmp_path / "out")
    options = Options(resources=GenerateResources(min_workers=1, max_workers=2))

    def kill_the_stalled_actor():
        try:
            wait_until(lambda: "kind 599" in toy.decoded(), "a second actor to do the rest")
            os.kill(toy.stalled()[0], signal.SIGKILL)
        finally:
            toy.set("released")

    with ThreadPoolExecutor(1) as pool:
        killer = pool.submit(kill_the_stalled_actor)
        generate(toy, input, output, cluster=cluster, options=options)
        killer.result()
    assert_complete(output, rows)
    assert len(set(toy.stalled())) == 2
