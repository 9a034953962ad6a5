"""Whether a distilled student is good enough to keep."""

from pydantic import BaseModel

TRIAL_FILE = "trial.json"

_MAX_BLEU_LOSS = 0.5
_MIN_SHARE = 0.25  # with less, the student's failed attempts cost about as much as it saves


class StudentTrial(BaseModel):
    """The cascade against the full system alone, on the development set."""

    share: float = 0.0  # of the inputs, that the student wrote
    bleu_change: float = 0.0
    ok_change: int = 0  # in rows

    @property
    def passed(self) -> bool:
        holds = self.bleu_change >= -_MAX_BLEU_LOSS and self.ok_change >= 0
        return holds and self.share >= _MIN_SHARE

    def __str__(self) -> str:
        return (
            f"The student is {'kept' if self.passed else 'not kept'}: it writes {self.share:.1%} "
            f"of the development inputs, and changes BLEU by {self.bleu_change:+.2f} and the "
            f"number of ok rows by {self.ok_change:+}."
        )
