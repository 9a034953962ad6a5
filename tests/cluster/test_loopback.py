"""Every network address that a whole local job uses, as the kernel is told it."""

import ipaddress
import re
import shutil
import subprocess
import sys

import pytest

from tests.fixtures.small_job import CORPUS_ROWS, write_job

CALLS = "bind,connect,sendto,sendmsg,sendmmsg"
# Where it can be made, nothing that the job tries can leave the machine.
PRIVATE_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c"]
PRIVATE_NETWORK += ['ip link set lo up && exec "$@"', "sh"]
ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")


def traced(folder, *arguments):
    """Run Python, and give the result with each call that named an IP address, and the address."""
    trace = folder / "trace"
    command = ["strace", "-f", "--seccomp-bpf", "-qq", "-s4", f"-etrace={CALLS}", f"-o{trace}"]
    if shutil.which("unshare") and not subprocess.run([*PRIVATE_NETWORK, "true"]).returncode:
        command = PRIVATE_NETWORK + command
    done = subprocess.run([*command, sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = trace.read_text().splitlines()
    return done, [(line, v4 or v6) for line in lines for v4, v6 in ADDRESS.findall(line)]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_the_trace_shows_a_socket_open_to_every_interface(tmp_path):
    code = "import socket; socket.socket().bind(('', 0)); socket.socket().bind(('127.0.0.1', 0))"
    _, calls = traced(tmp_path, "-c", code)
    assert [is_loopback(address) for _, address in calls] == [False, True]


@pytest.mark.slow
def test_a_local_job_uses_only_loopback_and_shows_nothing_of_ray(tmp_path):
    job = write_job(tmp_path, tmp_path)
    done, calls = traced(tmp_path, "-m", "raygen", "run", str(job))

    assert [line for line, address in calls if not is_loopback(address)] == []
    for call in ("bind(", "connect("):
        assert sum(call in line for line, _ in calls) > 10  # Ray's processes were followed
    assert f"{CORPUS_ROWS:,}" in done.stdout
    rays_own = re.compile(r"\b(INFO|WARNING|ERROR)\b|Warning:|pid=|\.cc:\d|\.py:\d|\x1b")
    assert [
        line for line in (done.stdout + done.stderr).splitlines() if rays_own.search(line)
    ] == []
