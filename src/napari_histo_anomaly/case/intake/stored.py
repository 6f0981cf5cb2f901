"""The slides that are in cases already, which a proposal builds on."""

from collections import defaultdict

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case.filing import case_keys, read_cases
from napari_histo_anomaly.case.intake.files import SlideFile
from napari_histo_anomaly.case.intake.names import bare_name, read_name, stem_of
from napari_histo_anomaly.case.intake.schemes import StoredSchemes
from napari_histo_anomaly.case.layout import AWAITED, Placement
from napari_histo_anomaly.storage import folded


class StoredSlides:
    """Every stored placement, to look up by fingerprint, path or case."""

    def __init__(self) -> None:
        records = read_cases(case_keys())
        self.cases = {each.accession: each.placements() for each in records if each.accession}
        self.schemes = StoredSchemes(records)
        self.placements = [placement for case in self.cases.values() for placement in case]
        self._by_fingerprint = {each.fingerprint: each for each in self.placements}
        self._by_path = {each.path: each for each in self.placements}
        self._awaited = defaultdict(list)
        for each in self.placements:
            if each.fingerprint.startswith(AWAITED):
                self._awaited[folded(bare_name(each.path.name))].append(each)

    def place_of(self, path: Address, file: SlideFile) -> Placement | None:
        """Return where a slide is stored. It may be one that a case has awaited by that name."""
        if not file.fingerprint:
            return self._by_path.get(path)
        awaited = self._awaited.get(folded(bare_name(path.name)), ())
        is_unique = bool(awaited) and read_name(stem_of(path.name), path.parent).is_accession
        expected = [each for each in awaited if is_unique or each.path.parent == path.parent]
        return self._by_fingerprint.get(file.fingerprint) or (expected[0] if len(expected) == 1 else None)
