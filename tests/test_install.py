import json
import os
import subprocess
import sys

import pytest

from tests.fixtures.manual import ROOT


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_in_a_clean_environment(tmp_path):
    # Without bytecode files, each of Ray's processes would compile torch again.
    unwanted = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    clean = {name: value for name, value in os.environ.items() if name not in unwanted}

    def call(*command):
        done = subprocess.run(command, cwd=tmp_path, env=clean, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    call(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    call(sys.executable, "-m", "venv", "env")
    [wheel], pinned = tmp_path.glob("raygen-*.whl"), ROOT / "tested-versions.txt"
    call("env/bin/pip", "install", "--no-compile", "--constraint", pinned, wheel)
    printed, demo = call("env/bin/raygen", "demo"), tmp_path / "raygen-demo"

    assert "synthetic" in printed
    assert str(demo / "generated" / "default") in printed
    counts = json.loads((demo / "comparison.json").read_text())
    assert counts["default"]["counts"]["unfaithful"] == 0 < counts["base"]["counts"]["unfaithful"]
    assert "A sample of rows" in (demo / "report.html").read_text(encoding="utf-8")

    command = ["env/bin/raygen", "generate", "hf:any", demo / "test.csv", "out"]
    refused = subprocess.run(command, cwd=tmp_path, env=clean, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert 'pip install ".[pretrained]"' in refused.stderr
