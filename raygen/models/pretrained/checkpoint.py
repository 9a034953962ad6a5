"""A model on the hub or in a folder, pinned to one revision.

Only JSON, text and safetensors are ever fetched, and no code from the hub is run: neither a
model's own, nor the kernels that transformers can fetch for its layers.
"""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self
from unittest.mock import patch

import torch
import transformers
from huggingface_hub import constants, hf_hub_download, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from raygen.errors import Failed, Refused

if TYPE_CHECKING:  # importing it takes seconds, which a download alone should not cost
    from raygen.models.pretrained.network import Network

log = logging.getLogger(__name__)

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.jinja"]
_WEIGHTS = ["model.safetensors", "model-*.safetensors"]

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
disable_progress_bars()
constants.HF_HUB_DISABLE_TELEMETRY = True  # otherwise the hub is called even for a cached model


@dataclass(frozen=True)
class Checkpoint:
    name: str  # on the hub, or an absolute path
    revision: str  # a commit, or a digest of the folder's files

    @classmethod
    def find(cls, name: str, revision: str | None = None) -> Self:
        """Raises `Refused` for a model that could not write text."""
        from raygen.models.pretrained.network import family_of

        found = cls.locate(name, revision)
        with _reporting_errors(name, Refused):
            family_of(found.config)
        return found

    @classmethod
    def locate(cls, name: str, revision: str | None = None) -> Self:
        """A model of any kind. Raises `Refused` if its configuration cannot be read."""
        if (folder := Path(name).expanduser()).is_dir():
            found = cls(str(folder.absolute()), _digest(folder))
            if not any(folder.glob("model*.safetensors")):
                raise Refused(_only_safetensors(name))
        else:
            with _reporting_errors(name, Refused):
                config = hf_hub_download(name, "config.json", revision=revision)
            found = cls(name, Path(config).parent.name)
        with _reporting_errors(name, Refused):
            found.config  # noqa: B018
        return found

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    @cached_property
    def config(self) -> Any:
        return read_config(self.folder(weights=False))

    def folder(self, *, weights: bool) -> Path:
        """The hub's cache locks each file, so a node downloads it once for all of its workers."""
        if self.is_local:
            if weights and _digest(Path(self.name)) != self.revision:
                raise Failed(f"the model in {self.name} is gone, or is no longer the same")
            return Path(self.name)
        with _reporting_errors(self.name, Failed):
            return Path(self._snapshot(weights=weights))

    def download(self) -> None:
        """Fetch the weights now, and say how large they are, unless they are here already."""
        if self.is_local or self._is_cached():
            return
        with _reporting_errors(self.name, Refused):
            files = self._snapshot(weights=True, dry_run=True)
            size = sum(file.file_size for file in files if file.will_download)
            log.info("Downloading %s (%s MB), once", self.name, f"{size / 1e6:,.0f}")
            self._snapshot(weights=True)

    def _is_cached(self) -> bool:
        try:
            folder = Path(self._snapshot(weights=True, local_files_only=True))
        except LocalEntryNotFoundError:
            return False
        return any(folder.glob("model*.safetensors"))

    def _snapshot(self, *, weights: bool, **options: Any) -> Any:
        """The hub's client makes no request for a commit that it has cached."""
        patterns = _SMALL_FILES + _WEIGHTS * weights
        return snapshot_download(
            self.name,
            revision=self.revision,
            allow_patterns=patterns,
            ignore_patterns="*/*",
            **options,
        )

    def tokenizer(self) -> Any:
        with _reporting_errors(self.name, Refused):
            return read_tokenizer(self.folder(weights=False))

    def generation_settings(self) -> dict[str, Any]:
        """The model's own decoding settings. Older models keep them in `config.json`."""
        folder = self.folder(weights=False)
        name = "generation_config.json"
        name = name if (folder / name).exists() else "config.json"
        with _reporting_errors(self.name, Refused):
            given, _ = transformers.PreTrainedConfig.get_config_dict(folder / name)
        known = transformers.GenerationConfig().to_dict()
        return {key: value for key, value in given.items() if key in known and value is not None}

    def network(self) -> "Network":
        from raygen.models.pretrained.network import family_of

        family = family_of(self.config)
        return family(self.load(family.auto, "language model"))

    def load(self, auto: Any, kind: str, dtype: torch.dtype = torch.float32) -> Any:
        """The weights in one of transformers' `AutoModel` classes; `kind` names it in errors."""
        folder = self.folder(weights=True)
        if not any(folder.glob("model*.safetensors")):
            raise Refused(_only_safetensors(self.name))
        with _reporting_errors(self.name, Refused), without_hub_kernels():
            model, loaded = auto.from_pretrained(
                folder,
                config=read_config(folder),
                dtype=dtype,
                use_safetensors=True,
                use_kernels=False,
                trust_remote_code=False,
                output_loading_info=True,
            )
        if missing := loaded["missing_keys"]:
            raise Refused(f"{self.name} is not a complete {kind}: it lacks {min(missing)}")
        return model


def read_config(folder: Path) -> Any:
    """Without the attention and experts implementations that it names, which may be kernels."""
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config._attn_implementation = config._experts_implementation = None
    if any(getattr(c, "quantization_config", None) for c in (config, config.get_text_config())):
        raise Refused("a quantized model may fetch code from the hub: use its unquantized version")
    return config


@contextmanager
def without_hub_kernels() -> Iterator[None]:
    """Wrap the building of a model. A few families fetch a kernel whatever `use_kernels` says."""

    def refuse(name: str, **options: Any) -> NoReturn:
        raise Refused(f"the model needs the code of {name} from the hub, which raygen never runs")

    with patch("transformers.integrations.hub_kernels.get_kernel_hub", refuse):
        yield


def read_tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(file for kind in _SMALL_FILES + _WEIGHTS for file in folder.glob(kind)):
        with file.open("rb") as content:
            digest.update(file.name.encode() + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:40]


def _only_safetensors(name: str) -> str:
    return f"{name} has no safetensors weights, and other kinds can run code as they are loaded"


@contextmanager
def _reporting_errors(name: str, kind: type[Failed]) -> Iterator[None]:
    """Turn the libraries' errors, of many types and with pages of advice, into one line."""
    try:
        yield
    except Failed:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise kind(f"{name} needs code of its own, which raygen never runs") from error
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise kind(f"cannot open the model {name}: {reason}") from error
