"""Foresees by which scheme each case will be staged, once `place_slides` has stored its rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from napari_histo_anomaly.case.layout import CaseRecord, Placement, accession_key
from napari_histo_anomaly.schemes import DEFAULT_SCHEME


class StoredSchemes:
    """The schemes of the stored cases and of the slides that are in none, which hold where no row states another."""

    def __init__(self, records: Sequence[CaseRecord] = ()) -> None:
        self._of_cases = {accession_key(each.accession): each.procedure.scheme for each in records if each.accession}
        others = (each for each in records if each.procedure.rules is not DEFAULT_SCHEME)
        self._sources = {slide.fingerprint: each for each in others for slide in each.slides}

    def of_rows(self, rows: Iterable[Placement]) -> dict[str, str]:
        """Give the scheme of each of the rows' cases, by its `accession_key`."""
        cases = defaultdict(list)
        for row in rows:
            cases[accession_key(row.case)].append(row)
        return {key: self.settled(its_rows) or DEFAULT_SCHEME.key for key, its_rows in cases.items()}

    def settled(self, rows: Sequence[Placement]) -> str | None:
        """Give the scheme that one case's rows state, or that it has or inherits. None means the default."""
        own = self._of_cases.get(accession_key(rows[0].case))
        if stated := next((row.scheme for row in rows if row.scheme not in (None, own)), None):
            return stated
        if own in (None, DEFAULT_SCHEME.key):
            fingerprints = {row.fingerprint for row in rows}
            for source in filter(None, (self._sources.get(row.fingerprint) for row in rows)):
                is_renamed = own is None and all(each.fingerprint in fingerprints for each in source.slides)
                if is_renamed or not source.accession:
                    return source.procedure.scheme
        return own
