"""Resuming, refusing, reusing and counting, with the shards written in this process."""

import json
import logging
import os
import random
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raygen.cluster.connection.session import Cluster
from raygen.errors import Failed, Refused, TooManyBadRows
from raygen.generation import staging
from raygen.generation.worker import Worker
from raygen.pipeline import bulk
from raygen.pipeline.bulk import Options, ReadOptions
from raygen.storage.location import Location
from raygen.storage.output_folder import OutputFolder
from raygen.storage.tables import TableSource, read_table
from tests.fixtures.writer import (
    Toy,
    assert_complete,
    distinct,
    is_being_read,
    read_output,
    write_rows,
)


@pytest.fixture(autouse=True, scope="module")
def _without_ray():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bulk, "_runs_here", lambda *_: True)
        yield


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.csv"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run(spec, source, out, **options):
    return bulk.generate(spec, str(source), str(out), cluster=Cluster(), options=Options(**options))


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def before_shard(monkeypatch, at, action):
    """Call `action`, once, as the worker is about to take shard `at`."""
    write = Worker.write

    def watched(self, index):
        if index == at:
            monkeypatch.setattr(Worker, "write", write)
            action()
        return write(self, index)

    monkeypatch.setattr(Worker, "write", watched)


def interrupt():
    raise KeyboardInterrupt


def test_a_run_counts_its_rows_and_a_second_one_changes_nothing(toy, source, out):
    rows = [(f"item {i}", f"kind {i % 7}") for i in range(200)]
    write_rows(source, rows)
    summary = run(toy, source, out)
    assert_complete(out, rows)
    assert json.loads((out / "_summary.json").read_text()) == {
        "format_version": 2,
        "rows": 200,
        "status": {"ok": 200, "truncated": 0, "unfaithful": 0, "error": 0},
        "decoded": 7,
        "cached": 193,
        "written_by": {},
        "reused": 0,
        "kept": 0,
        "kept_at_fault": 0,
        "wordings": 200,
        "commonest_share": 0.005,
        "examples": [],
        "usage": {},
    }
    assert [file.name for file in contents(out / "_raygen")] == ["manifest.json"]
    before = contents(out)
    assert run(toy, source, out) == summary
    assert contents(out) == before
    assert len(toy.decoded()) == 7


def test_without_the_cache_every_row_is_decoded(toy, source, out):
    write_rows(source, [("a", "cafe")] * 100)
    summary = run(toy, source, out, cache=False)
    assert (summary.decoded, summary.cached, len(toy.decoded())) == (100, 0, 100)


