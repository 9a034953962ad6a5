"""Score systems' outputs against references, as the E2E NLG Challenge did."""

from raygen.pipeline.evaluate.outputs import read_outputs
from raygen.pipeline.evaluate.scores import Comparison, Evaluation, evaluate

__all__ = ["Comparison", "Evaluation", "evaluate", "read_outputs"]
