"""Give a command options that are declared elsewhere, so that each is declared once."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

from typer import Option

from raygen.config import Decode

Command = Callable[..., None]

_FLAGS = {
    "verify": "--verify/--no-verify",
    "student": "--student/--no-student",
    "ignore_settings": "--ignore-setting",
}
_METAVARS = {int: "N", float: "X", str: "TEXT"}


def with_options(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """The command takes `build`'s parameters as options, and is given its result as `name`."""
    return _extended(name, list(signature(build).parameters.values()), build)


def with_settings(name: str) -> Callable[[Command], Command]:
    """The command has a flag for each key of `decode`, and is given those that were set."""
    parameters = []
    for key, field in Decode.fields().items():
        kind: Any = field.annotation
        metavar = next((_METAVARS[t] for t in (kind, *get_args(kind)) if t in _METAVARS), None)
        flag = _FLAGS.get(key, f"--{key.replace('_', '-')}")
        option = Annotated[kind | None, Option(flag, metavar=metavar, help=field.description)]
        # The underscore keeps `lambda` from being a keyword.
        parameters.append(
            Parameter(f"{key}_", Parameter.KEYWORD_ONLY, default=None, annotation=option)
        )

    def given(**flags: Any) -> dict[str, Any]:
        return {key[:-1]: value for key, value in flags.items() if value not in (None, [])}

    return _extended(name, parameters, given)


def _extended(
    name: str, added: Sequence[Parameter], build: Callable[..., Any]
) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @wraps(command)
        def extended(**arguments: Any) -> None:
            built = build(**{each.name: arguments.pop(each.name) for each in added})
            command(**arguments, **{name: built})

        parameters = [
            each.replace(kind=Parameter.KEYWORD_ONLY)
            for own in signature(command).parameters.values()
            for each in (added if own.name == name else [own])
        ]
        extended.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        extended.__annotations__ = {each.name: each.annotation for each in parameters}
        return extended

    return decorate
