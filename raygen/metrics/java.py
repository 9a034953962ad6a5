"""Run the two Java programs that pycocoevalcap ships. Its Python wrappers are not used: they write
into the package's folder, and misalign their results when a text contains a line break.
"""

import subprocess
from importlib.util import find_spec
from pathlib import Path
from shutil import which

PACKAGE = "pycocoevalcap"

_OPTIONS = (
    "-Xmx1g",  # the heap limit; METEOR's paraphrase table takes about half of it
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
    # macOS has a `java` command even when Java is not installed.
    if not which("java") or subprocess.run(["java", "-version"], capture_output=True).returncode:
        needs.append("Java on the PATH (on Debian or Ubuntu: apt install default-jre-headless)")
    return " and ".join(needs) or None


def command(jar: str, main_class: str, *arguments: str) -> list[str]:
    spec = find_spec(PACKAGE)
    assert spec
    assert spec.submodule_search_locations
    path = Path(next(iter(spec.submodule_search_locations)), jar)
    return ["java", *_OPTIONS, "-cp", str(path), main_class, *arguments]


def error_message(output: bytes) -> str:
    """The last lines that a failed Java program printed, without its stack trace."""
    lines = output.decode(errors="replace").splitlines()
    return " ".join([line for line in lines if line[:1].strip()][-3:]) or "it gave no reason"
