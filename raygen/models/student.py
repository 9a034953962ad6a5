"""A small speaker that is distilled from a whole system (Kim and Rush 2016)."""

from dataclasses import dataclass, field

from raygen.models.attribute_speaker import AttributeSpeaker
from raygen.models.shape import Shape


@dataclass(frozen=True)
class StudentShape(Shape):
    words: list[str] = field(default_factory=list)  # its vocabulary after the special tokens


class Student(AttributeSpeaker):
    """It knows only the words that its system used, which makes each step far cheaper."""

    kind = "student"
    config: StudentShape
