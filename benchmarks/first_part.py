"""How soon `raygen generate` writes its first part, and its memory, as the input grows.

    python benchmarks/first_part.py MODEL E2E_INPUTS_CSV [--rows 100000 10000000]

The rows are those of `bulk.py`. Each run is stopped once it has written a part and has read all of
its input, so the memory is that of reading, beside workers that write. Ray starts when its first
process is made. Memory is the peak PSS, of the driver and of its whole process tree (Linux only).
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from bulk import SECONDS_BETWEEN_SAMPLES, read_records, tree_pss, write_input


def measure(model: str, source: Path, output: Path) -> list[str]:
    command = [sys.executable, "-m", "raygen", "generate", model, source, output]
    manifest, read_at = output / "_raygen/manifest.json", None
    driver = tree = 0
    began = time.time()
    with psutil.Popen([*command, "--max-failed", "1"], stdout=subprocess.DEVNULL) as process:
        ray_began = None
        while not (read_at and any(output.glob("part-*"))):
            if process.poll():
                sys.exit(f"raygen generate ended with status {process.returncode}")
            time.sleep(SECONDS_BETWEEN_SAMPLES)
            with suppress(psutil.NoSuchProcess):
                driver = max(driver, process.memory_full_info().pss)
                tree = max(tree, tree_pss(process))
                for child in process.children():
                    if child.name() == "gcs_server":
                        ray_began = child.create_time() - process.create_time()
            if manifest.exists() and not json.loads(manifest.read_text()).get("is_partial"):
                read_at = manifest.stat().st_mtime - began
        process.send_signal(signal.SIGTERM)
    first = min(part.stat().st_mtime for part in output.glob("part-*")) - began
    seconds = (f"{each:.1f}" for each in (ray_began, first, first - ray_began, read_at))
    return [*seconds, f"{driver / 1e9:.2f}", f"{tree / 1e9:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a model folder trained on E2E")
    parser.add_argument("inputs", help="an E2E file with a column MR")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 10_000_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "parquet"])
    options = parser.parse_args()
    records = read_records(options.inputs)

    print("| Format | Rows | Ray starts, s | First part, s | After Ray's start, s ", end="")
    print("| All read, s | Driver's GB | All GB |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    for suffix in options.formats:
        for rows in options.rows:
            with tempfile.TemporaryDirectory(prefix="raygen-first-part-") as folder:
                write_input(source := Path(folder, f"input.{suffix}"), records, rows)
                cells = measure(options.model, source, Path(folder, "output"))
            print(f"| {' | '.join([suffix, f'{rows:,}', *cells])} |", flush=True)


if __name__ == "__main__":
    main()
