import re
import shutil
import subprocess
import sys

import pytest
import torch

from tests.fixtures.manual import ROOT


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a build of torch for CPUs")
def test_the_command_for_a_gpu_passes_on_a_pretend_one():
    command = [sys.executable, "-m", "tests.fixtures.pretend_gpu", "benchmarks/gpu.py", "--small"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^\d+ passed", done.stdout, re.MULTILINE)
    assert "skipped" not in done.stdout
    for comparison in ("times one CPU core", "times generate"):
        assert comparison in done.stdout
