"""Texts for entity lists, from trained models and from one that has learned nothing."""

import re
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from raygen.config import Decode, System
from raygen.errors import BadRow, Refused
from raygen.models import InjType, ListShape
from raygen.models.list_decoder import ENTITY
from raygen.models.shape import UNKNOWN
from raygen.tasks.entities.codec import Codec
from raygen.tasks.entities.exemplars import as_saved
from raygen.tasks.entities.lists import Named
from raygen.tasks.entities.writer import EntityWriter
from raygen.tasks.parts import Parts
from raygen.tasks.systems import open_system
from raygen.tasks.task import Decoding
from tests.fixtures.model import train_in_process
from tests.fixtures.news import NAMES, SENTENCES, news, news_job
from tests.tasks.test_writer import texts, write

ROWS = news(30, seed=5)
UNSEEN = {"entities": "PERSON:Éowyn O'Dair, CITY:zürich (old town), DAY:Tuesday"}


def spanned(outcome):
    text, spans = outcome.generated_text, outcome.extra["entity_spans"]
    assert [text[span["start"] : span["end"]] for span in spans] == [s["mention"] for s in spans]
    assert all(a["end"] <= b["start"] for a, b in pairwise(spans))
    return [{"mention": span["mention"], "type": span["type"]} for span in spans]


@given(
    lists=st.lists(
        st.lists(st.builds(Named, st.text(min_size=1), st.sampled_from("AB")), min_size=1),
        min_size=1,
        max_size=3,
    ),
    seed=st.integers(0, 99),
    tokenised=st.booleans(),
    method=st.sampled_from(["base", "distractor"]),
    decode=st.fixed_dictionaries(
        {
            "beam_size": st.integers(1, 6),
            "max_new_tokens": st.integers(1, 15),
            "word_bonus": st.sampled_from([-10, 0, 10]),
            "exemplar_bonus": st.sampled_from([0, 100]),
            "no_repeat": st.integers(0, 3),
            "length_penalty": st.sampled_from([0, 1]),
        },
        optional={"samples": st.just(2)},
    ),
)
def test_any_speaker_places_every_entity_once_and_in_order(lists, seed, tokenised, method, decode):
    words = ["a", "the", ".", "``", "'s"] if tokenised else [" a", " the", ".", " (", "'s"]
    codec = Codec(
        **{"input_column": "entities", "types": ["A", "B"], "words": words, "english": True},
        **{"mentions": [], "spoken_mentions": 0, "mention_words": []},
        **{"tokenised": tokenised, "max_length": 20, "widest": 4},
    )
    codec.exemplars = [as_saved(codec.encode(lists[0][:1] * 2), (ENTITY, 4, ENTITY, UNKNOWN))]
    torch.manual_seed(seed)
    model = InjType(ListShape(codec.features, len(codec.vocabulary), 4, look_ahead=True)).eval()
    model.output.bias.data *= 10  # some can hardly stop talking, and some can hardly start
    settings = Decode.parse(decode)
    system = System(method=method, parts={"speaker": "own"}, decode=settings)
    parts = Parts(system, {"own": model.kind}, lambda _: model, torch.device("cpu"))
    writer = EntityWriter(codec, parts, Decoding(settings, settings.method(method)))
    requests = [writer.request(listed) for listed in lists]
    outcomes = map(writer.render, requests, writer.decode([request.key for request in requests]))
    for listed, outcome in zip(lists, outcomes, strict=True):
        assert spanned(outcome) == [entity._asdict() for entity in listed]
        assert outcome.status in ("ok", "truncated")
        assert -1e4 < outcome.speaker_logprob <= 0


@pytest.mark.parametrize("options", [{}, {"system": "injtype"}, {"method": "distractor"}], ids=str)
def test_a_trained_speaker_writes_the_training_texts_sentences(news_model, options):
    outcomes = write(news_model, ROWS, **options)
    assert [spanned(outcome) for outcome in outcomes] == [row["entities"] for row in ROWS]
    assert {outcome.status for outcome in outcomes} == {"ok"}
    if not options:
        shapes = texts(outcomes)
        for kind, names in NAMES.items():
            shapes = [re.sub("|".join(names), kind, shape) for shape in shapes]
        sentences = [s for shape in shapes for s in re.split(r"(?<=\.) ", shape)]
        assert sum(s in SENTENCES for s in sentences) > 0.9 * len(sentences)


