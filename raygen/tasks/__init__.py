"""One package a task: its steps, its rows as examples, and its tokens back as text."""

from raygen.tasks.systems import open_system

__all__ = ["open_system"]
