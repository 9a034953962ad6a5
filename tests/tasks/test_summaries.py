import logging

import pyarrow as pa
import pytest
import torch

from raygen.errors import BadRow, Refused
from raygen.models import Extractor, TextShape
from raygen.tasks.summary.actor_critic import ActorCritic, discounted, rewards
from raygen.tasks.summary.codec import Codec
from raygen.tasks.summary.plan import plan
from raygen.tasks.summary.prepare import _learn, align
from raygen.tasks.summary.sentences import detokenised, keys, sentences
from raygen.tasks.systems import open_system
from raygen.training import Schedule, Trainer
from tests.fixtures.model import train_in_process
from tests.fixtures.news import write_jsonl
from tests.fixtures.reports import FILLER, reports, reports_job


@pytest.mark.parametrize(
    "wanted",
    [
        ["Dr. Eck met Mr. J. Fay in the U.S. on Jan. 5.", "It cost $3.50.", '"No!" he said.'],
        ["dr. eck went to the u.s. embassy .", "it cost $ 3.50 .", "did it ?", "yes !"],
        ['he said " no .', 'never . "', "then he left ."],
        ["she spoke .", "' it is late , ' she said .", "' go home . '", "they went ."],
        ["no stop at all"],
        ["Sales rose in the '90s.", "Costs fell.", "Then the workers' union struck."],
        ['It has a 27" screen.', "That is small.", 'Take the 32" one.'],
        [
            'He said: "It is late.',
            *["We have waited here for long enough now."] * 8,
            'Go."',
            "I did.",
        ],
    ],
)
def test_sentences_are_found_in_cased_and_in_tokenised_text(wanted):
    assert sentences(" ".join(wanted)) == wanted


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_blank_line_ends_a_sentence_and_a_wrapped_one_does_not(newline):
    text = "A heading\n\nA wrapped\nline here. *** \n".replace("\n", newline)
    assert [s.rstrip(" *") for s in sentences(text)] == ["A heading", "A wrapped line here."]


def test_both_kinds_of_text_have_the_same_words():
    cased = "Eck’s firm didn't pay $3,000.50 (in the U.S.) -- “yet”."
    tokenised = "eck 's firm did n't pay $ 3,000.50 ( in the u.s. ) -- \" yet \" ."
    assert keys(cased) == keys(tokenised)
    assert detokenised(tokenised) == "Eck's firm didn't pay $3,000.50 (in the u.s.) — “yet”."


def test_a_rewriting_is_spelled_as_its_sentence_is():
    codec = Codec(input_column="", words=[" the", " said", ".", "'s", " was"], max_length=9)
    sentence = "The mayor said (on Monday) that McAdam's iPhone broke."
    _, tokens = codec.encode(sentence, "mcadam 's iphone was the mayor 's . monday")
    assert codec.texts([tokens], sentence) == ["McAdam's iPhone was the mayor's. Monday"]


@pytest.mark.parametrize(
    ("sentence", "wanted"),
    [
        ('He met "Émile Zola" today.', "He met Émile Zola"),
        ("It cost a lot ($5 million).", "It cost $5 million"),
        ("He met the elderly man.", "He met the old man"),
        ("The 21-year-old man didn't win.", "The 21-year-old didn't win."),
    ],
)
def test_words_that_come_together_are_spaced(sentence, wanted):
    codec = Codec(input_column="", words=[" the", "old"], max_length=9)
    assert codec.texts([codec.encode(sentence, wanted)[1]], sentence) == [wanted]


def test_each_summary_sentence_takes_the_best_unused_one():
    document = "Rain fell on the old town all day. The mayor resigned on Monday. The mayor wept."
    summary = "The mayor resigned.\nThe mayor resigned.\nRain fell.\nOne too many."
    assert align(document, summary).labels == [1, 2, 0]


def test_rewards_by_hand():
    earned = rewards([list("abcd"), list("xy"), list("a")], [list("acbd"), list("yx")])
    assert earned == pytest.approx([3 / 4, 1 / 2, 0, 12 / 13])
    assert discounted([1.0, 0.0, 2.0]).tolist() == pytest.approx([1 + 2 * 0.95**2, 1.9, 2])


