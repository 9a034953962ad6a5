"""Score systems' outputs against references, by a published protocol."""

from raygen.pipeline.evaluate.outputs import read_outputs
from raygen.pipeline.evaluate.scores import Comparison, Evaluation, evaluate

__all__ = ["Comparison", "Evaluation", "evaluate", "read_outputs"]
