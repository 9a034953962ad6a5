"""A trained model's texts, graded by the phrases that the synthetic catalogue is made of."""

import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from raygen.errors import BadRow, Failed, Refused
from raygen.storage.location import Location
from raygen.tasks.records.catalogue import PHRASES, TARGET, catalogue
from raygen.tasks.records.table.notation import Record, format_record
from raygen.tasks.systems import open_system
from tests.fixtures.model import train_in_process

ROWS = catalogue(60, seed=9)
FULL = {
    **{"name": "Zed", "kind": "desk", "material": "oak", "colour": "red"},
    **{"price": "low", "outdoor": "no", "assembled": "yes"},
}


def write(model, rows, **options):
    writer = open_system(model, **options).load()
    mapping = writer.map_columns(pa.Table.from_pylist(rows))
    requests = [writer.parse({k: row[c] for k, c in mapping.columns.items()}) for row in rows]
    drafts = writer.decode([request.key for request in requests])
    return [writer.render(*pair) for pair in zip(requests, drafts, strict=True)]


def texts(outcomes):
    return [outcome.generated_text for outcome in outcomes]


def faults(row, text):
    """The attributes on which a text and its row disagree."""
    found = {
        name
        for name, phrases in PHRASES.items()
        if {v for v, each in phrases.items() if any(p in text for p in each)} != {row[name]} - {""}
    }
    copied = (name for name in ("name", "kind", "material", "colour") if row[name])
    return found | {n for n in copied if not re.search(rf"(?<!\w){re.escape(row[n])}(?!\w)", text)}


def flagged(outcome):
    return {name for kind in ("missing", "wrong", "added") for name in outcome.extra[kind]}


def test_the_default_system_states_every_fact(tiny_model):
    outcomes = write(tiny_model, ROWS)
    assert [faults(r, o.generated_text) for r, o in zip(ROWS, outcomes, strict=True)] == [
        set()
    ] * 60
    assert {outcome.status for outcome in outcomes} == {"ok"}


def test_a_plain_beam_is_told_what_it_left_out(tiny_model):
    outcomes = write(tiny_model, ROWS, system="base", decode={"length_penalty": -1.0})
    truth = [faults(row, o.generated_text) for row, o in zip(ROWS, outcomes, strict=True)]
    assert any(truth)
    assert [o.status == "unfaithful" for o in outcomes] == [bool(each) for each in truth]


def test_new_copied_values_come_out_as_typed(tiny_model):
    row = FULL | {"name": "iDesk, {v2} <0>", "kind": "easel", "material": "", "colour": "Écru"}
    [outcome] = write(tiny_model, [row])
    assert outcome.generated_text.startswith("iDesk, {v2} <0> is an easel")
    assert (outcome.status, faults(row, outcome.generated_text)) == ("ok", set())


def test_a_row_wider_than_training_is_written_in_groups(tiny_model, tmp_path):
    manifest = Location.of(shutil.copytree(tiny_model, tmp_path / "m")) / "systems.json"
    content = manifest.read_json()
    content["codec"]["widest"] = 3
    manifest.write_json(content)
    [outcome] = write(str(tmp_path / "m"), [FULL])
    assert (outcome.status, faults(FULL, outcome.generated_text)) == ("ok", set())
    assert outcome.generated_text.count(".") >= 3
    assert outcome.generated_text.count("Zed") == 1


def test_no_lambda_and_no_alpha_equal_base(tiny_model):
    base = texts(write(tiny_model, ROWS, system="base"))
    assert texts(write(tiny_model, ROWS, method="reconstructor", decode={"lambda": 0})) == base
    assert texts(write(tiny_model, ROWS, method="distractor", decode={"alpha": 0})) == base
    strong = {"alpha": 5, "belief": "uniform"}
    assert texts(write(tiny_model, ROWS, method="distractor", decode=strong)) != base


def test_the_score_is_equation_one(tiny_model):
    for o in write(tiny_model, ROWS[:5], method="reconstructor", decode={"lambda": 0.3}):
        assert o.score == pytest.approx(0.3 * o.listener_logprob + 0.7 * o.speaker_logprob)


@pytest.mark.parametrize(
    "options", [{}, {"system": "distractor"}, {"decode": {"samples": 3}}], ids=str
)
def test_batch_and_order_change_nothing(tiny_model, options):
    together = write(tiny_model, ROWS[:12], **options)
    apart = write(tiny_model, ROWS[11:0:-1], **options) + write(tiny_model, ROWS[:1], **options)
    assert texts(apart[::-1]) == texts(together)
    assert [o.score for o in apart[::-1]] == pytest.approx([o.score for o in together], abs=1e-4)


