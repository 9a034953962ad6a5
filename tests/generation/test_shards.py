from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from raygen.errors import Refused
from raygen.generation import tally
from raygen.generation.attempts import Attempts, Site
from raygen.generation.columns import Layout
from raygen.generation.shards import cut
from raygen.generation.summary import Summary
from raygen.storage.location import Location
from raygen.storage.tables import Chunk


def shards(toy, chunks, sizes=()):
    return cut(chunks, Layout.of(chunks[0].table.schema, {}, toy), sizes)


def sizes(shards):
    return [shard.rows.num_rows for shard in shards]


def test_a_few_hundred_rows_make_several_shards_and_a_million_under_a_thousand(toy):
    assert sizes(shards(toy, [Chunk(pa.table({"a": range(300)}))])) == [64, 64, 64, 64, 44]
    million = sizes(shards(toy, [Chunk(pa.table({"a": range(10_000)}))] * 100))
    assert (sum(million), max(million)) == (1_000_000, 2048)
    assert len(million) < 1000


@pytest.mark.parametrize("workers", [2, 16])
@pytest.mark.parametrize("rows", [30_000, 100_000])
def test_workers_that_take_shards_in_turn_end_within_a_small_shard(toy, workers, rows):
    chunks = [Chunk(pa.table({"a": range(1000)}))] * (rows // 1000)
    loads = [0] * workers
    for size in sizes(cut(chunks, Layout.of(chunks[0].table.schema, {}, toy), (), workers)):
        loads[loads.index(min(loads))] += size
    assert (sum(loads), max(loads) - min(loads) <= 64) == (rows, True)


@pytest.mark.parametrize("held", [100, 10**6])
def test_wordings_are_counted_alike_in_memory_and_in_files(monkeypatch, held):
    monkeypatch.setattr(tally, "_HELD_DIGESTS", held)
    draw, counted = np.random.default_rng(0), tally.Tally()
    parts = draw.choice([0, *draw.integers(-(2**63), 2**63, 3000)], (70, 64))
    for index, digests in enumerate(parts):
        counted.add(tally.Receipt(index, Summary(rows=64, status={"ok": 64}), digests))
    counts, summary = Counter(filter(None, parts.flat)), counted.summary()
    assert (summary.rows, summary.wordings) == (70 * 64, len(counts))
    assert summary.commonest_share == max(counts.values()) / counts.total()


def test_wide_rows_make_smaller_shards_and_a_cut_can_be_repeated(toy):
    chunks = [Chunk(pa.table({"a": ["x" * 1_000_000] * 4}))] * 20
    first = sizes(shards(toy, chunks))
    assert sum(first) == 80
    assert max(first) <= 33
    assert sizes(shards(toy, chunks, [70, 10])) == [70, 10]


def test_malformed_records_keep_their_places_across_chunks(toy):
    chunks = [Chunk(pa.table({"a": range(50)}), {20: "bad"})] * 3
    known = [(s.start + i) for s in shards(toy, chunks) for i, found in enumerate(s.known) if found]
    assert known == [20, 70, 120]


def test_a_column_that_parquet_cannot_hold_is_refused_at_once(toy):
    with pytest.raises(Refused, match="cannot hold the column 'extra'"):
        Layout.of(pa.schema([("extra", pa.struct([]))]), {}, toy).require_storable()


def test_a_worker_crash_counts_only_while_its_node_is_alive(tmp_path):
    file, live, span = Location.of(tmp_path / "notes"), {"a", "b"}, range(4, 5)
    for node in "aab":
        Attempts(file, Site(node, lambda: live)).begin(span)
    assert Attempts(file, Site("b", lambda: live)).deaths(span) == 3
    assert Attempts(file, Site("b", lambda: live)).deaths(range(5, 6)) == 0
    live.remove("a")
    assert Attempts(file, Site("b", lambda: live)).deaths(span) == 1
