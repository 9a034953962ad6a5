"""The command line: parse, call one function, print.

Commands import `pipeline` when they run, so that `--help` loads neither torch nor Ray.
"""

import atexit
import gc
import logging
import os
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

from raygen.cli.app import app, settings
from raygen.errors import Failed, plain
from raygen.redaction import RedactedStream, for_display, register_environment, register_uris

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000

# Each module adds its commands to `app`; this is their order in the help.
for _module in ("setup", "job", "generate", "evaluate", "folders", "export", "submit"):
    import_module(f"raygen.cli.{_module}")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return for_display(super().format(record))


def main() -> None:
    # The collector would go through all of torch's objects many times as they load, and at exit.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    register_uris(sys.argv)
    register_environment(os.environ)
    with redirect_stdout(RedactedStream(sys.stdout)), redirect_stderr(RedactedStream(sys.stderr)):
        _start_log()
        try:
            app(prog_name="raygen")
        except Exception as error:
            print(for_display(_explain(error)), file=sys.stderr)
            sys.exit(error.exit_status if isinstance(error, Failed) else Failed.exit_status)


def _start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log = logging.getLogger("raygen")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def _explain(error: Exception) -> str:
    if settings.debug:
        return "".join(traceback.format_exception(error)).rstrip()
    if isinstance(error, Failed | OSError):
        return f"error: {error}"
    return f"error: {plain(error)}\nFor the traceback: raygen --debug ..."
