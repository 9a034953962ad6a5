"""The copy of raygen that is sent to a cluster, and the packages that the nodes must have."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import raygen

# What workers import, besides Ray: each module, and the name to install it by.
_NEEDED = {
    "ijson": "ijson",
    "numpy": "numpy",
    "openai": "openai",
    "openpyxl": "openpyxl",
    "psutil": "psutil",
    "py3langid": "py3langid",
    "pyarrow": "pyarrow",
    "pydantic": "pydantic",
    "rapidfuzz": "rapidfuzz",
    "regex": "regex",
    "rich": "rich",
    "rouge": "rouge",
    "rouge_score": "rouge-score",
    "sacrebleu": "sacrebleu",
    "safetensors": "safetensors",
    "sentencex": "sentencex",
    "snowballstemmer": "snowballstemmer",
    "torch": "torch",
    "transformers": "transformers",
    "xlfmt": "xlfmt",
    "yaml": "pyyaml",
}


@contextmanager
def staged_raygen() -> Iterator[Path]:
    """A folder that holds a copy of the running raygen, and nothing else."""
    with tempfile.TemporaryDirectory(prefix="raygen-") as folder:
        ignore = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(Path(raygen.__file__).parent, Path(folder, "raygen"), ignore=ignore)
        yield Path(folder)


def missing_packages() -> list[str]:
    return [name for module, name in _NEEDED.items() if find_spec(module) is None]
