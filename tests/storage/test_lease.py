import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from raygen.errors import Failed, Refused
from raygen.storage import lease
from raygen.storage.location import Location
from tests.fixtures.processes import wait_until

HOLDER = """
import sys
from raygen.storage import lease, location
folder = location.Location.of(sys.argv[1])
with lease.hold(folder, folder):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    root = request.getfixturevalue("s3") if request.param == "s3" else Location.of(tmp_path)
    return root / "leases"


def test_the_lease_of_a_killed_local_run_is_free_even_before_it_is_reaped(tmp_path):
    folder, pipes = Location.of(tmp_path), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", HOLDER, folder.uri], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(Refused, match=f"process {holder.pid}"), lease.hold(folder, folder):
            pass
        holder.kill()
        wait_until(lambda: holder.status() == psutil.STATUS_ZOMBIE, "the holder to die")
        wait_until(lambda: holder.num_threads() == 1, "its threads to end")
        with lease.hold(folder, folder) as held:
            assert folder.children() == [held.file]
    assert folder.children() == []


def test_a_lease_from_another_machine_holds_while_it_is_renewed(folder, monkeypatch):
    machines = iter(range(10**6))
    monkeypatch.setattr(lease, "_machine", lambda: [next(machines)])
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    with lease.hold(folder, folder) as first:
        with pytest.raises(Refused, match="in use"), lease.hold(folder, folder):
            pass
        first.confirm()


def test_a_lease_from_another_machine_expires_and_its_workers_cannot_write(folder, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 1.0)
    dead = lease.Lease(folder / "dead")
    dead.file.write_json({"host": "far", "machine": ["far"], "pid": 1, "started": 1})
    with lease.hold(folder, folder), pytest.raises(Failed, match="taken it over"):
        dead.confirm()


def test_exactly_one_of_several_simultaneous_runs_proceeds(tmp_path):
    folder, together, settled = Location.of(tmp_path), threading.Barrier(3), threading.Barrier(3)

    def contend(_):
        together.wait()
        try:
            with lease.hold(folder, folder):
                settled.wait()
                return True
        except Refused:
            settled.wait()
            return False

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(contend, range(3))) == 1
