"""The report's items that only the user can answer. The window and the report are made from these."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

Answer = bool | str
TreatmentEffect = Literal["no response", "response", "scarring", "no scarring"]
_FOUND: Mapping[Answer, str] = {False: "not identified", True: "present"}


@dataclass(frozen=True, eq=False)
class ReportItem:
    """One item of the report, with the answers that it can have."""

    key: str
    """The field of `Procedure` that holds the answer. None there means that it is not stated."""
    title: str
    short: str
    """Its caption in the window."""
    answers: Mapping[Answer, str]
    needs_tumour: tuple[Answer, ...] = ()
    """The answers that describe tumour in a node, and so contradict a case without any."""
    denies_tumour: tuple[Answer, ...] = ()
    """The answers that say that no node has tumour."""
    is_about_tumour: bool = False
    """Whether it is asked only when a node has tumour."""
    is_about_treatment: bool = False
    """Whether it is asked only after prior treatment."""
    has_extent: bool = False
    """Whether "present" is followed by a length, `Procedure.extension_mm`."""
    unstated: str = "not stated"
    must_be_stated: bool = True
    """Whether the stage waits for the answer, in a case whose category it decides."""


EXTENSION = ReportItem(
    "extranodal_extension", "Extranodal extension", "Extension", _FOUND, (True,), is_about_tumour=True
)
MEASURED_EXTENSION = replace(EXTENSION, has_extent=True)
TREATMENT_EFFECT = ReportItem(
    "treatment_effect",
    "Treatment effect",
    "Treatment effect",
    {
        "no response": "metastasis without a definite response",
        "response": "metastasis with a probable or definite response",
        "scarring": "no metastasis; scarring or histiocytes that may mark a complete response",
        "no scarring": "no metastasis, and no scarring or histiocytic aggregates",
    },
    needs_tumour=("no response", "response"),
    denies_tumour=("scarring", "no scarring"),
    is_about_treatment=True,
)
TUMOUR_DEPOSITS = ReportItem(
    "tumour_deposits",
    "Tumour deposits",
    "Tumour deposits",
    _FOUND,
    unstated="none confirmed",
    must_be_stated=False,
)
CLINICAL_DETECTION = ReportItem(
    "clinically_detected",
    "Clinical detection of a positive node",
    "Detected clinically",
    {False: "none: clinically occult", True: "at least one was detected"},
    needs_tumour=(True,),
    is_about_tumour=True,
)
MATTING = ReportItem("matted", "Matted nodes", "Matted nodes", _FOUND, (True,), is_about_tumour=True)
SATELLITES = ReportItem(
    "satellites", "In-transit, satellite or microsatellite metastases", "Satellites, in-transit", _FOUND
)
