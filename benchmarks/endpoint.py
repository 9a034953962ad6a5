"""How many of the allowed requests are in flight during `raygen generate openai:...`.

    python benchmarks/endpoint.py [--rows 6000] [--concurrency 64] [--latency 0.2] [--wording plain]

The server is the tests' scripted one, which sleeps and counts. The mean is taken on its side, over
the whole time from the first request to the last reply.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.fixtures.endpoint import facts, scripted_server

COLOURS = ["red", "blue", "green", "black", "white", "yellow"]
WORDINGS = {
    "plain": "The {name} is {colour}.",  # the rules decide it
    "free": "Buyers get the {name} finished in {colour}.",  # each text needs the entailment model
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--wording", choices=WORDINGS, default="plain")
    parser.add_argument("--workers", default="1")
    given = parser.parse_args()

    def reply(request: dict) -> str:
        time.sleep(given.latency)
        return WORDINGS[given.wording].format(**facts(request))

    with tempfile.TemporaryDirectory() as folder, scripted_server() as server:
        server.script = reply
        with Path(folder, "in.csv").open("w", newline="") as file:
            rows = ((f"Kettle K{at}", COLOURS[at % len(COLOURS)]) for at in range(given.rows))
            csv.writer(file).writerows([("name", "colour"), *rows])
        command = [sys.executable, "-m", "raygen", "generate", "openai:scripted", "in.csv", "out"]
        command += ["--base-url", server.url, "--concurrency", str(given.concurrency)]
        command += ["--workers", given.workers, "--max-failed", "1"]
        subprocess.run(command, cwd=folder, check=True, env=os.environ | {"OPENAI_API_KEY": ""})
    began, ended = zip(*server.spans, strict=True)
    seconds = max(ended) - min(began)
    mean = (sum(ended) - sum(began)) / seconds
    print(
        f"{len(began):,} requests in {seconds:.1f} s: {mean:.1f} in flight on average "
        f"({mean / given.concurrency:.1%} of {given.concurrency}), {server.most_in_flight} at most;"
        f" load average {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    main()
