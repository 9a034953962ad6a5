"""The metrics that run Java, against COCO's own code and on awkward text."""

import contextlib
import gzip
import io
import subprocess
import sys

import psutil
import pytest

from raygen.errors import Failed
from raygen.metrics import E2E_METRICS, Evaluator
from raygen.metrics.paraphrases import write_paraphrases
from raygen.metrics.tokenizers import ptb
from raygen.tasks.records.catalogue import TARGET, catalogue

pytestmark = pytest.mark.usefixtures("with_java")

AWKWARD = [
    "",
    " . ",
    "one\ntwo\r\nthree\rfour\x0bfive\x0csix\x85seven\u2028eight\u2029",
    "a ||| b |||| c |||",
    "http://example.com/a|||b",
    "EVAL ||| 1 2 3",
    '<a href="open',
    'shut"> <!-- note',
    "<b title='open",
    "shut'> -->",
    "nul\x00 end\x1a \ufeff 🪑 椅子 Café £5 1 1/2",
    "It is No.",
    "5 by A.",
    "The end",
]
ROWS = [row[TARGET] for row in catalogue(len(AWKWARD), seed=1, texts=3)]
REFERENCES = [ROWS[at : at + 2] for at in range(0, len(ROWS), 3)]
TEXTS = [REFERENCES[0][0], *ROWS[5::3]]  # an exact match is a special case in METEOR


def javas(parent=None):
    return {child for child in psutil.Process(parent).children() if child.name() == "java"}


@pytest.fixture(scope="module")
def evaluator():
    before = javas()
    with Evaluator(REFERENCES, E2E_METRICS) as evaluator:
        [meteor] = javas() - before
        yield evaluator
        assert javas() - before == {meteor}
    assert not meteor.is_running()


def coco_inputs():
    references = iter(ptb([text for group in REFERENCES for text in group]))
    return (
        {row: [" ".join(next(references)) for _ in group] for row, group in enumerate(REFERENCES)},
        {row: [" ".join(words)] for row, words in enumerate(ptb(TEXTS))},
    )


def test_ptb_splits_clitics_and_drops_punctuation():
    assert ptb(["It isn't Zoë's: (so-so), \"OK\"."]) == [
        ("it", "is", "n't", "zoë", "'s", "-lrb-", "so-so", "-rrb-", "ok")
    ]


def test_the_tokens_of_a_text_do_not_depend_on_its_neighbours():
    assert ptb(AWKWARD) == ptb(AWKWARD[::-1])[::-1]


def test_rouge_l_and_cider_equal_the_coco_implementations(evaluator):
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    scores, inputs = evaluator.score(TEXTS), coco_inputs()
    assert scores["rouge_l"] == pytest.approx(100 * Rouge().compute_score(*inputs)[0])
    assert scores["cider"] == pytest.approx(Cider().compute_score(*inputs)[0])


@pytest.mark.slow
def test_meteor_equals_the_corpus_score_of_the_java_program(evaluator):
    from pycocoevalcap.meteor.meteor import Meteor

    expected = 100 * Meteor().compute_score(*coco_inputs())[0]
    assert evaluator.score(TEXTS)["meteor"] == pytest.approx(expected)


def test_meteor_keeps_the_paraphrases_of_the_references_as_it_splits_them():
    table = io.BytesIO()
    write_paraphrases(["a low-cost meal"], table)
    lines = gzip.decompress(table.getvalue()).decode().splitlines()
    pairs = set(zip(lines[1::3], lines[2::3], strict=True))
    said = {"a", "low", "cost", "meal", "a low", "low cost", "cost meal", "a low cost"}
    assert all(said.intersection(pair) for pair in pairs)
    assert {phrase for pair in pairs for phrase in pair} >= {"low cost", "meal", "dinner"}


def test_awkward_texts_do_not_misalign_later_scores(evaluator):
    assert evaluator.score([""] * len(TEXTS)) == dict.fromkeys(E2E_METRICS, 0)
    assert all(0 <= score < 10 for score in evaluator.score(AWKWARD).values())
    perfect = evaluator.score([group[1] for group in REFERENCES])
    assert [perfect[name] for name in ("bleu", "meteor", "rouge_l")] == pytest.approx([100] * 3)


@pytest.mark.slow
def test_awkward_references_are_scored():
    with Evaluator([[text] for text in AWKWARD], E2E_METRICS) as evaluator:
        scores = evaluator.score(AWKWARD)
    assert scores["meteor"] == pytest.approx(100)
    assert scores["rouge_l"] == pytest.approx(100 * (len(AWKWARD) - 2) / len(AWKWARD))


def test_a_killed_meteor_process_gives_an_error_and_not_a_score():
    before = javas()
    with Evaluator([["a desk"]], ["meteor"]) as evaluator:
        [meteor] = javas() - before
        meteor.kill()
        with pytest.raises(Failed, match="METEOR stopped"):
            evaluator.score(["a desk"])


@pytest.mark.slow
def test_meteor_exits_when_its_parent_process_is_killed():
    code = (
        "from raygen.metrics import Evaluator; evaluator = Evaluator([['a']], ['meteor']); "
        "print(evaluator.score(['a']), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as owner:
        assert b"meteor" in owner.stdout.readline()
        [meteor] = javas(owner.pid)
        owner.kill()
    psutil.wait_procs([meteor], timeout=30)
    with contextlib.suppress(psutil.NoSuchProcess):
        assert meteor.status() == psutil.STATUS_ZOMBIE  # in a container, nobody may reap it