@pytest.mark.parametrize("again", [{}, {"overwrite": True, "afresh": True}])
def test_an_interrupted_run_resumes_from_a_moved_copy(toy, source, out, monkeypatch, caplog, again):
    rows = distinct(200)
    write_rows(source, rows)
    before_shard(monkeypatch, 2, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(toy, source, out)
    assert "run the same command again" in caplog.text
    assert not (out / "_SUCCESS").exists()
    (out / "_part-000002.parquet.0a1b2c3d.partial").write_text("half")
    moved = source.rename(source.with_name("moved.csv"))
    os.utime(moved, (1, 1))
    assert run(toy, moved, out, **again).decoded == 200
    assert_complete(out, rows)
    assert toy.decoded() == [kind for _, kind in rows]


@pytest.fixture
def half_read(toy, source, out, monkeypatch):
    """The rows of a run that was stopped with three parts written, and the input not all read."""
    monkeypatch.setattr(staging, "_READING_PER_RELEASE", 0)
    rows = distinct(1500, **{"raise": 70})
    before_shard(monkeypatch, 3, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(toy, write_rows(source, rows), out)
    assert is_being_read(out)
    toy.set("mended")
    toy.forget()
    return rows


def test_a_half_read_input_is_continued_with_errors_and_damage(toy, source, out, half_read):
    flip(out / "part-000000.parquet")
    lines = bulk.dry_run(toy, str(source), str(out), Options(retry_errors=True))
    assert "1,373 to decode" in lines[-2]
    toy.forget()
    assert run(toy, source, out, retry_errors=True).rows == 1500
    assert_complete(out, half_read)
    again = [*half_read[:64], half_read[70], *half_read[192:]]
    assert sorted(toy.decoded()) == sorted(kind for _, kind in again)


def test_a_half_read_output_is_never_taken_for_a_whole_one(
    toy, source, out, tmp_path, half_read, raygen
):
    assert "unfinished: over 256 in all" in raygen("show", out)[1]
    assert raygen("export", out, "all.csv")[0] == 2
    assert "shards" not in json.loads((out / "_raygen/manifest.json").read_text())
    assert run(toy, source, tmp_path / "next", reuse=str(out)).reused == 191
    with pytest.raises(Refused, match="another input"):
        run(toy, write_rows(source, half_read[:256]), out)


def test_a_file_that_joins_the_input_during_the_run_fails_it(toy, out, tmp_path, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    write_rows(folder / "a.csv", distinct(200))
    before_shard(monkeypatch, 0, lambda: write_rows(folder / "b.csv", distinct(1)))
    with pytest.raises(Failed, match="changed during the run"):
        run(toy, folder, out)


def flip(file, bit=None):
    """Change one bit: by default, one in the middle."""
    content = bytearray(file.read_bytes())
    bit = 4 * len(content) if bit is None else bit
    content[bit // 8] ^= 1 << bit % 8
    file.write_bytes(content)


@pytest.mark.parametrize("harm", [Path.unlink, flip, lambda file: file.write_text("damaged")])
@pytest.mark.parametrize("retry", [False, True])
def test_a_deleted_or_damaged_part_is_written_again(toy, source, out, harm, retry):
    rows = distinct(200)
    run(toy, write_rows(source, rows), out)
    harm(out / "part-000001.parquet")
    toy.forget()
    assert run(toy, source, out, retry_errors=retry).rows == 200
    assert_complete(out, rows)
    assert toy.decoded() == [kind for _, kind in rows[64:128]]


def test_no_flipped_bit_of_a_part_changes_a_value_without_an_error(toy, source, out):
    run(toy, write_rows(source, distinct(64)), out)
    folder, part = OutputFolder(Location.of(out)), out / "part-000000.parquet"
    readers = [lambda: folder.read_part(0), lambda: folder.read_footer(0), lambda: read_table(out)]
    content, right = part.read_bytes(), [read() for read in readers]
    for bit in random.Random(0).sample(range(8 * len(content)), 200):
        part.write_bytes(content)
        flip(part, bit)
        for read, value in zip(readers, right, strict=True):
            with suppress(Failed):
                assert read() == value, f"bit {bit}"


def test_other_readers_can_verify_a_part_by_its_page_checksums(toy, source, out):
    run(toy, write_rows(source, distinct(64)), out)
    part = out / "part-000000.parquet"
    column = pq.read_metadata(part).row_group(0).column(0)
    flip(part, 8 * column.data_page_offset - 1)  # the last byte of its dictionary
    with pytest.raises(OSError, match="checksum"):
        pq.read_table(part, page_checksum_verification=True)


def test_a_text_that_looks_like_a_checksum_is_only_a_text(toy, source, out):
    text = "raygen-sha256:" + "0" * 64
    write_rows(source, [(text, "a")])
    source.write_text(f"{source.read_text()}{text}\n")  # malformed, so it is in the footer too
    run(toy, source, out, max_failed=None)
    assert read_table(out)["name"].to_pylist() == [text, None]


def test_a_damaged_part_is_not_reused(toy, source, out, tmp_path):
    rows = distinct(200)
    run(toy, write_rows(source, rows), out)
    flip(out / "part-000001.parquet")
    assert run(toy, source, tmp_path / "next", reuse=str(out)).reused == 200 - 64
    assert_complete(tmp_path / "next", rows)


@pytest.mark.parametrize("command", ["show", "report", "evaluate"])
def test_a_command_that_reads_a_damaged_part_names_it(toy, source, out, raygen, command):
    run(toy, write_rows(source, distinct(64)), out)
    part = out / "part-000000.parquet"
    flip(part, 8 * part.read_bytes().index(b"generated_text"))  # in the footer
    scoring = ["--references", source, "--text-column", "kind", "--protocol", "e2e"]
    status, _, err = raygen(command, out, *scoring * (command == "evaluate"))
    assert (status, "part-000000.parquet is damaged" in err) == (2, True)


def test_a_damaged_shard_stops_its_run_and_is_staged_again(toy, source, out, monkeypatch):
    rows = distinct(200)
    before_shard(monkeypatch, 2, lambda: flip(*out.rglob("000002.arrow")))
    with pytest.raises(Failed, match=r"000002\.arrow is damaged"):
        run(toy, write_rows(source, rows), out)
    run(toy, source, out)
    assert_complete(out, rows)


@pytest.mark.parametrize("content", ["", "name,kind\n", "name,kind\na,\nb,c,d\n"])
def test_an_input_with_nothing_to_write_replaces_no_texts(toy, source, out, content):
    run(toy, write_rows(source, distinct(3)), out)
    before, options = contents(out), {"overwrite": True, "afresh": True}
    source.write_text(content)
    with pytest.raises(Refused, match=r"in\.csv has (no|only) rows.* were not replaced"):
        run(toy, source, out, **options)
    with pytest.raises(Refused, match="were not replaced"):
        bulk.dry_run(toy, str(source), str(out), Options(**options))
    assert contents(out) == before


def test_an_output_with_no_texts_is_replaced_by_any_input(toy, source, out):
    run(toy, write_rows(source, [("a", "")]), out, max_failed=None)
    assert run(toy, write_rows(source, []), out, overwrite=True).rows == 0


@pytest.mark.parametrize(
    ("spec", "options", "count", "message"),
    [
        ({}, {}, 4, "another input"),
        ({}, {"read": ReadOptions("latin-1")}, 3, "another input"),
        ({"version": 2}, {}, 3, r"another model \(1, now 2\)"),
        ({"tone": "grand"}, {}, 3, r"another tone \(fine, now grand\)"),
        ({}, {"limit": 2}, 3, r"another --limit \(none, now 2\)"),
    ],
)
def test_resuming_with_a_changed_setting_is_refused_and_names_it(
    toy, source, out, spec, options, count, message
):
    run(toy, write_rows(source, distinct(3)), out)
    before = contents(out)
    with pytest.raises(Refused, match=message):
        run(replace(toy, **spec), write_rows(source, distinct(count)), out, **options)
    assert contents(out) == before


def test_overwrite_deletes_only_our_own_files(toy, out):
    out.mkdir()
    source = write_rows(out / "in.csv", distinct(200))
    run(toy, source, out)
    (out / "mine.parquet").write_text("mine")
    write_rows(out / "in.csv", distinct(3))
    run(toy, source, out, overwrite=True)
    assert sorted(file.name for file in out.glob("[!_]*")) == [
        "in.csv",
        "mine.parquet",
        "part-000000.parquet",
    ]
    assert pq.read_table(out / "part-000000.parquet").num_rows == 3


def test_only_afresh_redoes_a_finished_output_that_would_not_change(toy, source, out):
    write_rows(source, distinct(3))
    for options, decoded in [({}, 3), ({"overwrite": True}, 3), ({"afresh": True}, 6)]:
        run(toy, source, out, **options)
        assert len(toy.decoded()) == decoded


def test_overwrite_keeps_the_old_output_if_the_new_input_turns_out_unreadable(toy, source, out):
    rows = distinct(3)
    run(toy, write_rows(source, rows), out)
    write_rows(source, distinct(20_000))
    source.write_bytes(source.read_bytes() + b"caf\xe9,bar\n")
    for folder in (out, out.with_name("new")):
        with pytest.raises(Refused, match="encoding"):
            run(toy, source, folder, overwrite=True)
    assert_complete(out, rows)
    assert not out.with_name("new").exists()


@pytest.mark.parametrize("name", ["part-000000.parquet", "sales.parquet", "_SUCCESS"])
def test_foreign_files_that_look_like_output_are_refused(toy, source, out, name):
    out.mkdir()
    (out / name).write_text("theirs")
    with pytest.raises(Refused, match=f"holds {name}"):
        run(toy, write_rows(source, distinct(3)), out, overwrite=True)
    assert {file.name: file.read_text() for file in out.iterdir()} == {name: "theirs"}


@pytest.mark.parametrize("input", ["out", "out/part-000000.parquet", "out/*.parquet", "link"])
def test_an_output_is_never_written_over_itself(toy, source, out, tmp_path, input):
    rows = distinct(3)
    run(toy, write_rows(source, rows), out)
    (tmp_path / "link").symlink_to(out)
    with pytest.raises(Refused, match="the input is part of"):
        run(toy, tmp_path / input, out, overwrite=True)
    assert_complete(out, rows)


@pytest.mark.parametrize("input", ["data", "data/*", "data/**/*"])
def test_an_output_inside_the_input_is_refused(toy, tmp_path, input):
    (tmp_path / "data").mkdir()
    write_rows(tmp_path / "data/in.csv", distinct(3))
    with pytest.raises(Refused, match="would be read as part of the input"):
        run(toy, tmp_path / input, tmp_path / "data/out")
    assert run(toy, tmp_path / "data/*.csv", tmp_path / "data/out").rows == 3


def test_a_file_is_refused_as_an_output_folder(toy, source):
    with pytest.raises(Refused, match="is a file"):
        run(toy, write_rows(source, distinct(3)), source, overwrite=True)


def test_a_folder_from_a_newer_raygen_is_refused(toy, source, out):
    run(toy, write_rows(source, distinct(3)), out)
    (out / "_raygen/manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(Refused, match="newer raygen"):
        run(toy, source, out, overwrite=True)


def test_an_input_that_changes_fails_the_run_and_a_touch_does_not(toy, source, out, monkeypatch):
    rows = distinct(200)
    write_rows(source, rows)
    before_shard(monkeypatch, 1, lambda: write_rows(source, rows[::-1]))
    with pytest.raises(Failed, match="changed during the run"):
        run(toy, source, out)
    assert not (out / "_SUCCESS").exists()
    write_rows(source, rows)
    (out / "part-000003.parquet").unlink()
    before_shard(monkeypatch, 3, lambda: os.utime(source, (1, 1)))
    run(toy, source, out)
    assert_complete(out, rows)


def test_a_second_run_on_a_folder_in_use_is_refused(toy, source, out, monkeypatch):
    def second():
        with pytest.raises(Refused, match="in use by another run"):
            run(replace(toy, version=2), source, out, overwrite=True)
        toy.set("tried")

    rows = distinct(100)
    before_shard(monkeypatch, 1, second)
    run(toy, write_rows(source, rows), out)
    assert toy.has("tried")
    assert_complete(out, rows)


def test_a_run_that_lost_its_lease_writes_no_more(toy, source, out, monkeypatch):
    before_shard(monkeypatch, 1, lambda: shutil.rmtree(out / "_raygen/leases"))
    with pytest.raises(Failed, match="taken it over"):
        run(toy, write_rows(source, distinct(200)), out)
    assert [file.name for file in out.glob("part-*")] == ["part-000000.parquet"]


def test_bad_rows_cost_one_row_each_and_can_be_accepted_or_retried(toy, source, out):
    write_rows(source, distinct(200, **{"raise": 5, "": 70, "lie": 130}))
    source.write_text(source.read_text().replace("item 71,", "item 71,too,many,"))
    with pytest.raises(TooManyBadRows, match=r"196 ok, 1 unfaithful, 3 error.*2\.00% failed"):
        run(toy, source, out)
    assert not (out / "_SUCCESS").exists()
    first = read_output(out).to_pylist()
    details = {row["row_index"]: row["detail"] for row in first if row["status"] != "ok"}
    assert "line 73" in details.pop(71)
    assert details == {5: "ValueError: no such kind", 70: "the row is empty", 130: "missing: name"}

    toy.forget()
    assert run(toy, source, out, max_failed=0.02, overwrite=True, afresh=True).failed == 4
    assert (out / "_SUCCESS").exists()
    assert toy.calls() == []

    toy.set("mended")
    assert run(toy, source, out, retry_errors=True, max_failed=None).failed == 3
    assert toy.decoded() == ["raise"]
    second = read_output(out).to_pylist()
    assert second.pop(5)["generated_text"] == "item 5 is a fine raise."
    assert second == first[:5] + first[6:]


def test_an_interrupted_retry_keeps_the_good_rows(toy, source, out, monkeypatch):
    rows = distinct(200, **{"raise": 70})
    run(toy, write_rows(source, rows), out)
    toy.set("mended")
    toy.forget()
    before_shard(monkeypatch, 1, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(toy, source, out, retry_errors=True)
    assert not (out / "_SUCCESS").exists()
    run(toy, source, out, retry_errors=True)
    assert_complete(out, rows)
    assert toy.decoded() == ["raise"]


def test_reuse_decodes_only_what_changed_whatever_the_order(toy, source, out, tmp_path):
    rows = distinct(300, **{"raise": 9})
    run(toy, write_rows(source, [(*row, "old") for row in rows], ["name", "kind", "stock"]), out)
    before, old = contents(out), read_output(out).to_pylist()
    rows[3], rows[4] = ("item 3", "changed"), ("renamed", "kind 4")
    rows = [*rows[:250], ("added", "new")]
    random.Random(0).shuffle(rows)
    write_rows(source, [("new", *row) for row in rows], ["stock", "name", "kind"])
    toy.set("mended")
    toy.forget()
    summary = run(toy, source, tmp_path / "next", reuse=str(out))
    assert sorted(toy.decoded()) == ["changed", "kind 4", "new", "raise"]
    assert (summary.reused, summary.decoded) == (247, 4)
    assert_complete(tmp_path / "next", rows)
    kept = read_output(tmp_path / "next").to_pylist()[rows.index(("item 7", "kind 7"))]
    assert kept == {**old[7], "stock": "new", "row_index": kept["row_index"]}
    assert contents(out) == before


def test_reuse_parses_only_rows_whose_cells_changed_and_keeps_those_that_read_alike(
    toy, source, out, tmp_path, monkeypatch
):
    parsed, parse = [], Toy.parse

    def tolerant(self, row):
        parsed.append(row["name"])
        return parse(self, {key: cell.strip() for key, cell in row.items()})

    monkeypatch.setattr(Toy, "parse", tolerant)
    rows = distinct(100)
    run(toy, write_rows(source, rows), out)
    write_rows(source, [("item 0 ", "kind 0"), *rows[1:]])
    parsed.clear()
    assert run(toy, source, tmp_path / "next", reuse=str(out)).reused == 100
    assert parsed == ["item 0", "item 0 "]
    assert_complete(tmp_path / "next", rows)


def test_reuse_takes_nothing_from_other_settings(toy, source, out, tmp_path, caplog):
    run(toy, write_rows(source, distinct(3)), out)
    summary = run(replace(toy, tone="grand"), source, tmp_path / "next", reuse=str(out))
    assert (summary.reused, summary.decoded) == (0, 3)
    assert "nothing to reuse" in caplog.text


def test_reuse_needs_another_output_folder(toy, source, out, tmp_path):
    run(toy, write_rows(source, distinct(3)), out)
    write_rows(source, distinct(4))
    with pytest.raises(Refused, match="writes a new folder"):
        run(toy, source, out, reuse=str(out), overwrite=True)
    with pytest.raises(Refused, match="not an output folder"):
        run(toy, source, tmp_path / "next", reuse=str(tmp_path / "typo"))
    assert_complete(out, distinct(3))


def test_limit_takes_the_first_rows(toy, source, out):
    rows = distinct(200)
    run(toy, write_rows(source, rows), out, limit=70)
    assert_complete(out, rows[:70])


@pytest.mark.parametrize("content", ["", "name,kind\n"])
def test_empty_input_gives_an_empty_dataset_with_the_schema(toy, source, out, content):
    source.write_text(content)
    run(toy, source, out)
    assert_complete(out, [])
    run(toy, write_rows(source, distinct(1)), out.with_name("full"))
    assert read_output(out).schema == read_output(out.with_name("full")).schema


def test_columns_that_clash_with_ours_are_renamed_whatever_their_case(toy, source, out):
    header = ["name", "kind", "Status", "score", "input_score", "missing"]
    run(toy, write_rows(source, [("a", "cafe", "1", "2", "3", "4")], header), out)
    query = "SELECT input_Status, input_input_score, input_score, input_missing, status"
    assert duckdb.sql(f"{query} FROM '{out}/*.parquet'").fetchall() == [("1", "2", "3", "4", "ok")]


def test_every_run_says_what_becomes_of_the_columns(toy, source, out, caplog):
    caplog.set_level(logging.INFO, logger="raygen")
    run(toy, write_rows(source, [("a", "cafe", "7")], ["name", "kind", "id\x1b[2J"]), out)
    assert caplog.messages[:3] == [
        "expressed: name, kind",
        r"only carried: id\x1b[2J",
        "trained, but not in the input: none",
    ]


def test_a_dry_run_reads_everything_and_writes_nothing(toy, source, out):
    write_rows(source, [(f"item {i}", f"kind {i % 100}") for i in range(5000)] + [("last", "")])
    lines = bulk.dry_run(toy, str(source), str(out), Options())
    assert lines[:3] == [
        "the first name is item 0",
        "row 0: name=item 0, kind=kind 0",
        "    item 0 is a fine kind 0.",
    ]
    assert lines[-3:-1] == [
        "row 5000: error: the row is empty",
        "5,001 rows to write: 100 to decode, 4,900 from the cache, 0 reused, 1 unreadable",
    ]
    assert lines[-1].startswith("about ")
    assert not out.exists()


def test_a_dry_run_knows_what_the_folder_holds(toy, source, out):
    run(toy, write_rows(source, distinct(3)), out)
    before = contents(out)
    assert "every row already" in bulk.dry_run(toy, str(source), str(out), Options())[0]
    write_rows(source, distinct(4))
    with pytest.raises(Refused, match="another input"):
        bulk.dry_run(toy, str(source), str(out), Options())
    assert "4 to decode" in bulk.dry_run(toy, str(source), str(out), Options(overwrite=True))[-2]
    assert "3 reused" in bulk.dry_run(toy, str(source), None, Options(reuse=str(out)))[-2]
    assert contents(out) == before


@pytest.mark.parametrize("store", ["s3", "gcs"])
def test_input_and_output_on_an_object_store(toy, source, request, store):
    bucket, rows = request.getfixturevalue(store), distinct(100)
    write_rows(source, rows)
    (bucket / "in/day=1/a.csv").write_bytes(source.read_bytes())
    run(toy, (bucket / "in").uri, (bucket / "out").uri)
    assert run(toy, source, (bucket / "next").uri, reuse=(bucket / "out").uri).reused == 100
    run(toy, source, (bucket / "out").uri, limit=3, overwrite=True)
    assert_complete((bucket / "out").uri, rows[:3])
    assert_complete((bucket / "next").uri, rows)
    assert not (bucket / "next/_raygen/work").exists()


TEXT = st.text() | st.sampled_from(["007", "NA", "", " 1e3 ", "2024-02-30", 'a "b",\r\nc'])
COLUMNS = [
    (pa.string(), TEXT),
    (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float64(), st.floats(allow_nan=False)),
    (pa.bool_(), st.booleans()),
    (pa.binary(), st.binary()),
    (pa.date32(), st.dates()),
    (pa.timestamp("ns", "Asia/Tokyo"), st.integers(-(2**62), 2**62)),
    (pa.decimal128(20, 2), st.decimals(-(10**15), 10**15, places=2)),
    (pa.list_(pa.string()), st.lists(TEXT | st.none(), max_size=3)),
    (pa.struct([("a", pa.int64())]), st.fixed_dictionaries({"a": st.integers(0, 9)})),
    (pa.null(), st.none()),
]


@st.composite
def tables(draw, kinds):
    count = draw(st.integers(1, 150))
    names = st.text("abcé .,", min_size=1).map(str.strip).filter(str.isalpha) | st.sampled_from(
        ["status", "Score", "row_index", "a.b", "with, comma"]
    )
    columns = {"name": ["x"] * count, "kind": (["cafe", "", "lie"] * count)[:count]}
    for name in draw(st.lists(names, max_size=4, unique=True)):
        kind, values = draw(st.sampled_from(kinds))
        cycle = draw(st.lists(values if len(kinds) == 1 else values | st.none(), min_size=1))
        columns[name] = pa.array((cycle * count)[:count], kind)
    return pa.table(columns)


def carried(table, write):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(Toy(folder), write(folder), folder / "out", max_failed=None)
        return read_output(folder / "out").columns[1 : table.num_columns + 1]


@given(tables(COLUMNS))
def test_any_typed_table_comes_through_intact(table):
    def write(folder):
        pq.write_table(table, folder / "in.parquet", row_group_size=40)
        return folder / "in.parquet"

    assert carried(table, write) == table.columns


@given(tables(COLUMNS[:1]))
def test_any_text_table_comes_through_intact(table):
    rows = [list(row.values()) for row in table.to_pylist()]
    found = carried(table, lambda folder: write_rows(folder / "in.csv", rows, table.column_names))
    assert found == table.columns


def test_views_and_large_categories_come_through_in_small_shards(toy, tmp_path):
    categories = pa.array([f"category {n:020}" for n in range(100_000)])
    columns = {
        "name": pa.array(["a", "b", "c"], pa.string_view()),
        "kind": ["x", "y", "z"],
        "tags": pa.array([["t"], [], None], pa.list_(pa.string_view())),
        "category": pa.DictionaryArray.from_arrays(pa.array([7, None, 2], pa.int32()), categories),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    assert next(TableSource.open(tmp_path / "in.parquet").chunks()).table.nbytes < 1000
    bulk.generate(toy, str(tmp_path / "in.parquet"), str(tmp_path / "out"), cluster=Cluster())
    assert read_output(tmp_path / "out").select(list(columns)).to_pylist() == (
        pa.table(columns).to_pylist()
    )
