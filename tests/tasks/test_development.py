"""What tuning measures of a setting, on a real model and without Ray."""

import pytest
import torch

from raygen.pipeline.model import ModelBuilder


def scorer_of(job):
    builder = ModelBuilder(job, cluster=None)
    step = builder.plan.searches["default"]
    needs = {need.name: builder.executor.finished(need) for need in step.needs}
    return step.scorer(needs, torch.device("cpu")), step.decode


def test_work_counts_beams_and_samples_and_repeats_exactly(tiny_job, tiny_model):
    scorer, decode = scorer_of(tiny_job.updated({"tune": {"objective": ["bleu", "coverage"]}}))
    plain = decode.updated({"verify": False, "consensus": 0, "beam_size": 1})
    greedy, wide, sampled, again = (
        scorer(plain.updated(changes)) for changes in ({}, {"beam_size": 4}, {"consensus": 4}, {})
    )

    assert 5 < greedy.work == again.work < 100
    assert wide.work == pytest.approx(4 * greedy.work, rel=0.3)
    assert sampled.work == pytest.approx(5 * greedy.work, rel=0.3)
    assert greedy.resampled == again.resampled
    for name in ("bleu", "coverage"):
        assert greedy.resampled[name][0] == greedy.scores[name]
    assert len(set(greedy.resampled["bleu"])) > 100
