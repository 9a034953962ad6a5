"""Texts that are not English, and lists that are given as one string."""

import pytest
from rouge_score.rouge_scorer import RougeScorer

from raygen.metrics import PROTOCOLS, Evaluator, coverage
from raygen.pipeline.evaluate import evaluate
from tests.fixtures.cases import TEXTS

ROUGES = ["rouge_1", "rouge_2", "rouge_l"]
TEXT = "The oak desk is cheap."


def scored(texts, references, protocol):
    [result] = evaluate([str(TEXTS / texts)], str(TEXTS / references), protocol=protocol)
    return result


def test_russian_is_scored_by_its_words(without_java):
    same = scored("ru_same.txt", "ru_refs.csv", "summary")
    assert same.scores == pytest.approx(dict.fromkeys(ROUGES, 100))
    assert "tok:unicode" in same.signatures["rouge_1"]
    unrelated = scored("ru2_unrelated.txt", "ru2_refs.csv", "summary")
    assert unrelated.scores["rouge_1"] == pytest.approx(100 / 6)  # only the year, of six words


def test_chinese_is_scored_by_its_characters(without_java):
    same = scored("zh_same.txt", "zh_refs.csv", "e2e")
    assert same.scores["bleu"] == pytest.approx(100)
    assert "unspaced:char" in same.signatures["bleu"]
    assert same.coverage == {"name": 1, "area": 1}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("text", "other"),
    [
        ("このいすはとてもやすいです", "そのつくえはとてもたかい"),
        ("เก้าอี้ตัวนี้ราคาถูกมาก", "โต๊ะตัวนี้แพง"),
        ("यह कुर्सी बहुत सस्ती है", "वह मेज़ बहुत महँगी थी"),
        ("이 의자는 정말 아주 싸다", "저 책상은 정말 너무 비싸다"),
        ("το κάθισμα είναι πολύ φθηνό", "ένα γραφείο είναι αρκετά ακριβό"),
    ],
)
def test_every_script_scores_100_only_for_the_same_text(without_java, protocol, text, other):
    names = [name for name in PROTOCOLS[protocol] if name not in ("meteor", "nist", "cider")]
    names = ["bleu"] if protocol == "e2e" else names
    with Evaluator([[text]], names, protocol) as evaluator:
        assert evaluator.score([text]) == pytest.approx(dict.fromkeys(names, 100), abs=1e-3)
        assert 0 < max(evaluator.score([other]).values()) < 80


def test_accents_do_not_split_the_words_of_a_language_that_has_many():
    with Evaluator([["Die Tür ist schön."]], ["rouge_1"], "summary") as evaluator:
        assert evaluator.score(["Die Tör ist schün."])["rouge_1"] == pytest.approx(50)


def test_english_with_a_few_foreign_names_scores_the_same_as_in_rouge_score():
    reference = f"{TEXT} " * 20 + "Zoë sold it at a naïve price in 北京."
    text = "Zoe sold the desks at a naïve price in 上海."
    expected = RougeScorer(["rouge1"], use_stemmer=True).score(reference, text)["rouge1"].fmeasure
    with Evaluator([[reference, TEXT * 20]], ["rouge_1"], "summary") as evaluator:
        assert "unicode" not in evaluator.signatures["rouge_1"]
        assert evaluator.score([text])["rouge_1"] == pytest.approx(100 * expected)


def test_coverage_treats_a_vowel_sign_as_part_of_its_word():
    assert coverage([{"a": "कम"}, {"a": "कम"}], ["दाम कम है", "कमी है"]) == {"a": 0.5}


@pytest.mark.parametrize(
    ("references", "metrics", "texts"),
    [([TEXT, TEXT], ["bleu"], [TEXT, TEXT]), (TEXT, "bleu", TEXT), ([[TEXT]], ["bleu"], TEXT)],
)
def test_the_evaluator_accepts_a_single_string_for_a_list(references, metrics, texts):
    with Evaluator(references, metrics) as evaluator:
        assert evaluator.score(texts) == pytest.approx({"bleu": 100})
        assert evaluator.compare(texts, texts)["bleu"].difference == 0


def test_coverage_and_evaluate_accept_a_single_string_for_a_list(without_java):
    assert coverage([{"wood": "oak"}], TEXT) == {"wood": 1}
    [result] = evaluate(str(TEXTS / "zh_same.txt"), str(TEXTS / "zh_refs.csv"), input_columns="mr")
    assert result.counts["inputs"] == 2
