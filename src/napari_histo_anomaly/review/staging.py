"""Size classes and the pN stage of breast cancer in level I and II axillary nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from napari_histo_anomaly.review.wording import count

SizeClass = Literal["itc", "micro", "macro"]
SIZE_CLASSES: tuple[SizeClass, ...] = ("itc", "micro", "macro")
SIZE_TITLES = {"itc": "Isolated tumour cells", "micro": "Micrometastasis", "macro": "Macrometastasis"}
BOUNDARIES_MM = (0.2, 2.0)
_SENTINEL_BELOW_NODES = 6


def size_class(size_mm: float) -> SizeClass:
    """A size on a boundary belongs to the class below it."""
    return SIZE_CLASSES[sum(round(size_mm, 3) > boundary for boundary in BOUNDARIES_MM)]


def is_near_boundary(size_mm: float, accuracy_um: float) -> bool:
    return any(abs(size_mm - boundary) * 1000 < accuracy_um for boundary in BOUNDARIES_MM)


def size_text(size_mm: float) -> str:
    """Two decimals, or three where two would read as another class or as nothing."""
    rounded = round(size_mm, 2)
    return f"{size_mm:.2f} mm" if rounded and size_class(rounded) == size_class(size_mm) else f"{size_mm:.3f} mm"


class Procedure(BaseModel):
    """What only the user knows about a case."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    breast_axilla: bool = True
    """False for any other site, which gets counts and sizes but no stage."""
    sentinel: bool = False
    prior_treatment: bool = False
    extranodal_extension: bool | None = None

    def joined(self, other: Procedure) -> Procedure:
        """All that was stated in either. Extension that was seen on one slide holds for the case."""
        seen = {self.extranodal_extension, other.extranodal_extension}
        return Procedure(
            breast_axilla=self.breast_axilla and other.breast_axilla,
            sentinel=self.sentinel or other.sentinel,
            prior_treatment=self.prior_treatment or other.prior_treatment,
            extranodal_extension=max((each for each in seen if each is not None), default=None),
        )

    @property
    def rules(self) -> str:
        if self.breast_axilla:
            return "Rules for breast cancer in level I and II axillary nodes."
        return "Another site: counts and sizes only, no stage."


@dataclass(frozen=True)
class Stage:
    text: str
    """Such as "pN1mi(sn)", "at least pN1" or "not staged, 7 open"."""
    nodes: int
    macro: int
    micro: int
    itc: int
    """Each node counts once, under its largest deposit."""
    open: int

    @property
    def positive(self) -> int:
        return self.macro + self.micro


def stage(nodes: Sequence[SizeClass | None], procedure: Procedure | None = None, open_items: int = 0) -> Stage:
    """Stage a case from each node's largest confirmed deposit, which is None for a node without one."""
    procedure = procedure or Procedure()
    itc, micro, macro = (nodes.count(each) for each in SIZE_CLASSES)
    if not procedure.breast_axilla:
        text = f"{macro + micro} of {count(len(nodes), 'node')} positive"
        text += f", {itc} with isolated cells only" if itc else ""
        text += f" so far, {open_items} open" if open_items else ""
    elif open_items and not macro + micro:
        text = f"not staged, {open_items} open"
    else:
        text = ("y" if procedure.prior_treatment else "") + _category(len(nodes), macro, micro, itc)
        text += "(sn)" if procedure.sentinel and 0 < len(nodes) < _SENTINEL_BELOW_NODES else ""
        text = f"at least {text}" if open_items else text
    return Stage(text, len(nodes), macro, micro, itc, open_items)


def _category(nodes: int, macro: int, micro: int, itc: int) -> str:
    if not nodes:
        return "pNX"
    if macro:
        return "pN3" if macro + micro >= 10 else "pN2" if macro + micro >= 4 else "pN1"
    return "pN1mi" if micro else "pN0(i+)" if itc else "pN0"
