"""What the user states about a case: its scheme, and their answers to the report's questions."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, Field

from napari_histo_anomaly.schemes.organs import DEFAULT_SCHEME, SCHEMES
from napari_histo_anomaly.schemes.questions import Answer, ReportItem, TreatmentEffect
from napari_histo_anomaly.schemes.scheme import Scheme, SchemeKey

MAX_COMMENT_CHARACTERS = 20_000


class Procedure(BaseModel):
    """What only the user knows about a case. An answer that its scheme does not ask for is kept, and has no effect."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    scheme: SchemeKey = DEFAULT_SCHEME.key
    prior_treatment: bool = False
    extranodal_extension: bool | None = None
    extension_mm: float | None = Field(default=None, gt=0, le=200)
    treatment_effect: TreatmentEffect | None = None
    tumour_deposits: bool | None = None
    clinically_detected: bool | None = None
    matted: bool | None = None
    satellites: bool | None = None
    comment: str = Field(default="", max_length=MAX_COMMENT_CHARACTERS)

    @property
    def rules(self) -> Scheme:
        return SCHEMES[self.scheme]

    @property
    def size_note(self) -> str:
        """What to say beside a deposit's size, if prior treatment changes how that is measured."""
        return self.rules.size_note_after_treatment if self.prior_treatment else ""

    @property
    def present(self) -> list[ReportItem]:
        """The scheme's questions that are answered with yes."""
        return [each for each in self.rules.questions if self.answer(each) is True]

    def answer(self, question: ReportItem) -> Answer | None:
        answer: Answer | None = getattr(self, question.key)
        return answer

    def asks(self, question: ReportItem, has_tumour: bool) -> bool:
        """Whether a question applies to this case, given whether any of its nodes has tumour."""
        return (has_tumour or not question.is_about_tumour) and (
            self.prior_treatment or not question.is_about_treatment
        )

    def joined(self, other: Procedure) -> Procedure:
        """Combine all that was stated in either. What was seen on one slide holds for the case."""
        stated = {name: mine or getattr(other, name) or _no(mine, getattr(other, name)) for name, mine in self}
        stated["scheme"] = other.scheme if self.rules is DEFAULT_SCHEME else self.scheme
        stated["extension_mm"] = max(self.extension_mm or 0, other.extension_mm or 0) or None
        return Procedure.model_validate(stated | {"comment": _both(self.comment, other.comment)})


def _no(*answers: object) -> bool | None:
    """Give False if any answer is no, and otherwise None, which is not stated."""
    return False if False in answers else None


def _both(*comments: str) -> str:
    """Join the comments that differ, within the limit of length."""
    return "\n".join(dict.fromkeys(filter(None, comments)))[:MAX_COMMENT_CHARACTERS]
