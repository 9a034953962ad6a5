"""A whole job on machines that share nothing but a network, two of which are cut off from it."""

import os
import threading

import pytest

from tests.fixtures.machines import ISOLATED, Machines, cut_off, s3_server, why_unavailable
from tests.fixtures.processes import run_pytest
from tests.fixtures.s3 import new_bucket
from tests.fixtures.small_job import CORPUS_ROWS, write_job
from tests.fixtures.writer import read_output

# With mending, the speaker waits for the listener, so each trains on both workers.
# The listener has a checkpoint at step 100, halfway.
SETTINGS = ["data.mend=true", "listener.batch_size=4", "listener.epochs=4"]
MOMENTS = ("/checkpoint/state.safetensors", "/corpus/part-")


def files_in(folder):
    for entry in folder.children():
        yield from [entry] if entry.info().is_file else files_in(entry)


@pytest.mark.slow
def test_a_job_writes_every_row_once_though_two_machines_are_cut_off(request, tmp_path):
    if os.getpid() != 1:  # run this test again, as the first process of the outer namespaces
        if reason := why_unavailable():
            pytest.skip(reason)
        assert "1 passed" in run_pytest(request.node.nodeid, prefix=ISOLATED)
        return
    lost, lock = {}, threading.Lock()

    def cut_off_the_first_sender(path, sender):
        with lock:
            for moment in MOMENTS:
                if moment in path and moment not in lost:
                    lost[moment] = sender
                    cut_off(sender)

    with s3_server(cut_off_the_first_sender) as endpoint, Machines() as machines:
        for _ in range(3):
            machines.add()
        s3 = new_bucket(endpoint)
        job, settings = write_job(tmp_path, s3), [f"--set={each}" for each in SETTINGS]
        done = machines.raygen("submit", job, "--address", machines.url, *settings, timeout=800)

        assert done.returncode == 0, done.stdout + done.stderr
        assert len(set(lost.values())) == 2
        for line in (
            "listener: training on 2 workers",
            "listener: a worker was lost",
            "listener: resuming from step 100 on 2 workers",
            "speaker: training on 2 workers",
            "tune-reconstructor: searching",
        ):
            assert line in done.stdout, done.stdout
        assert "bleu" in (s3 / "run/scores.json").read_json()["reconstructor"]
        rows = read_output((s3 / "corpus").uri)
        assert rows["row_index"].to_pylist() == list(range(CORPUS_ROWS))
        assert all(rows["generated_text"].to_pylist())
        assert (s3 / "corpus/_SUCCESS").exists()
        for file in files_in(s3):
            for secret in (machines.token, machines.env["AWS_SECRET_ACCESS_KEY"]):
                assert secret.encode() not in file.read_bytes()
