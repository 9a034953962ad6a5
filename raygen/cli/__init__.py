"""The command line: parse, call one function, print.

Commands import `pipeline` when they run, so that `--help` loads neither torch nor Ray.
"""

import logging
import sys
from importlib import import_module

from raygen.cli.app import app, settings
from raygen.errors import Failed

# Each module adds its commands to `app`; this is their order in the help.
for _module in ("job", "generate", "evaluate", "submit"):
    import_module(f"raygen.cli.{_module}")


def main() -> None:
    log = logging.getLogger("raygen")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="raygen")
    except (Failed, OSError) as error:
        if settings.debug:
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, Failed) else Failed.exit_status)
