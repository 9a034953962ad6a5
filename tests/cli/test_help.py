import subprocess
import sys

import pytest
import typer

from raygen import __version__
from raygen.cli.app import app


def commands(group, *path):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, *path, name)
        else:
            yield " ".join([*path, name])


@pytest.mark.parametrize("command", list(commands(typer.main.get_command(app))))
def test_each_command_s_help_has_an_example(raygen, command):
    status, out, _ = raygen(*command.split(), "--help")
    assert status == 0
    assert f"raygen {command}" in " ".join(out.partition("Example")[2].split())


def test_help_imports_nothing_heavy():
    heavy = {"torch", "ray", "pyarrow", "matplotlib"}
    code = f"import sys, raygen.cli; sys.exit(bool({heavy} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_version(raygen):
    assert raygen("--version") == (0, f"raygen {__version__}\n", "")


def test_a_shell_is_given_completions(raygen, monkeypatch):
    asked = {"_RAYGEN_COMPLETE": "complete_bash", "COMP_WORDS": "raygen gen", "COMP_CWORD": "1"}
    for name, value in asked.items():
        monkeypatch.setenv(name, value)
    assert raygen()[:2] == (0, "generate\n")


@pytest.mark.parametrize(
    "mistake", ["run nowhere.yaml", "show nowhere", "report .", "init none.csv", "generate a b c"]
)
def test_a_mistake_is_one_line_and_a_traceback_only_with_debug(raygen, mistake):
    status, _, err = raygen(*mistake.split())
    assert (status, err.count("\n"), err[:7]) == (2, 1, "error: ")
    status, _, traceback = raygen("--debug", *mistake.split())
    assert (status, "Traceback" in traceback, err[7:] in traceback) == (2, True, True)
