"""Cases small enough to work out on paper. None needs Java."""

import math

import numpy as np
import pytest
import sacrebleu

from raygen.errors import Refused
from raygen.metrics import Evaluator, coverage, java, unavailable
from raygen.metrics.bootstrap import paired_interval
from raygen.metrics.cider import Cider
from raygen.metrics.objective import paired_gain
from raygen.metrics.rouge_l import RougeL


def score(name, references, texts):
    with Evaluator(references, [name]) as evaluator:
        return evaluator.score(texts)[name]


def score_words(kind, references, texts):
    metric = kind([[tuple(text.split()) for text in group] for group in references])
    rows = [metric.statistics(row, tuple(text.split())) for row, text in enumerate(texts)]
    return metric.score(np.sum(rows, axis=0))


def test_bleu_on_a_worked_example():
    # 4/5, 3/4, 2/3 and 1/2 of the n-grams match, and the text has 5 words to the reference's 6.
    expected = 100 * math.exp(1 - 6 / 5) * (1 / 5) ** (1 / 4)
    assert score("bleu", [["a b c d e f"]], ["A B C D x"]) == pytest.approx(expected)


def test_bleu_equals_sacrebleu_with_unequal_numbers_of_references():
    first = ["The oak desk, at £20-25, isn't cheap.", "A lamp for the hall, in red and white."]
    second = ["It is an oak desk.", None]
    texts = ["The OAK desk isn't cheap.", "A lamp for the hall."]
    expected = sacrebleu.corpus_bleu(texts, [first, second], lowercase=True).score
    assert score("bleu", [[first[0], second[0]], [first[1]]], texts) == pytest.approx(expected)


def test_nist_on_a_worked_example():
    # Of 4 reference words, a carries 1 bit and b 2; b follows a once in two, which is 1 bit.
    assert score("nist", [["a b", "a c"]], ["a b"]) == pytest.approx((1 + 2) / 2 + 1 / 1)


def test_nist_halves_the_score_of_texts_two_thirds_as_long():
    # 9 words over 1.5 references a row make 6; each row's mean length would add up to 5.
    references = [["a b c d", "e f g h"], ["i"]]
    assert score("nist", references, ["c b a", "i"]) == pytest.approx(math.log2(9) / 2)


def test_rouge_l_takes_precision_and_recall_from_different_references():
    assert score_words(RougeL, [["a b c x y z", "a"]], ["a b c"]) == pytest.approx(100)
    expected = 100 * 2.44 * (2 / 3) * (2 / 4) / (2 / 4 + 1.44 * 2 / 3)
    assert score_words(RougeL, [["a x c y"]], ["a b c"]) == pytest.approx(expected)


def test_cider_on_a_worked_example():
    # Row one has a cosine of 1/2 on words and 0 on bigrams; row two has 1 on both.
    expected = 10 * ((1 / 2) / 4 + 2 / 4) / 2
    assert score_words(Cider, [["a b"], ["c d"]], ["a x", "c d"]) == pytest.approx(expected)


def test_coverage_matches_whole_words_ignoring_case_and_skips_empty_values():
    records = [
        {"wood": "Ash", "size": "2 (XL)", "tags": ("red", "tall")},
        {"wood": "ash", "size": "", "tags": ("red", "low")},
    ]
    texts = ["A tall, red ASH desk in size 2\n(xl).", "A red washstand."]
    assert coverage(records, texts) == {"wood": 0.5, "size": 1.0, "tags": 0.5}


def mean(totals):
    return totals[0] / totals[1]


def test_the_bootstrap_interval_of_a_mean_matches_the_normal_one_and_is_repeatable():
    random = np.random.default_rng(5)
    shared, gains = random.normal(0, 50, 400), random.normal(1, 2, 400)
    system, baseline = (np.stack([x, np.ones(400)], axis=1) for x in (shared + gains, shared))
    interval = paired_interval(mean, system, baseline)
    margin = 1.96 * gains.std() / math.sqrt(400)  # pairing cancels the rows' own spread
    assert interval.difference == pytest.approx(gains.mean())
    assert interval.low == pytest.approx(gains.mean() - margin, abs=margin / 8)
    assert interval.high == pytest.approx(gains.mean() + margin, abs=margin / 8)
    assert interval == paired_interval(mean, system, baseline)


def test_a_gain_s_standard_error_is_that_of_the_paired_differences():
    references = ["a b c d"] * 300
    baseline = ["a b c d", "a x x x", "a b x x"] * 100
    texts = ["a b c d", "a x x x", "a b c x"] * 100
    gains = np.array([0, 0, 25] * 100)
    with Evaluator(references, ["standard_rouge_1"], "entities") as evaluator:
        own, other = evaluator.resampled(texts), evaluator.resampled(baseline)
    gain = paired_gain(own, other, {"standard_rouge_1": 100})
    assert paired_gain(own, own, {"standard_rouge_1": 100}) == (0, 0)
    assert gain.difference == pytest.approx(gains.mean())
    assert gain.standard_error == pytest.approx(gains.std() / math.sqrt(300), rel=0.15)


def test_cached_statistics_are_not_shared_between_rows():
    one, two = "a b c d e", "f g h i j"
    with Evaluator([[one], [two]], ["bleu"]) as evaluator:
        scores = [evaluator.score(texts)["bleu"] for texts in ([one, two], [two, one], [one, two])]
        with pytest.raises(ValueError, match="1 texts for 2 rows"):
            evaluator.score([one])
    assert scores == pytest.approx([100, 0, 100])


def test_a_metric_that_cannot_run_is_refused_with_the_fix(without_java, monkeypatch):
    assert unavailable("bleu") is unavailable("nist") is None
    assert "did you mean 'bleu'" in unavailable("blue")
    for name in ("meteor", "rouge_l", "cider"):
        with pytest.raises(Refused, match=f"{name} needs .*Java on the PATH"):
            Evaluator([["a"]], [name])
    monkeypatch.setattr(java, "PACKAGE", "not_installed")
    assert 'pip install ".[meteor]"' in unavailable("meteor")
