"""Run the two Java programs that pycocoevalcap ships. Its Python wrappers are not used: they write
into the package's folder, and misalign their results when a text contains a line break.
"""

import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from raygen.errors import Failed

PACKAGE = "pycocoevalcap"
METEOR = "meteor/meteor-1.5.jar"

_OPTIONS = (
    "-Xmx1g",  # the heap limit; METEOR's whole paraphrase table would take about half of it
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler costs more than it saves in a short run
    "-XX:-UsePerfData",  # no files in the temporary folder, and no warnings about them
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",  # lower-casing and numbers follow the locale
)


def missing() -> str | None:
    """What must be installed to run the programs, or None if nothing is missing."""
    needs = []
    if find_spec(PACKAGE) is None:
        needs.append('the meteor extra (in a clone of raygen: pip install ".[meteor]")')
    if not (program := which("java")) or not _works(program):
        needs.append("Java on the PATH (on Debian or Ubuntu: apt install default-jre-headless)")
    return " and ".join(needs) or None


@cache
def _works(program: str) -> bool:
    """macOS has a `java` command even when Java is not installed."""
    return subprocess.run([program, "-version"], capture_output=True).returncode == 0


def path(name: str) -> Path:
    """One of the package's files."""
    spec = find_spec(PACKAGE)
    assert spec
    assert spec.submodule_search_locations
    return Path(next(iter(spec.submodule_search_locations)), name)


def command(jar: str, main_class: str, *arguments: str) -> list[str]:
    return ["java", *_OPTIONS, "-cp", str(path(jar)), main_class, *arguments]


def run(name: str, command: list[str], lines: str) -> bytes:
    """What a program prints, if that is a line for each of `lines`."""
    result = subprocess.run(command, input=lines.encode(), capture_output=True)
    if result.returncode or len(result.stdout.splitlines()) != lines.count("\n"):
        raise Failed(f"{name} failed: {error_message(result.stderr or result.stdout)}")
    return result.stdout


def error_message(output: bytes) -> str:
    """The last lines that a failed Java program printed, without its stack trace."""
    lines = output.decode(errors="replace").splitlines()
    return " ".join([line for line in lines if line[:1].strip()][-3:]) or "it gave no reason"
