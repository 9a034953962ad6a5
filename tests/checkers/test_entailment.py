import logging
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
import transformers

from raygen.checkers.classifier import _finish_first_token_only, _use_near_positions_only
from raygen.checkers.entailment import ENGLISH, MULTILINGUAL, Entailment, download, pin
from raygen.checkers.rewrites import are_supported
from raygen.checkers.statements import statement
from raygen.checkers.topics import topics
from raygen.errors import BadRow, Refused
from raygen.models.pretrained import checkpoint

LABELS = {0: "CONTRADICTION", 1: "NEUTRAL", 2: "ENTAILMENT"}


def tiny_deberta(**changes):
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.DebertaV2Config(
        **shape, **changes, intermediate_size=16, pooler_hidden_size=16, vocab_size=50
    )
    return transformers.DebertaV2ForSequenceClassification(config).eval()


def test_the_model_tells_entailment_from_contradiction():
    premise = "The colour is blue."
    pairs = [(premise, "It is blue."), (premise, "It is red."), (premise, "It is made of wool.")]
    follows, denied, neither = Entailment(ENGLISH).judge(pairs)
    assert min(follows.entailment, denied.contradiction) > 0.8
    assert neither.entailment < 0.2


def test_a_long_premise_is_read_to_its_end_and_a_long_hypothesis_is_an_error():
    model, filler = Entailment(ENGLISH), "The shop opens early on most days. " * 80
    [judged] = model.judge([(f"{filler}The coat is green.", "The coat is green.")])
    assert judged.entailment > 0.8
    with pytest.raises(BadRow, match="too long"):
        model.judge([("It is green.", filler)])


@pytest.mark.parametrize("length", [5, 40])
def test_skipping_unused_positions_and_tokens_changes_no_score(length):
    model = tiny_deberta(
        relative_attention=True,
        pos_att_type=["p2c", "c2p"],
        position_buckets=16,
        initializer_range=0.5,
    )
    tokens = torch.randint(1, 50, (3, length))
    before = model(tokens).logits
    for layer in model.deberta.encoder.layer:
        _use_near_positions_only(layer.attention.self)
    _finish_first_token_only(model.deberta.encoder.layer[-1])
    torch.testing.assert_close(model(tokens).logits, before)


def test_the_default_is_pinned_without_transformers():
    code = (
        "import sys; from raygen.checkers.entailment import pin; "
        "print(pin(None, english=False).name, 'transformers' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.split() == [MULTILINGUAL.name, "False"]


def test_a_folder_is_pinned_by_its_content_and_must_be_an_entailment_model(tmp_path):
    tiny_deberta(id2label=LABELS).save_pretrained(tmp_path)
    first = pin(str(tmp_path), english=True)
    tiny_deberta(id2label=LABELS).save_pretrained(tmp_path)
    assert pin(str(tmp_path), english=True).revision != first.revision
    tiny_deberta().save_pretrained(tmp_path)
    with pytest.raises(Refused, match=r"checker\.model: .* is not an entailment model"):
        pin(str(tmp_path), english=True)


def test_a_download_is_announced_with_its_size_once(monkeypatch, tmp_path, caplog):
    def snapshot(name, *, dry_run=False, local_files_only=False, **_):
        if dry_run:
            return [SimpleNamespace(file_size=370_000_000, will_download=True)]
        if not local_files_only:
            (tmp_path / "model.safetensors").touch()
        return tmp_path

    monkeypatch.setattr(checkpoint, "snapshot_download", snapshot)
    with caplog.at_level(logging.INFO, "raygen"):
        download(ENGLISH)
        download(ENGLISH)
    assert caplog.messages == [f"Downloading {ENGLISH.name} (370 MB), once"]


@pytest.mark.parametrize(
    ("fact", "sentence"),
    [
        (("Aa", "priceRange", "high"), "The price range of Aa is high."),
        ((None, "screen_size", "14 inch"), "The screen size is 14 inch."),
        (("Aa", "familyFriendly", "no"), "Aa is not family friendly."),
        (("Aa", "has_garden", "FALSE"), "Aa has no garden."),
        ((None, "pets allowed", "yes"), "It allows pets."),
        (("Aa", "near", "Bb"), "Aa is near Bb."),
    ],
)
def test_a_fact_is_put_as_a_sentence(fact, sentence):
    assert statement(*fact) == sentence


def test_claims_are_classified_by_topic():
    wanted = {
        "100% Cotton": "a material",
        "Made in Peru": "a place of origin",
        "Length 64 cm": "a size or measurement",
        "button closure": "a part or feature",
        "Dry clean only": "care instructions",
        "with a two-year warranty": "a warranty or certificate",
        "a timeless classic": None,
    }
    assert topics(Entailment(ENGLISH), list(wanted)) == list(wanted.values())


def test_a_rewrite_must_follow_from_its_source():
    source = "Police denied that the mayor, 61, sold the mill on Monday."
    wanted = {
        "Police denied that the mayor sold the mill.": True,
        "The mayor sold the mill on Monday.": False,
        "Police denied that the mayor, 62, sold the mill.": False,
    }
    pairs = [(source, rewrite) for rewrite in wanted]
    assert are_supported(Entailment(ENGLISH), pairs) == list(wanted.values())
