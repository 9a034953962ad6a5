"""The real command, in processes that are killed, interrupted, cut off or out of room."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import raygen
from raygen.tasks.records.catalogue import catalogue, write_csv
from tests.fixtures.processes import wait_until, wait_until_ended
from tests.fixtures.writer import assert_complete, distinct, is_being_read, read_output, write_rows

pytestmark = pytest.mark.slow

ROOT = str(Path(__file__).parents[2])
TOY = "tests.fixtures.writer"


@contextmanager
def started(*arguments, program=TOY, env=os.environ, **options):
    command = [sys.executable, "-m", program, "generate", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = {**env, "PYTHONPATH": ROOT}
    with psutil.Popen(command, env=env, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def finish(*arguments, status=0, **options):
    with started(*arguments, **options) as process:
        return ended(process, status)


def ended(process, status):
    _, err = process.communicate(timeout=600)
    assert process.returncode == status, err
    assert "Traceback" not in err
    return err


def wait_for(process, condition):
    wait_until(lambda: condition() or process.poll() is not None, "the run to get that far")
    assert process.poll() is None, process.communicate()[1]


def enable_interrupts():
    """A process that was started in the background ignores SIGINT, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def parts(folder):
    return {part.name: part.stat().st_mtime_ns for part in folder.glob("part-*")}


def test_a_driver_stopped_at_any_moment_is_finished_by_the_same_command(toy, tmp_path):
    rows = [(f"item {i}", "stall" if i == 700 else f"kind {i % 500}") for i in range(40_000)]
    out = tmp_path / "out"
    command = toy.folder, write_rows(tmp_path / "in.csv", rows), out
    moments = [
        (lambda: any(out.glob("_raygen/work/*/*.arrow")), signal.SIGKILL),
        (lambda: parts(out) and is_being_read(out), signal.SIGKILL),
        (lambda: toy.stalled() and not is_being_read(out), signal.SIGKILL),
        (toy.stalled, signal.SIGINT),
    ]
    toy.set("slow input")
    for moment, how in moments:
        if parts(out):
            (toy.folder / "slow input").unlink(missing_ok=True)
        toy.forget()
        with started(*command, preexec_fn=enable_interrupts) as process:
            wait_for(process, moment)
            family = process.children(recursive=True)
            if how == signal.SIGINT:
                assert "in use by another run" in finish(*command, status=2)
                os.killpg(process.pid, how)  # as a terminal does
                assert "run the same command again" in ended(process, 130)
            else:
                process.send_signal(how)
        wait_until_ended(family)
        assert not (out / "_SUCCESS").exists()
    before = parts(out)
    toy.set("released")
    assert "continuing" in finish(*command)
    assert_complete(out, rows)
    assert before.items() <= parts(out).items()


def test_a_real_model_gives_the_rows_of_an_unbroken_run_after_kills(tiny_model, tmp_path):
    rows = catalogue(1500, seed=5)
    input, out = write_csv(rows, tmp_path / "in.csv"), tmp_path / "out"
    flags = ["--no-cache", "--max-failed", "1"]
    with started(tiny_model, input, out, *flags, program="raygen") as process:
        wait_for(process, lambda: parts(out))
        family = process.children(recursive=True)
        next(p for p in family if "ShardWriter" in " ".join(p.cmdline())).kill()
        done = len(parts(out))
        wait_for(process, lambda: len(parts(out)) > done)
    wait_until_ended(family)
    assert not (out / "_SUCCESS").exists()
    finish(tiny_model, input, out, *flags, program="raygen")
    found, expected = read_output(out), raygen.load(tiny_model).generate(rows)
    for column in ("row_index", "name", "generated_text", "status", "detail"):
        assert found[column].to_pylist() == [row[column] for row in expected]
    assert found["score"].to_pylist() == pytest.approx([row["score"] for row in expected], abs=1e-4)


def test_on_s3_neither_lost_nodes_nor_a_killed_driver_lose_a_row(toy, tmp_path, nodes, s3):
    rows = distinct(400, stall=130)
    (s3 / "in.csv").write_bytes(Path(write_rows(tmp_path / "in.csv", rows)).read_bytes())
    command = toy.folder, (s3 / "in.csv").uri, (s3 / "out").uri, "--address", nodes.address
    env = {"PYTHONPATH": ROOT}
    workers = [nodes.add(env=env), nodes.add(env=env)]

    def lose_the_stalled_node(process, times):
        wait_for(process, lambda: len(toy.stalled()) == times)
        node = next(n for n in workers if n in psutil.Process(toy.stalled()[-1]).parents())
        workers.remove(node)
        nodes.remove(node)

    with started(*command, "--wait-timeout", 20, env=nodes.env) as process:
        lose_the_stalled_node(process, 1)
        wait_for(process, lambda: len(toy.stalled()) == 2)
        with nodes.add_busy():
            lose_the_stalled_node(process, 2)
            assert "gave up after 20 s of waiting for 1 worker" in ended(process, 1)
    workers += [nodes.add(env=env), nodes.add(env=env)]
    with started(*command, env=nodes.env) as process:
        wait_for(process, lambda: len(toy.stalled()) == 3)
    with started(*command, env=nodes.env) as process:
        lose_the_stalled_node(process, 4)
        toy.set("released")
        ended(process, 0)
    assert_complete((s3 / "out").uri, rows)
    assert len(toy.stalled()) == 5


def test_workers_share_a_gpu_by_fractions(toy, tmp_path, nodes):
    nodes.add(cpus=2, gpus=1, env={"PYTHONPATH": ROOT})
    rows, out = distinct(400, stall=0), tmp_path / "out"
    command = toy.folder, write_rows(tmp_path / "in.csv", rows), out, "--address", nodes.address
    with started(*command, "--workers", 2, "--gpus", 0.5, env=nodes.env) as process:
        wait_for(process, lambda: len({call["pid"] for call in toy.calls()}) == 2)
        toy.set("released")
        ended(process, 0)
    assert_complete(out, rows)
    assert {str(gpu) for call in toy.calls() for gpu in call["gpus"] or [None]} == {"0"}


@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
def test_one_cpu_is_enough(toy, tmp_path):
    rows, cpu = distinct(200), min(os.sched_getaffinity(0))
    command = toy.folder, write_rows(tmp_path / "in.csv", rows), tmp_path / "out"
    finish(*command, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert_complete(tmp_path / "out", rows)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_disk_that_fills_up_gives_a_clear_error_and_a_folder_that_resumes(
    toy, tmp_path, small_disk
):
    rows, out, ballast = distinct(400, stall=130), small_disk / "out", small_disk / "ballast"
    command = toy.folder, write_rows(tmp_path / "in.csv", rows), out, "--workers", 1
    with started(*command) as process:
        wait_for(process, toy.stalled)
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(3 << 20))
        toy.set("released")
        error = ended(process, 1)
    assert "No space left on device" in error
    assert "run the same command again" in error
    assert read_output(out)["row_index"].to_pylist() == list(range(128))
    ballast.unlink()
    finish(*command)
    assert_complete(out, rows)


def test_a_part_that_cannot_be_written_whole_does_not_appear(toy, tmp_path):
    def limit():  # room for the shard, and not for its part
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    rows, out = distinct(60), tmp_path / "out"
    command = toy.folder, write_rows(tmp_path / "in.csv", rows), out
    assert "File too large" in finish(*command, status=1, preexec_fn=limit)
    assert len(toy.decoded()) == 60
    assert [entry.name for entry in out.iterdir()] == ["_raygen"]
    finish(*command)
    assert_complete(out, rows)