def test_a_job_can_ask_for_the_published_decoder(tmp_path):
    job = news_job(tmp_path, systems=["injtype"])
    speaker = job.speaker.updated({"decoder": "bahdanau", "epochs": 12})
    model = train_in_process(job.updated({"speaker": speaker}))
    assert open_system(model).load().parts["speaker"].config.decoder == "bahdanau"
    [outcome] = write(model, [UNSEEN])
    assert outcome.generated_text == "Éowyn O'Dair arrived in zürich (old town) on Tuesday."


def test_unseen_mentions_come_out_as_typed(news_model):
    [outcome] = write(news_model, [UNSEEN])
    assert outcome.generated_text == "Éowyn O'Dair arrived in zürich (old town) on Tuesday."


def test_a_baseline_is_told_what_it_left_out(news_model):
    [outcome] = write(news_model, [UNSEEN], system="seqattn")
    assert outcome.status == "unfaithful"
    assert "missing: éowyn o'dair" in outcome.detail
    outcomes = write(news_model, ROWS, system="copynet")
    right = [spanned(o) == row["entities"] for o, row in zip(outcomes, ROWS, strict=True)]
    assert right == [outcome.status == "ok" for outcome in outcomes]
    assert any(right)


@pytest.mark.parametrize("options", [{}, {"system": "copynet"}, {"method": "distractor"}], ids=str)
def test_batch_and_order_change_nothing(news_model, options):
    together = write(news_model, ROWS[:8], **options)
    apart = [write(news_model, [row], **options)[0] for row in ROWS[:8]]
    assert texts(apart) == texts(together)
    assert [o.score for o in apart] == pytest.approx([o.score for o in together], abs=1e-4)


def test_the_contrast_moves_scores_and_no_alpha_equals_base(news_model):
    def scores(**options):
        return [outcome.score for outcome in write(news_model, ROWS, **options)]

    base = pytest.approx(scores(), abs=1e-4)
    assert scores(method="distractor", decode={"alpha": 0}) == base
    assert scores(method="distractor", decode={"alpha": 5}) != base


def test_a_bonus_lengthens_a_text_and_no_run_of_words_is_repeated(news_model):
    def words(**decode):
        decode |= {"exemplar_bonus": 0}
        [outcome] = write(news_model, [{"entities": "CITY:Harn"}], decode=decode)
        return re.findall(r"\w+|\S", outcome.generated_text)

    def repeats(words):
        runs = list(zip(words, words[1:], words[2:], strict=False))
        return len(runs) - len(set(runs))

    assert len(words(word_bonus=10, no_repeat=0)) > len(words())
    assert repeats(words(word_bonus=10, no_repeat=0)) > 0 == repeats(words(word_bonus=10))


def test_a_full_stop_after_a_quoted_one_is_dropped(news_model):
    codec = open_system(news_model).load().codec.model_copy(update={"tokenised": True})
    assert codec.text(["``", "go", ".", "''", "."])[0] == "“Go.”"
    assert codec.text(["``", "go", "''", "."])[0] == "“Go”."


def test_an_unknown_type_is_an_error_that_lists_the_known_ones(news_model):
    with pytest.raises(BadRow, match=r"'SHIP' was never seen.*CITY, DAY, PERSON"):
        write(news_model, [{"entities": "SHIP:Otter"}])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "reconstructor"}, "it needs a listener"),
        ({"decode": {"sentences": 2}}, "sentences has no effect"),
        ({"check_column": "text"}, "the fact check is for records"),
        ({"system": "copynet", "method": "distractor"}, "a speaker whose tokens it can steer"),
    ],
)
def test_options_of_other_tasks_are_refused(news_model, options, message):
    with pytest.raises(Refused, match=message):
        write(news_model, ROWS[:1], **options)
