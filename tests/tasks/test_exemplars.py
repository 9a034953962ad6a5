"""Borrowing the wording of the training texts whose lists are most like the one being written."""

import math

import pytest
import torch

from raygen.decoding.constraints.phrase_reward import Guide, PhraseReward
from raygen.errors import Refused
from raygen.models.list_decoder import ENTITY, Entity
from raygen.models.shape import END
from raygen.tasks.entities.exemplars import ExemplarIndex, as_saved
from raygen.tasks.systems import open_system
from tests.fixtures.model import train_in_process
from tests.fixtures.news import news, news_job, write_jsonl
from tests.fixtures.pretrained import save_tiny
from tests.tasks.test_writer import texts, write

E = ENTITY
ANA, BO, CYD, HARN = Entity(1, 1), Entity(1, 2), Entity(1, 3), Entity(2, 4)


def test_the_nearest_lists_come_first_with_their_entities_aligned():
    lists = [(CYD,), (ANA, HARN, BO), (HARN, ANA), (BO,)]
    index = ExemplarIndex([as_saved(each, (at + 4,)) for at, each in enumerate(lists)])
    same, *others = index.nearest((ANA, HARN, BO))
    assert same == (pytest.approx(1), (5,), [0, 1, 2])
    assert {each.tokens for each in others} == {(6,), (7,)}
    assert all(0 < each.similarity < 0.6 for each in others)

    def places(*entities):
        return next(each.places for each in index.nearest(entities) if each.tokens == (5,))

    assert places(CYD, HARN, BO) == [0, 1, 2]  # one person stands in for another
    assert places(HARN, BO) == [None, 0, 1]
    assert places(ANA, CYD, BO) == [0, None, 2]  # but not for a city
    assert index.nearest((Entity(3, 9),)) == ExemplarIndex([]).nearest((ANA,)) == []


@pytest.mark.parametrize(
    ("prefix", "rewards"),
    [
        ([], {4: 2, 7: 6}),
        ([4], {5: 2}),
        ([7, 4], {5: 1}),
        ([4, 5], {E: 2, 6: 3}),
        ([E, 4, 5], {6: 3}),  # the guide's placeholder is the first, and the next is the second
        ([5, E], {6: 2}),
        ([E, 5, E], {}),
        ([7, 5, 6], {END: 1}),  # the second guide's placeholder has no counterpart
    ],
)
def test_a_token_earns_a_reward_for_each_matching_token_before_it(prefix, rewards):
    guides = [[], [Guide((4, 5, E, 6), 1, [0]), Guide((7, 5, 6, E), 3, [None])]]
    reward = PhraseReward(guides, E, END, torch.device("cpu"))
    scores, prefixes = (
        torch.full((2, 1, 8), -math.log(8)),
        torch.tensor([[prefix]] * 2, dtype=torch.long),
    )
    earned = torch.tensor([[[rewards.get(token, 0.0) for token in range(8)]], [[0.0] * 8]])
    torch.testing.assert_close(
        reward(scores, prefixes, torch.tensor([1, 0])), earned.log_softmax(2)
    )
    assert scores.unique().numel() == 1  # they are also the speaker's log-probabilities


def test_unknown_names_do_not_make_two_lists_alike():
    stranger = Entity(1, size=2)
    assert ExemplarIndex([as_saved((stranger, stranger), (4,))]).nearest((stranger, stranger)) == []


def test_a_beam_loses_nothing_to_a_guide_s_token_that_is_banned():
    reward = PhraseReward([[Guide((4, 5, 6), 16, [])]], E, END, torch.device("cpu"))
    scores = torch.full((1, 2, 8), -2.0)
    scores[0, 0, 6] = scores[0, 1] = -torch.inf
    rewarded = reward(scores, torch.tensor([[[4, 5]] * 2]), torch.tensor([0]))
    torch.testing.assert_close(rewarded, scores)


@pytest.mark.parametrize("pretrained", [False, True])
def test_a_list_gets_a_wording_that_only_its_like_had_in_training(tmp_path, pretrained):
    def row(person, city, text):
        entities = [{"mention": person, "type": "PERSON"}, {"mention": city, "type": "CITY"}]
        return {"entities": entities, "text": text.format(person, city)}

    # Its words are common, but the speaker has seen them in this order only once.
    odd = "{} closed the talks of the mayor in {}."
    job = news_job(tmp_path, speaker={"width": 32, "epochs": 3, "learning_rate": 0.02})
    rows = [*news(400, seed=0), row("Ana Eck", "Harn", odd)]
    data = {"train": write_jsonl(rows, tmp_path / "odd.jsonl"), "dev": job.data.train}
    job = job.updated({"data": job.data.updated(data)})
    if pretrained:
        folder = str(save_tiny(tmp_path / "gpt2", "gpt2", varied=False))
        job = job.updated({"speaker": {"pretrained": folder, "epochs": 1, "pairs": 20}})
    model, asked = train_in_process(job), [row("Ana Eck", "Harn", "")]
    wanted = [odd.format("Ana Eck", "Harn")]
    assert texts(write(model, asked, decode={"no_repeat": 0, "exemplar_bonus": 16})) == wanted
    assert texts(write(model, asked, decode={"exemplar_bonus": 0})) != wanted


def test_a_model_can_be_made_to_keep_no_training_text(tmp_path):
    job = news_job(tmp_path, speaker={"width": 8, "epochs": 1})
    job = job.updated({"data": job.data.updated({"exemplars": 0})})
    model = train_in_process(job)
    assert open_system(model).load().codec.exemplars == []
    assert all(texts(write(model, news(2, seed=1))))
    with pytest.raises(Refused, match="exemplar_bonus has no effect on this system"):
        open_system(model, decode={"exemplar_bonus": 1})
    with pytest.raises(Refused, match="exemplar_bonus has no effect with"):
        train_in_process(job.updated({"decode": {"exemplar_bonus": 1}}))
