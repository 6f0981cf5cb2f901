"""The answers with which the user settles a piece of a case's open work in one action."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from napari_histo_anomaly.case.layout import Count
from napari_histo_anomaly.review import Step


@dataclass(frozen=True)
class Choice:
    """One answer to a step of a case, which `Case.answer` stores."""

    title: str
    """The words on its button, such as "Count 2 nodes"."""
    action: Literal["count", "leave out", "count as a node", "look again", "remove", "state", "keep", "take"]
    fingerprint: str
    """The fingerprint of the slide that it is about, or of one in the block that it is about."""
    count: Count | None = None
    verdicts: tuple[str, ...] = ()
    """The ids of the tumour verdicts to leave out."""
    stated: tuple[tuple[str, object], ...] = ()
    """The fields to state, with their values: those of the `part`, or with None those of the case's procedure."""
    part: str | None = None
    difference: str = ""
    """The key of the difference on which to keep this reading, or to take the other."""


class OpenQuestion(NamedTuple):
    """A step with its answers, the likeliest first."""

    step: Step
    choices: tuple[Choice, ...] = ()
