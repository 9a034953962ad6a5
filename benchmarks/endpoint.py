"""How many of the allowed requests are in flight during `raygen generate openai:...`.

    python benchmarks/endpoint.py [--rows 12000] [--concurrency 64] [--latency 0.2] [--fact height]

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

FACTS = {
    "height": ["18", "25", "32"],  # rules decide a number, so the check keeps up with the server
    "colour": ["red", "blue", "green"],  # each text needs the entailment model, which does not
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12_000)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--fact", choices=FACTS, default="height")
    parser.add_argument("--workers", default="1")
    given = parser.parse_args()

    def reply(request: dict) -> str:
        time.sleep(given.latency)
        own = facts(request)
        return f"The {given.fact} of {own['name']} is {own[given.fact]}."

    with tempfile.TemporaryDirectory() as folder, scripted_server() as server:
        server.script = reply
        with Path(folder, "in.csv").open("w", newline="") as file:
            rows = ((f"Kettle K{at}", FACTS[given.fact][at % 3]) for at in range(given.rows))
            csv.writer(file).writerows([("name", given.fact), *rows])
        command = [sys.executable, "-m", "raygen", "generate", "openai:scripted", "in.csv", "out"]
        command += ["--base-url", server.url, "--concurrency", str(given.concurrency)]
        command += ["--workers", given.workers, "--max-failed", "1"]
        subprocess.run(command, cwd=folder, check=True, env=os.environ | {"OPENAI_API_KEY": ""})
        finished = time.monotonic()
    began, ended = zip(*server.spans, strict=True)
    seconds = max(ended) - min(began)
    mean = (sum(ended) - sum(began)) / seconds
    print(
        f"{len(began):,} requests in {seconds:.1f} s: {mean:.1f} in flight on average "
        f"({mean / given.concurrency:.1%} of {given.concurrency}), {server.most_in_flight} at most;"
        f" done after {finished - min(began):.1f} s; load average {os.getloadavg()[0]:.1f}"
    )


if __name__ == "__main__":
    main()
