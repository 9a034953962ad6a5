import math

import pytest
import torch
from torch.nn.functional import conv1d, pad

from raygen.decoding.distractor import Contrasting
from raygen.decoding.search import forced_logprobs
from raygen.models import Abstractor, Extractor, TextShape
from raygen.models.extractor import Document
from raygen.tasks.summary.codec import Codec

CODEC = Codec(input_column="article", words=[" the", " met", ".", " left"], max_length=10)


@pytest.fixture
def abstractor():
    torch.manual_seed(0)
    return Abstractor(TextShape(CODEC.size, 8)).eval().requires_grad_(False)


def after(speaker, inputs, prefix):
    state = speaker.start(inputs)
    for token in prefix:
        state.predict()
        state.advance(*torch.tensor([0, token]).expand(len(inputs), 1, 2).unbind(2))
    return state.predict().scores[:, 0].exp()


def test_the_copy_distribution_sums_to_one(abstractor):
    inputs = [CODEC.encode(text)[0] for text in ("Ana met Bo. Ana left the the hall.", "the", "Cy")]
    probabilities = after(abstractor, inputs, [CODEC.size, 2])
    assert probabilities.sum(dim=1).tolist() == pytest.approx([1, 1, 1], abs=1e-5)
    # Only a sentence's own rare words can be copied.
    rare = probabilities[:, CODEC.size : CODEC.size + 3] > 0
    assert not probabilities[:, CODEC.size + 3 :].any()
    assert rare.tolist() == [[True, True, True], [False] * 3, [True, False, False]]


def test_scoring_in_one_pass_equals_scoring_step_by_step(abstractor):
    pairs = [
        CODEC.encode("Ana met Bo. Ana left.", "Bo met Ana."),
        CODEC.encode("the Cy", "Cy left"),
    ]
    inputs, texts = zip(*pairs, strict=True)
    stepwise = forced_logprobs(abstractor, inputs, texts)
    torch.testing.assert_close(abstractor.score(inputs, texts), stepwise)


def test_a_distractor_with_other_unknown_words_is_compared_word_for_word(abstractor):
    own, other, alpha = "Ana met Bo.", "Bo met Cy.", 2.0

    def by_word(sentence):
        """First-word probabilities with the sentence encoded alone, so rare words' ids clash."""
        [tokens] = CODEC.encode(sentence)
        names = dict(enumerate(["end", "unknown", *CODEC.words]))
        names |= {t: CODEC.texts([(t,)], sentence)[0] for t in tokens if t >= CODEC.size}
        probabilities = after(abstractor, [tokens], [])[0].tolist()
        return {name: probabilities[token] for token, name in names.items()}

    mine, theirs = by_word(own), by_word(other)
    wanted = [p * (p / (p + theirs.get(word, 0))) ** alpha for word, p in mine.items()]
    found = after(Contrasting(abstractor, alpha), [tuple(CODEC.encode(own, other))], [])[0]
    wanted += [0] * (len(found) - len(wanted))
    assert found.tolist() == pytest.approx([p / math.fsum(wanted) for p in wanted], abs=1e-6)


def documents():
    generator = torch.Generator().manual_seed(0)
    lengths = [torch.tensor(each) for each in ([1], [4, 9, 2, 5], [7, 3])]
    return [Document(torch.randint(1, 9, (int(n.sum()),), generator=generator), n) for n in lengths]


@torch.no_grad()
def test_the_sentence_encoder_is_three_convolutions():
    torch.manual_seed(0)
    model, document = Extractor(TextShape(9, 16)).eval(), documents()[1]
    weights = model.filters.weight.view(3, -1, 5, 8).transpose(2, 3)  # [window, filter, size, word]
    wanted = []
    for words in document.words.split(document.lengths.tolist()):
        peaks = [
            conv1d(model.words(pad(words, (0, size - 1))).T, weight[..., :size], bias)
            .relu()
            .amax(1)
            for size, weight, bias in zip((3, 4, 5), weights, model.filters.bias.view(3, -1))  # noqa: B905
        ]
        wanted.append(torch.cat(peaks))
    torch.testing.assert_close(model._sentences(*document), torch.stack(wanted))


@pytest.mark.parametrize("count", [None, 1, 3])
def test_an_extract_is_never_empty_and_never_repeats_whatever_its_batch(count):
    torch.manual_seed(1)
    model = Extractor(TextShape(9, 16)).eval()
    extracts = model.extract(documents(), count)
    assert extracts == [model.extract([document], count)[0] for document in documents()]
    for extract, (_, lengths) in zip(extracts, documents(), strict=True):
        assert 0 < len(set(extract)) == len(extract)
        assert set(extract) <= set(range(len(lengths)))
        assert count is None or len(extract) == min(count, len(lengths))
