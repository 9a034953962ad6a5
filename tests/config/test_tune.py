import pytest

from raygen.config import Range, Resources, Tune
from raygen.errors import Refused


def test_search_values_are_parsed_like_the_settings_that_they_stand_for():
    space = {
        "lambda": [0, 0.5, 0.5],
        "alpha": {"low": 0.1, "high": 2, "log": True},
        "listener.learning_rate": ["1e-3"],  # YAML takes this for text
        "dropout": [0.1],
    }
    assert Tune.parse({"space": space}).space == {
        "lambda": [0.0, 0.5],
        "alpha": Range(low=0.1, high=2, log=True),
        "listener.learning_rate": [0.001],
        "speaker.dropout": [0.1],
    }


def test_a_validated_space_is_unchanged_by_validating_it_again():
    tune = Tune.parse({"space": {"beam_size": {"low": 1, "high": 9}, "verify": [True, False]}})
    assert tune.updated({"trials": 3}).space == Tune(space=tune.space).space == tune.space


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"lambda": []}, "lambda: the list is empty"),
        ({"lambda": 0.4}, "lambda: expected a list such as [0.4]"),
        ({"lamda": [0.4]}, "did you mean 'lambda'?"),
        ({"speaker.learningrate": [0.4]}, "did you mean 'speaker.learning_rate'?"),
        ({"alpha": {"low": 2, "high": 1}}, "alpha: low (2) is above high (1)"),
        ({"alpha": {"low": 0, "high": 1, "log": True}}, "alpha: a log range must start above 0"),
        ({"alpha": {"low": 0, "hihg": 1}}, "did you mean 'high'?"),
        ({"alpha": {"low": 0}}, "alpha: high: Field required"),
        ({"lambda": [0.5, 2]}, "lambda cannot be 2: Input should be less than or equal to 1"),
        ({"lambda": [[0.5]]}, "lambda cannot be [0.5]"),
        ({"beam_size": {"low": 1, "high": 2.5}}, "beam_size cannot be 2.5"),
        ({"speaker.dropout": {"low": 0, "high": 1}}, "speaker.dropout cannot be 1"),
        ({"verify": {"low": 0, "high": 1}}, "verify: a range is only for numbers"),
        ({"width": [8], "speaker.width": [9]}, "speaker.width is given twice"),
    ],
)
def test_a_bad_space_is_refused_in_plain_words(space, message):
    with pytest.raises(Refused) as refusal:
        Tune.parse({"space": space})
    assert message in str(refusal.value)


@pytest.mark.parametrize("objective", [[], 3, [["bleu"]]])
def test_an_objective_must_name_metrics(objective):
    with pytest.raises(Refused, match="objective: expected a metric"):
        Tune.parse({"objective": objective})


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"generate": {"min_workers": 3, "max_workers": 2}}, "min_workers (3) is above"),
        ({"train": {"gpus": 4}}, "train.gpus: a worker uses at most 1 GPU"),
        ({"tune": {"gpus": 1e-6}}, "tune.gpus: the smallest share"),
    ],
)
def test_impossible_resources_are_refused(resources, message):
    with pytest.raises(Refused) as refusal:
        Resources.parse(resources)
    assert message in str(refusal.value)
