"""Test and time raygen on a GPU, without Ray or the network, in at most 8 minutes.

    python benchmarks/gpu.py

It runs tests/test_gpu.py, which compares every task with the CPU, trains in bf16, and recovers from
running out of memory. It then times the default records system against one CPU core, and a random
model of t5-small's size against transformers' `generate`, both at beam 10 and without the cache.
"""

import argparse
import faulthandler
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import pytest
import torch
import transformers
from contenders import Generate, Raygen, Work
from tokenizers import Tokenizer, models, pre_tokenizers

from raygen.config import Job
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv

ROOT = Path(__file__).parents[1]
SECONDS = 475
ROUNDS = 3


def rate(contender: Callable[..., Any], rows: int, batch_size: int = 0) -> float:
    """Rows a second, after one round to warm up. Texts reach the host, so the device is done."""
    seconds = []
    for _ in range(1 + ROUNDS):
        began = time.perf_counter()
        contender(1, range(rows), batch_size)
        seconds.append(time.perf_counter() - began)
    return rows / median(seconds[1:])


def time_records(folder: Path, small: bool) -> None:
    from tests.fixtures.model import train_in_process

    train = write_csv(catalogue(60 if small else 3000, seed=0), folder / "train.csv")
    job = {"data": {"train": str(train), "target": TARGET, "grounded": False}}
    if small:
        job |= {part: {"width": 8, "epochs": 1} for part in ("speaker", "listener")}
    model = train_in_process(Job.parse(job | {"output": str(folder / "run")}), "cuda")
    counts = {"cuda": 2, "cpu": 2} if small else {"cuda": 4096, "cpu": 256}
    decode = {"beam_size": 10} | ({"max_new_tokens": 4} if small else {})
    inputs = str(write_csv(catalogue(counts["cuda"], seed=1), folder / "new.csv"))
    rates = {
        device: rate(Raygen(Work.read(model, inputs, decode, device, count, None), None), count)
        for device, count in counts.items()
    }
    ratio = rates["cuda"] / rates["cpu"]
    print(f"records: {rates['cuda']:,.1f} rows/s, {ratio:.1f} times one CPU core", flush=True)


def save_random_t5(folder: Path, small: bool) -> list[str]:
    """Returns its words. With random weights, it writes `max_new_tokens` for every input."""
    shape = {"vocab_size": 100, "d_model": 16, "d_kv": 2, "d_ff": 16, "num_layers": 1}
    config = transformers.T5Config(**shape if small else {}, decoder_start_token_id=0)
    torch.manual_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    words = ["<pad>", "</s>", "<unk>", *(f"w{at}" for at in range(3, config.vocab_size))]
    backend = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special)
    tokenizer.save_pretrained(folder)
    return words[3:]


def time_t5(folder: Path, small: bool) -> None:
    words, rng = save_random_t5(folder / "t5", small), random.Random(0)
    count, new_tokens, batch_sizes = (2, 3, [2]) if small else (256, 48, [32, 128])
    rows = [{"body": " ".join(rng.choices(words, k=rng.randint(80, 160)))} for _ in range(count)]
    decode = {"beam_size": 10, "max_new_tokens": new_tokens, "prompt": "{body}"}
    inputs = str(write_csv(rows, folder / "articles.csv"))
    work = Work.read(f"hf:{folder / 't5'}", inputs, decode, "cuda", None, None)
    ours, peer = rate(Raygen(work, "base"), count), Generate(work)
    theirs = max(rate(peer, count, size) for size in batch_sizes)
    print(f"t5-small's size: {ours:,.1f} inputs/s, {ours / theirs:.1f} times generate", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="tiny timings, to try the script")
    small = parser.parse_args().small
    if not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    if not small:
        faulthandler.dump_traceback_later(SECONDS, exit=True)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    sys.path.insert(0, str(ROOT))
    torch.set_num_threads(1)
    status = pytest.main(["-q", "-pno:faulthandler", "--tb=short", str(ROOT / "tests/test_gpu.py")])
    with tempfile.TemporaryDirectory() as folder:
        time_records(Path(folder), small)
        time_t5(Path(folder), small)
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
