"""Every method with every task, from the command line; and methods and checkers of one's own."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
import torch
from pydantic import Field

import raygen as api
from raygen.config import Decode, Job
from raygen.decoding.texts import Verdict
from raygen.methods import METHODS, Method, mbr
from raygen.tasks.records.catalogue import TARGET, catalogue, write_csv
from tests.fixtures.model import train_in_process
from tests.fixtures.news import news, news_job, write_jsonl
from tests.fixtures.pretrained import auto_class, save_tiny, transformers
from tests.fixtures.reports import reports, reports_job
from tests.fixtures.writer import read_rows

TASKS = ["records", "entities", "summary", "prompted"]
SYSTEMS = ["base", "reconstructor", "ensemble"]
COLOURS = ["red", "blue", "green"]


def _briefly(epochs):
    """Models this unsure of themselves leave every method something to decide."""
    return {"width": 16, "epochs": epochs, "learning_rate": 0.02, "dropout": 0}


def _records(folder):
    # Well-trained speakers would agree on every row.
    systems = [*SYSTEMS[:2], {"name": "ensemble", "speaker": {"epochs": 1, "learning_rate": 0.005}}]
    train = write_csv(catalogue(300, seed=0), folder / "train.csv")
    job = {
        "data": {"train": str(train), "target": TARGET, "grounded": False, "mend": False},
        "output": str(folder / "run"),
        **{"speaker": _briefly(4), "listener": _briefly(8), "systems": systems},
    }
    return train_in_process(Job.parse(job)), catalogue(40, seed=3)


def _entities(folder):
    systems = [*SYSTEMS, {"name": "copynet", "speaker": {"width": 32, "epochs": 4}}]
    job = news_job(
        folder,
        speaker=_briefly(1) | {"learning_rate": 0.012},
        listener=_briefly(4),
        decode={"exemplar_bonus": 0},  # as for `base`, so that only the methods differ
        systems=systems,
    )
    return train_in_process(job), news(40, seed=3)


def _summary(folder):
    """Its summaries often have the wrong deed, or stutter, or add "this week"."""
    rng, rows = random.Random(0), reports(300, seed=0)
    for row in rows:
        lines = [line[:-1].split(" ", 1) for line in row["highlights"].splitlines()]
        endings = ["sold the the mill", "{} this week", "{}"]
        said = [
            f"{name} {rng.choices(endings, [12, 5, 5])[0].format(deed)}." for name, deed in lines
        ]
        row["highlights"] = "\n".join(said)
    parts = {"speaker": _briefly(3), "listener": _briefly(3), "extractor": _briefly(2)}
    job = reports_job(folder, **parts, systems=SYSTEMS)
    write_jsonl(rows, Path(job.data.train))
    return train_in_process(job), reports(16, seed=3)


def _prompted(folder):
    """A model that mostly gives the prompt's colour, but whose likeliest text is "blue blue"."""
    base, rng = save_tiny(folder / "model", "t5", varied=False), random.Random(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = auto_class(transformers.AutoConfig.from_pretrained(base)).from_pretrained(base).eval()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    endings = ["blue blue", "{}", "{} and oak", "{} and oak too", "{} and oak now"]
    for _ in range(150):
        colours = rng.choices(COLOURS, k=32)
        said = [rng.choices(endings, [7, 4, 4, 4, 4])[0].format(each) for each in colours]
        prompts, labels = (
            tokenizer([f"The lamp is {c}." for c in each], padding=True, return_tensors="pt")
            for each in (colours, said)
        )
        optimiser.zero_grad()
        wanted = labels.input_ids.masked_fill(labels.attention_mask == 0, -100)
        model(**prompts, labels=wanted).loss.backward()
        optimiser.step()
    model.save_pretrained(base)
    save_tiny(folder / "other", "gpt2")
    return f"hf:{base}", [{"body": f"The lamp is {colour}."} for colour in COLOURS]


@pytest.fixture(scope="module", params=TASKS)
def task(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    torch.manual_seed(0)
    model, rows = globals()[f"_{request.param}"](folder)
    return {"name": request.param, "model": model, "rows": rows, "folder": folder}


@pytest.fixture
def generate(task, raygen, tmp_path):
    def rows(*flags):
        output = tmp_path / f"out-{len(list(tmp_path.iterdir()))}"
        source = write_jsonl(task["rows"], tmp_path / "input.jsonl")
        usual = ["--beam-size", 6, "--max-new-tokens", 40, "--max-failed", 1, "--no-repeat", 0]
        usual += ["--length-penalty", int(task["name"] != "prompted")]
        status, _, err = raygen("generate", task["model"], source, output, *usual, *flags)
        assert status == 0, err
        return read_rows(output)

    return rows


def texts(rows):
    assert all(row["generated_text"] for row in rows)
    return [row["generated_text"] for row in rows]


def _flags(task, choice):
    other = f"hf:{task['folder'] / 'other'}"
    is_prompted = task["name"] == "prompted"
    return {
        "reconstructor": ["--method", choice, "--lambda", 1] + ["--listener", other] * is_prompted,
        "ensemble": ["--method", choice, "--lambda", 1] + ["--second-speaker", other] * is_prompted,
        "distractor": ["--method", choice, "--alpha", 20, "--belief", "uniform"],
        "mbr": ["--method", choice, "--chrf-order", 4],
        "consensus": ["--method", "base", "--consensus", 16],
        "samples": ["--method", "base", "--samples", 4],
        "no-repeat": ["--method", "base", "--no-repeat", 1],
        "diversity": ["--method", "base", "--diversity", 50],
        "word-bonus": ["--method", "base", "--word-bonus", 5],
    }[choice]


CHOICES = [*list(METHODS)[1:], "consensus", "samples", "no-repeat", "diversity", "word-bonus"]


@pytest.mark.parametrize("choice", CHOICES)
def test_each_method_changes_the_choice_for_each_task(task, generate, choice):
    # The best text may be the same with these, but the runners-up are not.
    listing = ["--n-best", 4] * (choice in ("diversity", "no-repeat", "samples"))
    flags = _flags(task, choice)
    base = generate(
        *[*flags, "--lambda", 0] if "--lambda" in flags else ["--method", "base"], *listing
    )
    changed = generate(*flags, *listing * (choice != "samples"))
    if listing:
        assert [row["candidates"] for row in changed] != [row["candidates"] for row in base]
    else:
        assert texts(changed) != texts(base)


def test_the_reconstructor_chooses_what_the_listener_prefers(task, generate):
    flags = _flags(task, "reconstructor")
    ignored, obeyed = generate(*flags, "--lambda", 0), generate(*flags)
    assert texts(ignored) == texts(generate("--method", "base"))
    assert sum(r["listener_logprob"] for r in obeyed) > sum(r["listener_logprob"] for r in ignored)


def test_verify_replaces_texts_that_fail_the_check(task, generate):
    # Only a baseline can get an entity list wrong.
    system = (
        ["--system", "copynet", "--beam-size", 1]
        if task["name"] == "entities"
        else ["--method", "base"]
    )
    system += ["--length-penalty", 0]
    base, verified = generate(*system), generate(*system, "--verify")
    replaced = [
        new for old, new in zip(base, verified, strict=True) if texts([old]) != texts([new])
    ]
    assert any(row["status"] == "ok" for row in replaced)


@pytest.mark.parametrize("flag", ["--n-best", "--samples"])
def test_candidates_are_distinct_and_begin_with_the_chosen_text(generate, flag):
    rows = generate("--method", "base", "--beam-size", 1, flag, 3)
    listed = [[each["text"] for each in row["candidates"]] for row in rows]
    assert [each[0] for each in listed] == texts(rows)
    assert all(len(set(each)) == len(each) <= 3 for each in listed)
    assert flag == "--samples" or max(map(len, listed)) == 3


def test_a_banned_word_is_kept_out_in_any_case(task, generate):
    word = {"records": "IS", "entities": "On", "summary": "THE", "prompted": "bLUE"}[task["name"]]
    said = re.compile(rf"\b{word}\b", re.IGNORECASE).search
    assert any(map(said, texts(generate("--method", "base"))))
    rows = generate("--method", "base", "--ban", word, "--ban", "never said anyway")
    assert all(row["status"] == "unfaithful" for row in rows if said(row["generated_text"]))
    assert sum(not said(text) for text in texts(rows)) > len(rows) / 2


def test_a_banned_phrase_leaves_its_words_free(tiny_model):
    def written(*banned):
        return api.load(tiny_model, decode={"ban": list(banned)}).generate(catalogue(30, seed=1))

    assert any(" is a " in text for text in texts(written()))
    rows = written("IS A")
    assert not any(" is a " in row["generated_text"] for row in rows if row["status"] == "ok")
    assert any(" is " in row["generated_text"] for row in rows if row["status"] == "ok")


def test_a_row_whose_own_value_is_banned_is_flagged_by_name(tiny_model):
    rows = [
        {"name": name, "kind": "lamp", "material": "oak"}
        for name in ("Best\N{NON-BREAKING HYPHEN}Buy X", "Bestbuy")
    ]
    flagged, clean = api.load(tiny_model, decode={"ban": ["best buy"]}).generate(rows)
    assert (flagged["status"], clean["status"]) == ("unfaithful", "ok")
    assert flagged["detail"] == """banned: "best buy" is in the row's name"""


def test_a_ban_sees_the_rows_values_and_not_their_placeholders(tiny_model):
    row = {"name": "Zed", "kind": "table", "material": "oak", "colour": "red", "price": "low"}
    [usual] = texts(api.load(tiny_model).generate([row]))
    [phrase] = re.findall(r"\w+ oak", usual)
    [avoided] = api.load(tiny_model, decode={"ban": phrase}).generate([row])
    assert (avoided["status"], phrase in avoided["generated_text"]) == ("ok", False)
    assert texts(api.load(tiny_model, decode={"ban": ["0", "1"]}).generate([row])) == [usual]


def test_the_summary_counts_wordings_and_not_texts(raygen, tiny_model, tmp_path):
    row = {"kind": "desk", "material": "oak", "colour": "red", "price": "low", "outdoor": "no"}
    source = write_jsonl([row | {"name": f"Model {n}"} for n in range(60)], tmp_path / "in.jsonl")
    counts = []
    for name, flags in {"same": [], "varied": ["--variety", 3]}.items():
        assert raygen("generate", tiny_model, source, name, *flags)[0] == 0
        counts.append(json.loads((tmp_path / name / "_summary.json").read_text())["wordings"])
    assert counts == [1, 3]


def test_variety_makes_up_no_broken_wordings(tiny_model):
    rows = [{"name": f"Model {number}", "kind": "lamp"} for number in range(100)]
    written = api.load(tiny_model, decode={"variety": 8}).generate(rows)
    assert all(re.fullmatch(r"[^.]* lamp\.", text) for text in texts(written))


def test_variety_spreads_checked_wordings_over_alike_rows(tiny_model):
    row = {"kind": "desk", "material": "oak", "colour": "red", "price": "low", "outdoor": "no"}
    rows = [row | {"name": f"Model {number}"} for number in range(1000)]
    written = api.load(tiny_model, decode={"variety": 8}).generate(rows)
    assert {each["status"] for each in written} == {"ok"}
    wordings = Counter(each["generated_text"].replace(each["name"], "") for each in written)
    assert len(wordings) <= 8
    assert max(wordings.values()) <= 250
    assert texts(api.load(tiny_model, decode={"variety": 8}).generate(rows[:-9:-1])) == texts(
        written[:-9:-1]
    )


class Longest(Method):
    name = "longest"
    sign: int = Field(default=1)

    def score(self, candidate):
        return self.sign * candidate.length


class Forbidding:
    def __init__(self, texts=()):
        self.texts, self.seen = texts, []

    def check(self, task, candidates):
        assert all(task.facts(each.source) for each in candidates)
        self.seen += [each.text for each in candidates]
        return [Verdict(["forbidden"] * (each.text in self.texts)) for each in candidates]


def _load(task, method="base", checkers=(), **decode):
    decode |= {"beam_size": 4, "max_new_tokens": 40}
    model = api.load(task["model"], method=method, decode=decode, checkers=checkers)
    return model.generate(task["rows"])


def test_a_method_of_ones_own_has_options_of_its_own(task):
    long, short = (texts(_load(task, Longest(sign=sign))) for sign in (1, -1))
    assert sum(map(len, long)) > sum(map(len, short))


def test_a_checker_of_ones_own_flags_texts_and_with_verify_replaces_them(task):
    watcher = Forbidding()
    first = texts(_load(task, checkers=[watcher]))
    flagged = _load(task, checkers=[Forbidding(watcher.seen)])
    assert texts(flagged) == first
    assert all(row["status"] == "unfaithful" and "forbidden" in row["detail"] for row in flagged)
    replaced = _load(task, checkers=[Forbidding(watcher.seen)], verify=True)
    assert any("forbidden" not in (row["detail"] or "") for row in replaced)


@pytest.mark.parametrize(
    ("kept", "flags", "reason"),
    [
        ("entities", ["--method", "reconstructor"], "it needs a listener"),
        ("records", ["--method", "ensemble"], "it needs a second speaker"),
        ("records", ["--sentences", 2], "it needs a document to extract sentences from"),
        (
            "records",
            ["--alpha", 1],
            "no effect on the reconstructor method: add --method distractor",
        ),
        ("records", ["--chrf-order", 2], "add --method mbr"),
        ("records", ["--method", "mrb"], "did you mean 'mbr'?"),
        ("summary", ["--method", "distractor", "--distractor", "empty"], "a choice of distractors"),
        ("summary", ["--prompt", "{article}"], "it needs a prompted model"),
    ],
)
def test_a_pair_with_no_meaning_is_refused_with_the_reason(raygen, kept, flags, reason):
    folder = Path(__file__).parents[1] / "kept/v1" / kept
    status, _, err = raygen("generate", folder / "model", folder / "input.jsonl", "out", *flags)
    assert status == 2
    assert reason in err


def test_a_new_setting_leaves_fingerprints_as_the_first_release_made_them():
    kept = Path(__file__).parents[1] / "kept/v1/records/model/systems.json"
    saved = json.loads(kept.read_text())["systems"]["default"]["decode"]
    assert Decode.parse(saved).for_fingerprint() == saved
    assert Decode.parse(saved | {"chrf_order": 2}).for_fingerprint() != saved


def test_the_manual_shows_the_example_method_as_it_is():
    source = Path(mbr.__file__).read_text("utf-8")
    assert source in (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")
    assert len(source.splitlines()) <= 60
