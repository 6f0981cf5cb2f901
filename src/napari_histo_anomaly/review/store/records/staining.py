"""What is known of a slide's stain."""

from typing import Literal

from napari_histo_anomaly.map_kinds import STAIN_TITLES, Stain
from napari_histo_anomaly.review.store.records.base import Record
from napari_histo_anomaly.review.store.records.nodes import Examination
from napari_histo_anomaly.slide.stain import StainUncertainty

_DOUBTS = {
    "colours": "The colours leave this slide's stain uncertain.",
    "little eosin": "This slide has too little eosin to be sure that it is H&E.",
    "no chromogen": "This slide shows neither eosin nor strongly stained cells.",
    "red": "The red on this slide may be a chromogen, eosin or ink.",
    "mostly brown": "This slide is brown nearly everywhere, which is more like a lymphocyte marker than keratin.",
    "changed": "This slide was taken for another stain before than its colours now suggest.",
    "disputed": "This slide is stated to be {named}, but its colours or an earlier answer say otherwise.",
    "unknown name": "This slide is stated to be {named}, and what that marks is not known.",
}


class Staining(Record):
    """A slide's stain, and how that is known. Stored, it is the user's statement, and outranks `RecognisedStain`."""

    kind = "stain"

    stain: Stain = "he"
    basis: Literal["colours", "guess", "case", "user"] = "colours"
    doubt: StainUncertainty | Literal["changed", "disputed", "unknown name"] | None = None
    """Why it is only a guess."""
    named: str = ""
    named_as: Stain | None = None
    """The stain that the slide's case stated at the time, such as "CD3", and how its scheme read that."""
    antibody: str = ""
    control: Examination | None = None
    """The user's statement that the immunostain's positive control has stained."""

    @property
    def is_certain(self) -> bool:
        return self.basis != "guess"

    @property
    def is_stated(self) -> bool:
        """Whether the user or the slide's case names the stain, so that the colours do not decide it."""
        return self.basis == "user" or bool(self.named)

    @property
    def doubt_text(self) -> str:
        """A sentence on why the stain is uncertain, or nothing if it is certain."""
        return "" if self.is_certain else _DOUBTS[self.doubt or "colours"].format(named=self.named)

    @property
    def question(self) -> str:
        """What to ask while the stain is uncertain."""
        return f"{self.caveat} Which stain is it? An immunostain must mark the tumour, as keratin marks carcinoma."

    @property
    def caveat(self) -> str:
        """Why the stain is uncertain and what it is taken for meanwhile, or nothing if it is certain."""
        return "" if self.is_certain else f"{self.doubt_text} For now it is read as: {self.title}."

    @property
    def title(self) -> str:
        """The stain's name on screen, such as "H&E", "AE1/AE3 immunostain" or "CD3"."""
        if self.stain == "other" and self.named and self.basis != "user":
            return self.named
        if self.stain != "immunostain":
            return STAIN_TITLES[self.stain]
        return f"{self.antibody} immunostain".lstrip()


class RecognisedStain(Staining):
    """What the colours say, or what a scan was told. It is stored so that a closed slide keeps its stain."""

    kind = "recognised stain"

    rules: int = 1
    """The version of the rules that read the colours. Under older ones, the slide is read again."""