def test_actor_critic_raises_the_reward(tmp_path):
    examples = [align(*row.values()) for row in reports(400, seed=1)]
    codec = _learn(examples, reports_job(tmp_path).data)
    pairs = [(codec.document(example.sentences), example) for example in examples]
    torch.manual_seed(0)
    model = Extractor(TextShape(codec.size, 16))
    objective = ActorCritic(model, pairs[50:], pairs[:50], lambda extracts, device: extracts)
    cpu = torch.device("cpu")
    model.eval()
    before = -float(objective.loss(objective.validation, cpu)[0]) / 50
    *_, last = Trainer(objective, Schedule(14, 25, 0.01), seed=0, device=cpu).run()
    # Picking just the marked sentences, which are twice as long as their summaries, earns 8/13.
    assert before < 0.45
    assert -last.validation_loss > 0.55


def write(model, documents, **options):
    writer = open_system(model, **options).load()
    requests = [writer.parse({"document": document}) for document in documents]
    return list(map(writer.render, requests, writer.decode([each.key for each in requests])))


@pytest.mark.parametrize("system", ["default", "base", "ensemble", "distractor"])
def test_summaries_copy_names_that_training_never_had(reports_model, system):
    rows = reports(30, seed=5)
    outcomes = write(reports_model, [row["article"] for row in rows], system=system)
    right = [o.generated_text == row["highlights"] for o, row in zip(outcomes, rows, strict=True)]
    assert sum(right) >= 24
    for outcome, row in zip(outcomes, rows, strict=True):
        assert (outcome.listener_logprob is not None) == (system == "default")
        for source in outcome.extra["source_sentences"]:
            assert sentences(row["article"])[source["index"]] == source["text"]


def test_a_summary_does_not_depend_on_its_batch(reports_model):
    documents = [row["article"] for row in reports(8, seed=6)]
    together = write(reports_model, documents, system="distractor")
    alone = [write(reports_model, [each], system="distractor")[0] for each in documents]
    assert [o.generated_text for o in together] == [o.generated_text for o in alone]


def test_the_baselines_rewrite_nothing(reports_model):
    document = " ".join([*FILLER, "Officials confirmed that Zzyx won the race this week."])
    assert write(reports_model, [document], system="lead3")[0].generated_text == "\n".join(FILLER)
    [extracted] = write(reports_model, [document], system="inputs")
    assert extracted.generated_text == "Officials confirmed that Zzyx won the race this week."
    with pytest.raises(Refused, match="only extracts sentences"):
        open_system(reports_model, system="lead3", method="distractor")


def test_a_repeated_line_is_dropped_with_its_source(reports_model):
    [outcome] = write(reports_model, ["It rained. It rained. We left."], system="lead3")
    assert outcome.generated_text == "It rained.\nWe left."
    assert [source["index"] for source in outcome.extra["source_sentences"]] == [0, 2]


def test_the_baselines_alone_train_no_abstractor(tmp_path):
    parts = plan(reports_job(tmp_path, systems=["lead3", "inputs"])).parts
    assert list(parts) == ["labelled-extractor"]


def test_documents_of_any_length(reports_model):
    documents = ["Hello", "It rained. " * 60, "It rained. " * 61, "word " * 101, "x" * 5_000_000]
    outcomes = write(reports_model, documents)
    cut = ["were read" in (outcome.detail or "") for outcome in outcomes]
    assert cut == [False, False, True, True, True]
    assert all(outcome.status == "truncated" for outcome in outcomes[2:])
    assert all(outcome.generated_text for outcome in outcomes)
    assert write(reports_model, documents[2:3], system="lead3")[0].status == "ok"
    with pytest.raises(BadRow, match="empty"):
        write(reports_model, [" \n - "])


def test_an_input_without_the_column_is_refused(reports_model):
    with pytest.raises(Refused, match="no column 'article'"):
        open_system(reports_model).load().map_columns(pa.table({"id": [1], "body": ["It rained."]}))


def test_a_single_column_needs_no_name_unless_it_holds_no_texts(reports_model):
    writer = open_system(reports_model).load()
    for text in ("It rained.", "下雨了。"):
        assert writer.map_columns(pa.table({"body": [None, text]})).expressed == ["body"]
    with pytest.raises(Refused, match="no column 'article'"):
        writer.map_columns(pa.table({"id": ["a-17", "a-18"]}))


def test_empty_training_rows_are_counted_and_other_names_work(tmp_path, caplog):
    rows = [{"body": r["article"], "gist": r["highlights"]} for r in reports(20, seed=0)]
    train = write_jsonl([*rows, {"body": " ", "gist": "A."}, {"gist": "B."}], tmp_path / "t.jsonl")
    data = {"train": train, "input": "body", "target": "gist"}
    with caplog.at_level(logging.WARNING):
        model = train_in_process(reports_job(tmp_path, data=data, systems=["lead3"]))
    assert "Left out 2 of the rows" in caplog.text
    assert open_system(model).load().expected_columns == ["body"]
