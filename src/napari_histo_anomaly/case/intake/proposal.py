"""The cases that are proposed for some slides, before the user has confirmed them."""

from dataclasses import dataclass, field
from pathlib import Path

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case.intake.cells import cell_text
from napari_histo_anomaly.case.intake.names import Origin
from napari_histo_anomaly.case.intake.schemes import StoredSchemes
from napari_histo_anomaly.case.layout import Placement
from napari_histo_anomaly.review import count

_COMPARED = ("part", "block", "level", "stain", "role", "site", "side", "sentinel", "gross", "scheme")


@dataclass(frozen=True)
class Proposed:
    """Where one slide would go, and why."""

    placement: Placement
    origin: Origin
    warning: str = ""
    """What the user should check, in whole sentences."""
    stored: Placement | None = None
    """Where it is now, if it is in a case."""
    joins_stored_case: bool = False

    @property
    def is_change(self) -> bool:
        return self.placement != self.stored

    @property
    def is_late(self) -> bool:
        """Whether it has newly come for a stored case, with nothing to check."""
        return self.joins_stored_case and not self.warning

    @property
    def remark(self) -> str:
        """What confirming it would change in a stored case, and any warning."""
        return " ".join(filter(None, (*self._changes(), self.warning)))

    def _changes(self) -> list[str]:
        old, new = self.stored, self.placement
        if old is None:
            return ["Joins a stored case."] * self.joins_stored_case
        if old.case != new.case:
            return [f"Moves out of case {old.case}."]
        differing = [name for name in _COMPARED if getattr(new, name) not in (None, getattr(old, name))]
        found = ["Its file was found."] * ((old.path, old.fingerprint) != (new.path, new.fingerprint))
        return found + [f"Its {name} was {cell_text(getattr(old, name)) or 'not stated'}." for name in differing]


@dataclass(frozen=True)
class Proposal:
    """Proposed slides in the order of their cases, blocks and levels."""

    slides: tuple[Proposed, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    folders: tuple[Path, ...] = ()
    """The folders that were searched."""
    files: tuple[Address, ...] = ()
    """Every file that was looked at, also a second copy of a slide."""
    schemes: StoredSchemes = field(default_factory=StoredSchemes, compare=False)
    """What tells the scheme that each case will have."""

    @property
    def changes(self) -> list[Placement]:
        """What confirming it would store."""
        return [each.placement for each in self.slides if each.is_change]

    @property
    def text(self) -> str:
        """Its size in words, such as "12 slides in 4 cases"."""
        cases = {each.placement.case for each in self.slides}
        return f"{count(len(self.slides), 'slide')} in {count(len(cases), 'case')}"
