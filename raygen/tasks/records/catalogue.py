"""A synthetic furniture catalogue, for the demo and the tests.

Like texts by people, its texts omit facts: each optional fact with probability `omit`.
"""

import csv
import random
from collections.abc import Iterable, Mapping
from pathlib import Path

TARGET = "description"

_SYLLABLES = ["al", "bor", "cen", "dov", "el", "fi", "gra", "hal", "is", "lun", "mo", "nor", "ska"]
_KINDS = ["armchair", "bench", "desk", "lamp", "ottoman", "shelf", "stool", "table"]
_MATERIALS = ["ash", "bamboo", "elm", "iron", "oak", "pine", "steel", "walnut"]
_COLOURS = ["amber", "black", "blue", "green", "grey", "ivory", "red", "white"]
_COLOUR = ["comes in {}", "is finished in {}", "is painted {}"]
_PRICE = {
    "low": ["is easy on the wallet", "costs very little"],
    "medium": ["is fairly priced", "has a mid-range price"],
    "high": ["is a premium piece", "has a luxury price tag"],
}
_OUTDOOR = {
    "yes": ["can stay outdoors", "stands up to rain"],
    "no": ["is for indoor use only", "must be kept dry"],
}
_ASSEMBLED = {
    "yes": ["arrives fully built", "needs no assembly"],
    "no": ["ships flat-packed", "needs some assembly"],
}
PHRASES = {"price": _PRICE, "outdoor": _OUTDOOR, "assembled": _ASSEMBLED}


def catalogue(count: int, *, seed: int, texts: int = 1, omit: float = 0.25) -> list[dict[str, str]]:
    """`count` products, each on `texts` rows with a description of its own."""
    rng = random.Random(seed)
    products = [_product(rng) for _ in range(count)]
    return [row | {TARGET: _describe(row, rng, omit)} for row in products for _ in range(texts)]


def write_csv(rows: Iterable[Mapping[str, str]], path: Path) -> Path:
    listed = list(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(listed[0]))
        writer.writeheader()
        writer.writerows(listed)
    return path


def _product(rng: random.Random) -> dict[str, str]:
    def sometimes(values: Iterable[str]) -> str:
        return rng.choice(list(values)) if rng.random() < 0.85 else ""

    return {
        "sku": f"{rng.randrange(10**6):06}",
        "name": "".join(rng.sample(_SYLLABLES, 3)).title(),
        "kind": rng.choice(_KINDS),
        "material": sometimes(_MATERIALS),
        "colour": sometimes(_COLOURS),
        "price": sometimes(_PRICE),
        "outdoor": sometimes(_OUTDOOR),
        "assembled": sometimes(_ASSEMBLED),
    }


def _describe(row: Mapping[str, str], rng: random.Random, omit: float) -> str:
    told = {name: value for name, value in row.items() if value and rng.random() >= omit}
    noun = row["kind"]
    clauses = [rng.choice(_COLOUR).format(told["colour"])] if "colour" in told else []
    if "material" in told and rng.random() < 0.6:
        noun = f"{told['material']} {noun}"
    elif "material" in told:
        clauses.insert(0, f"is made of {told['material']}")
    for name, phrases in PHRASES.items():
        if name in told:
            clauses.append(rng.choice(phrases[told[name]]))

    text = f"{row['name']} is {'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    if len(clauses) % 2:
        text += f" that {clauses.pop(0)}"
    pairs = zip(clauses[0::2], clauses[1::2], strict=True)
    return text + "." + "".join(f" It {first} and {second}." for first, second in pairs)
