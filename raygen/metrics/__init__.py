"""Scores against references, each with a signature that says how it was computed."""

from raygen.metrics.bootstrap import Interval
from raygen.metrics.coverage import coverage
from raygen.metrics.evaluator import E2E_METRICS, PROTOCOLS, Evaluator, unavailable

__all__ = ["E2E_METRICS", "PROTOCOLS", "Evaluator", "Interval", "coverage", "unavailable"]
