"""The systems that a records job can ask for by name, and what tuning searches for each."""

from dataclasses import dataclass, field
from typing import Any

from raygen.config import Method, Space

_LAMBDAS: list[Any] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
_OWN_SETTINGS: dict[Method, set[str]] = {
    "base": set(),
    "ensemble": {"lambda"},
    "reconstructor": {"lambda"},
    "distractor": {"alpha", "belief", "distractor"},
}


@dataclass(frozen=True)
class Preset:
    method: Method
    parts: dict[str, str] = field(default_factory=dict)  # besides `speaker` and `listener`
    decode: dict[str, Any] = field(default_factory=dict)  # unless the job says otherwise
    fixed: dict[str, Any] = field(default_factory=dict)  # what makes it this system
    space: Space = field(default_factory=dict)  # unless the job has its own
    tuned: bool = True


PRESETS = {
    "default": Preset(
        "reconstructor",
        decode={"verify": True, "consensus": 16},
        space={"lambda": [0.0, *_LAMBDAS], "length_penalty": [0.0, 0.5, 1.0], "consensus": [0, 16]},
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


def matters(key: str, method: Method) -> bool:
    """Whether a key of `decode` can change this method's texts."""
    return key in _OWN_SETTINGS[method] or all(key not in keys for keys in _OWN_SETTINGS.values())
