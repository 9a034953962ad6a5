"""Load a job from its file and `--set` options, and make all of its paths absolute."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from raygen.config.job import Job
from raygen.errors import Refused
from raygen.redaction import register_uris

_SPLITS = ("data.train", "data.dev", "data.test")
_OF_GENERATE = ("model", "input", "output", "reuse", "decode.examples")
_PATHS = ("data.root", "output", *(f"generate.{key}" for key in _OF_GENERATE))
_PATHS += ("teacher.examples", "teacher.decode.examples")


def load_job(file: Path, overrides: Sequence[str] = ()) -> Job:
    """Paths are relative to the file or `data.root`; in overrides, to the current folder."""
    try:
        values = yaml.safe_load(file.read_bytes())
    except OSError as error:
        raise Refused(f"cannot read {file}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise Refused(f"{file} is not valid YAML: {_problem(error)}") from None
    if not isinstance(values, dict):
        raise Refused(f"{file} is not a job file: it should hold keys such as `task` and `data`")
    return job_from(values, file.absolute().parent, overrides, str(file))


def _problem(error: yaml.YAMLError) -> str:
    """PyYAML's message without its excerpt of the file, which could show part of a secret."""
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
        return f"{error.problem} at line {mark.line + 1}, column {mark.column + 1}"
    return " ".join(str(error).split())


def job_from(
    given: Mapping[str, Any], start: Path, overrides: Sequence[str], source: str = ""
) -> Job:
    register_uris([given, overrides])
    values, folder = _plain_copy(given), str(start)
    _make_absolute(values, _PATHS, folder)
    _resolve_models(values, start)
    for override in overrides:
        _apply_override(values, override)
    _make_absolute(values, _PATHS, str(Path.cwd()))
    if isinstance(data := values.get("data"), dict):
        _make_absolute(values, _SPLITS, str(data.setdefault("root", folder)))
    return Job.parse(values, source)


def _plain_copy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain_copy(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain_copy, value))
    return str(value) if isinstance(value, Path) else value


def _apply_override(values: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals or "://" in key:
        raise Refused(f"--set {override}: expected KEY=VALUE")
    value: Any
    if key in _SPLITS + _PATHS and text not in ("", "null"):
        value = _join(str(Path.cwd()), text)
    else:
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            raise Refused(f"--set {override}: the value is not valid YAML") from None
    # The keys of a search space have dots of their own.
    *parents, last = key.split(".", 2 if key.startswith("tune.space.") else -1)
    for parent in parents:
        values[parent] = values.get(parent) or {}
        values = values[parent]
        if not isinstance(values, dict):
            raise Refused(f"--set {override}: `{parent}` has no keys; set it as a whole")
    values[last] = value


def _make_absolute(values: dict[str, Any], keys: Sequence[str], start: str) -> None:
    for key in keys:
        *parents, name = key.split(".")
        section: Any = values
        for parent in parents:
            section = section.get(parent) if isinstance(section, dict) else None
        if isinstance(section, dict) and isinstance(section.get(name), str | int):
            section[name] = _join(start, str(section[name]))


def _resolve_models(values: Any, start: Path) -> None:
    """Make each `pretrained` absolute if it names a folder. Otherwise it is a hub name."""
    if isinstance(values, dict):
        if isinstance(name := values.get("pretrained"), str) and (start / name).is_dir():
            values["pretrained"] = str(start / name)
        values = list(values.values())
    for each in values if isinstance(values, list) else ():
        _resolve_models(each, start)


def _join(start: str, path: str) -> str:
    if "://" in path or path.startswith(("hf:", "openai:")):
        return path
    local = Path(path).expanduser()
    if "://" not in start or local.is_absolute():
        return str(start / local)
    base, *options = re.split(r"(?=\?[\w-]+=)", start, maxsplit=1)
    return f"{base.rstrip('/')}/{path}{''.join(options)}"