def test_samples_are_different_checked_and_seeded(tiny_model):
    def sampled(seed):
        [outcome] = write(tiny_model, [FULL], decode={"samples": 4, "seed": seed})
        return [candidate["text"] for candidate in outcome.extra["candidates"]]

    first = sampled(1)
    assert len(set(first)) == 4
    assert not any(faults(FULL, text) for text in first)
    assert sampled(1) == first != sampled(2)


def test_n_best_may_exceed_the_beam(tiny_model):
    [outcome] = write(tiny_model, [FULL], system="base", decode={"n_best": 7})
    scores = [candidate["score"] for candidate in outcome.extra["candidates"]]
    assert (len(scores), scores[0]) == (7, outcome.score)
    assert scores == sorted(scores, reverse=True)


def test_a_cut_text_is_never_ok(tiny_model):
    bare = dict.fromkeys(FULL, "") | {"name": "Zed", "kind": "desk"}
    short, long = write(tiny_model, [bare, FULL], decode={"max_new_tokens": 5})
    assert (short.generated_text, short.status) == ("Zed is a desk.", "truncated")
    assert long.status == "unfaithful"
    assert "limit" in long.detail


def test_the_distractors(tiny_model):
    def stated(distractor, **row):
        writer = open_system(
            tiny_model, method="distractor", decode={"distractor": distractor}
        ).load()
        source = writer.parse({"name": "Zed", "kind": "desk", "price": "low"} | row).key
        return writer.codec.table.stated(source.distractor)

    assert stated("masked") == ["material", "colour", "outdoor", "assembled"]
    assert stated("mask:price") == ["name", "kind"]
    assert stated("empty") == []
    rival = {"(rival)": "name[Other], kind[desk], outdoor[yes], price[unheard of]"}
    assert stated("column:rival", **rival) == ["kind", "outdoor"]


def test_notation_and_columns_give_the_same_text(tiny_model):
    notation = [{"id": 1, "facts": format_record(Record(FULL))}]
    renamed = [{f" {name.upper()}": value for name, value in FULL.items()} | {" OUTDOOR": False}]
    assert texts(write(tiny_model, notation)) == texts(write(tiny_model, [FULL]))
    assert texts(write(tiny_model, renamed)) == texts(write(tiny_model, [FULL]))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (FULL | {"price": "free"}, r"price\[free\] was never seen"),
        (dict.fromkeys(FULL, " "), "empty"),
        ({"mr": "name[Zed], weight[3 kg]"}, "'weight' was never seen"),
        (FULL | {"name": "z" * 20_000}, "name is longer than"),
    ],
)
def test_a_row_that_cannot_be_stated_is_an_error(tiny_model, row, message):
    with pytest.raises(BadRow, match=message):
        write(tiny_model, [row])


@pytest.mark.parametrize(("old", "new"), [("colour", "color"), ("price", "tier")])
def test_a_likely_rename_is_refused(tiny_model, old, new):
    row = {new if name == old else name: value for name, value in FULL.items()}
    with pytest.raises(Refused, match=f"lacks '{old}', and its column '{new}'"):
        write(tiny_model, [row])


def test_mapping_says_what_is_expressed_carried_and_lacking(tiny_model):
    table = pa.Table.from_pylist([{"sku": "007", "name": "Zed", "kind": "desk", "stock": "4"}])
    mapping = open_system(tiny_model).load().map_columns(table)
    assert (mapping.expressed, mapping.carried) == (["name", "kind"], ["sku", "stock"])
    assert mapping.lacking == ["material", "colour", "price", "outdoor", "assembled"]


def test_the_profile_names_unseen_values(tiny_model):
    lines = open_system(tiny_model).load().profile([FULL, FULL | {"price": "free"}])
    assert "7 to 7 attributes" in lines[0]
    assert re.match("price: 1 rows will be errors.*'free'", lines[1])


def test_the_check_finds_what_peoples_texts_leave_out(tiny_model):
    outcomes = write(tiny_model, ROWS, check_column=TARGET)
    assert [flagged(o) for o in outcomes] == [faults(row, row[TARGET]) for row in ROWS]


