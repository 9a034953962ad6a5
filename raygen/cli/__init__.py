"""The command line: parse, call one function, print.

Commands import `pipeline` when they run, so that `--help` loads neither torch nor Ray.
"""

import logging
import sys
from importlib import import_module

from raygen.cli.app import app, settings
from raygen.errors import Failed, plain

# Each module adds its commands to `app`; this is their order in the help.
for _module in ("setup", "job", "generate", "evaluate", "folders", "submit"):
    import_module(f"raygen.cli.{_module}")


def main() -> None:
    log = logging.getLogger("raygen")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="raygen")
    except Exception as error:
        if settings.debug:
            raise
        if isinstance(error, Failed | OSError):
            print(f"error: {error}", file=sys.stderr)
        else:
            print(f"error: {plain(error)}\nFor the traceback: raygen --debug ...", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, Failed) else Failed.exit_status)
