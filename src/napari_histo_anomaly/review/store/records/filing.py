"""What a slide's own entries say of its case, so that a review or a scan need not read the case."""

from napari_histo_anomaly.map_kinds import Stain
from napari_histo_anomaly.review.store.records.base import Record


class Filing(Record):
    """The case that a slide is in, and the stain that is stated there. It is written along with the case."""

    kind = "filing"

    case: str
    """The case's key."""
    stain_name: str = ""
    stain: Stain | None = None
    """How a stain of that name is read under the case's scheme, or None if none is stated."""
    antibody: str = ""
    is_stain_known: bool = True
    """False for a name, like "IHC", that leaves open whether it marks the tumour."""

    def rules_out(self, stain: Stain) -> bool:
        """Whether the slide may not be read as this stain. One like CD3 is known not to mark the tumour."""
        return stain == "immunostain" and self.stain == "other" and self.is_stain_known