def test_the_check_tells_missing_wrong_and_added_apart(tiny_model):
    text = "Zed is a pine desk. It is a premium piece and can stay outdoors."
    row = FULL | {"outdoor": "", "text": text}
    [outcome] = write(tiny_model, [row], check_column="text")
    assert outcome.extra == {
        "missing": ["colour", "assembled"],
        "wrong": ["material", "price"],
        "added": ["outdoor"],
        "unsupported": [
            {"start": text.index(claim), "end": text.index(claim) + len(claim), "text": claim}
            for claim in ("pine", "can stay outdoors")
        ],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"system": "bsae"}, "did you mean 'base'"),
        ({"method": "ensemble"}, "second speaker"),
        ({"decode": {"alpha": 1}}, "add --method distractor"),
        ({"decode": {"beam_size": 10**6}}, "256"),
        ({"method": "distractor", "decode": {"distractor": "mask:prize"}}, "did you mean 'price'"),
    ],
)
def test_mistaken_options_are_refused(tiny_model, options, message):
    with pytest.raises(Refused, match=message):
        open_system(tiny_model, **options).load()


def test_a_replaced_damaged_or_newer_model_is_noticed(tiny_model, tmp_path):
    folder = Path(shutil.copytree(tiny_model, tmp_path / "model"))
    spec, manifest = open_system(str(folder)), Location.of(folder / "systems.json")
    next(folder.glob("parts/speaker/*")).write_bytes(b"rot")
    with pytest.raises(Failed, match="does not match its checksum"):
        write(str(folder), [FULL])

    content = manifest.read_json()
    content["parts"]["speaker"]["sha256"] = "0" * 64
    manifest.write_json(content)
    with pytest.raises(Failed, match="replaced after this run began"):
        spec.load()
    manifest.write_json(content | {"format_version": 99})
    with pytest.raises(Refused, match="newer raygen"):
        open_system(str(folder))
    manifest.write_bytes(b"{")
    with pytest.raises(Refused, match="damaged"):
        open_system(str(folder))


def test_consensus_changes_the_wording_and_no_fact(tiny_model):
    plain = write(tiny_model, ROWS[:20], decode={"consensus": 0})
    assert texts(plain) != texts(write(tiny_model, ROWS[:20]))
    assert not any(map(faults, ROWS, texts(plain)))


def test_a_value_is_avoided_as_an_everyday_word(tiny_model, tmp_path):
    usual = " ".join(texts(write(tiny_model, ROWS)))
    word = max(["rain", "dry", "wallet"], key=usual.count)
    manifest = Location.of(shutil.copytree(tiny_model, tmp_path / "m")) / "systems.json"
    content = manifest.read_json()
    content["codec"]["attributes"][1]["habits"]["generic"] = [word]
    manifest.write_json(content)
    careful = texts(write(str(tmp_path / "m"), ROWS))
    assert " ".join(careful).count(word) < usual.count(word) / 4
    assert not any(map(faults, ROWS, careful))


def test_a_row_with_a_gap_that_training_never_had_is_stated_plainly(tiny_model):
    [outcome] = write(tiny_model, [{"name": "Zed", "material": "oak"}])
    assert (outcome.generated_text, outcome.status) == ("This is Zed. The material is oak.", "ok")


def test_the_check_finds_a_number_that_the_row_does_not_have(tiny_model):
    row = dict.fromkeys(FULL, "") | {"name": "Zed 2", "kind": "desk"}
    rows = [row | {"text": f"Zed 2 is a desk{more}."} for more in ("", " with 3 drawers")]
    assert [o.extra["added"] for o in write(tiny_model, rows, check_column="text")] == [
        [],
        ["(number)"],
    ]


def test_attributes_that_the_job_leaves_out_are_not_made_up(tiny_job, tmp_path):
    data = tiny_job.data.updated({"attributes": ["name", "kind", "price"]})
    model = train_in_process(tiny_job.updated({"data": data, "output": str(tmp_path)}))
    unstated = dict.fromkeys(["material", "colour", "outdoor", "assembled"], "")
    for row, text in zip(ROWS, texts(write(model, ROWS)), strict=True):
        assert not faults(row | unstated, text)
        assert not any(row[name] and row[name] in text.split() for name in ("material", "colour"))


def test_sharing_a_search_among_like_rows_is_left_to_the_cache(tiny_model, monkeypatch):
    writer, searched = open_system(tiny_model, system="base").load(), []
    speaker = writer.parts["speaker"]
    start = speaker.start
    monkeypatch.setattr(speaker, "start", lambda inputs: searched.extend(inputs) or start(inputs))
    writer.decode([writer.parse(FULL).key] * 5)
    assert len(searched) == 5
