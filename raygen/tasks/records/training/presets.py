"""The systems that a records job can ask for by name, and what tuning searches for each."""

from typing import Any

from raygen.tasks.planning import SEARCH_KEYS, Preset, Settings

_LAMBDAS: list[Any] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
_COMMON = SEARCH_KEYS | {"verify", "consensus"}

SETTINGS = Settings(
    "records",
    {
        "base": _COMMON,
        "reconstructor": _COMMON | {"lambda"},
        "ensemble": _COMMON | {"lambda"},
        "distractor": _COMMON | {"alpha", "belief", "distractor", "plausible"},
    },
)

PRESETS = {
    "default": Preset(
        "reconstructor",
        decode={"verify": True, "consensus": 16},
        space={
            "lambda": [0.0, *_LAMBDAS],
            "length_penalty": [0.0, 0.5, 1.0],
            "consensus": [0, 16],
            "beam_size": [10, 20],
        },
    ),
    "greedy": Preset("base", fixed={"beam_size": 1}, tuned=False),
    "base": Preset("base"),
    "ensemble": Preset(
        "ensemble", parts={"rescorer": "second-speaker"}, space={"lambda": _LAMBDAS}
    ),
    "reconstructor": Preset("reconstructor", space={"lambda": _LAMBDAS}),
    "distractor": Preset(
        "distractor", space={"alpha": [0.2, 0.5, 1.0], "belief": ["bayes", "literal", "uniform"]}
    ),
    # TGen charges 100 for each disagreement, which is Eq. 1 at this λ.
    "tgen": Preset(
        "reconstructor",
        parts={"speaker": "tgen-speaker", "rescorer": "tgen-listener"},
        fixed={"lambda": 100 / 101},
        tuned=False,
    ),
}
