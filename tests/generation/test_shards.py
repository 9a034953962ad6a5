import pyarrow as pa
import pytest

from raygen.errors import Refused
from raygen.generation.attempts import Attempts, Site
from raygen.generation.columns import Layout
from raygen.generation.shards import cut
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
