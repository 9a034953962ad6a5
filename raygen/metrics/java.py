"""The two Java programs that pycocoevalcap ships. Its Python wrappers are not used: they write
into their own folder, and lose their place when a text holds a line break.
"""

import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

PACKAGE = "pycocoevalcap"

_OPTIONS = (
    "-Xmx1g",  # a ceiling; METEOR's paraphrase table takes about half
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler costs more than it saves in a short run
    "-XX:-UsePerfData",  # no files in the temporary folder, and no warnings about them
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",  # lower-casing and numbers follow the locale
)


def missing() -> str | None:
    """What is lacking to run the programs, and how to get it."""
    needs = []
    if find_spec(PACKAGE) is None:
        needs.append('the meteor extra (in a clone of raygen: pip install ".[meteor]")')
    # macOS has a `java` even when it has no Java.
    if not shutil.which("java") or _fails("java", "-version"):
        needs.append("Java on the PATH (on Debian or Ubuntu: apt install default-jre-headless)")
    return " and ".join(needs) or None


def command(jar: str, main_class: str, *arguments: str) -> list[str]:
    spec = find_spec(PACKAGE)
    assert spec
    assert spec.submodule_search_locations
    path = Path(next(iter(spec.submodule_search_locations)), jar)
    return ["java", *_OPTIONS, "-cp", str(path), main_class, *arguments]


def complaint(output: bytes) -> str:
    """What Java said as it failed, without its stack trace."""
    lines = output.decode(errors="replace").splitlines()
    return " ".join([line for line in lines if line[:1].strip()][-3:]) or "it gave no reason"


def _fails(*arguments: str) -> bool:
    return subprocess.run(arguments, capture_output=True).returncode != 0
