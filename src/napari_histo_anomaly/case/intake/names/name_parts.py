"""What a name, a header or a table's row says about one slide."""

from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Literal, Self

Origin = Literal["name", "folder", "pattern", "DICOM", "table", "stored", "none"]


@dataclass(frozen=True)
class NameParts:
    """A slide's case and its details, as far as one source gives them."""

    case: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    """The fields of a `Placement` that are stated, such as the block."""
    origin: Origin = "none"
    warnings: tuple[str, ...] = ()
    """Sentences on what the user should check."""
    only_in: PurePath | None = None
    """The folder outside which `case` may be another patient's. It is set for a label like "D12", which is no
    accession."""

    @property
    def is_accession(self) -> bool:
        """Whether its case goes by that name wherever the slides are kept."""
        return bool(self.case) and self.only_in is None

    def with_warnings(self, *warnings: str) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))

    def filled_from(self, details: dict[str, Any]) -> Self:
        """Add those of the given details that these lack."""
        return replace(self, details=details | self.details)
