"""A DICOMweb archive: finds its slides, gives their headers, and stores objects in it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from typing import Any, Self

from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pydicom.uid import VLWholeSlideMicroscopyImageStorage
from requests import HTTPError, PreparedRequest, Request, Response

from napari_histo_anomaly.address import Url
from napari_histo_anomaly.errors import ConnectionLostError, DataError, ServerError, SlideError
from napari_histo_anomaly.web import WebSession

MAX_FOUND = 500
PAGE = 100
Json = dict[str, Any]
"""A header in DICOM's JSON model, by tag."""
PER_FRAME = "52009230"
_STUDY, _SERIES, _ACCESSION, _MODALITY = "0020000D", "0020000E", "00080050", "00080060"
_CLASS, _INSTANCE, _SERIES_NUMBER, _CONTAINER = "00080016", "00080018", "00200011", "00400512"


class Archive:
    """The DICOMweb service at an address, or the one that holds a study or a series. Close it after use."""

    def __init__(self, url: Url) -> None:
        self.url = url
        self.service = url.dicomweb.service if url.dicomweb else url.origin + url.route.removesuffix("/studies")
        if url.is_s3:
            raise DataError(f"{url} is not a DICOMweb archive. Give an address that begins with https:// or http://.")
        self.session = _Session(url)
        self.client = DICOMwebClient(self.service, self.session, permissive_uid=True)
        self.client.set_http_retry_params(retry=False)  # the session does that, for a body that is sent in one piece
        self.client.set_chunk_size(2**30)

    def search(self, accession: str = "", days: tuple[date, date] | None = None) -> list[Url]:
        """Find the slides with an accession number, or from the studies of some days, or both."""
        if not (accession := accession.strip()) and not days:
            raise DataError("Give an accession number, a date or both to search for.")
        if len(accession) > 64 or re.search(r"[*?,\\\x00-\x1f]", accession):  # DICOM cannot escape these
            raise DataError("Type one whole accession number, of up to 64 characters and without a comma, *, ? or \\.")
        dated = {"StudyDate": "{:%Y%m%d}-{:%Y%m%d}".format(*sorted(days))} if days else {}
        found = self._series(None, dated | ({"AccessionNumber": accession} if accession else {}))
        # Debian's Orthanc does not decode a query, so it finds 24/123 only as 24*123.
        if not found and (loose := re.sub(r"[^\w.-]+", "*", accession, flags=re.ASCII)) != accession:
            found = self._series(None, dated | {"AccessionNumber": loose})
        same = [each for each in found if not accession or value_in(each, _ACCESSION).lower() == accession.lower()]
        return [self._address(value_in(each, _STUDY), each) for each in same]

    def slides(self, study: str) -> list[Url]:
        """List the slides of a study."""
        return [self._address(study, each) for each in self._series(study, {})]

    def headers(self) -> list[Json]:
        """Fetch the header of each image of the slide that the archive's address names."""
        assert self.url.dicomweb
        _, study, series = self.url.dicomweb
        if series is None:
            if len(found := self._series(study, {})) != 1:
                raise SlideError(
                    f"{self.url} is a study that holds {len(found) or 'no'} slides. Give one's address, which ends in "
                    "/series/UID, or add the study to the cases."
                )
            series = value_in(found[0], _SERIES)
        with self.asking():
            headers = self.client.retrieve_series_metadata(study, series)
            images = [each for each in headers if value_in(each, _CLASS) == VLWholeSlideMicroscopyImageStorage]
        if not images:
            raise SlideError(f"{self.url} holds no whole-slide image. Check the address.")
        return sorted(images, key=lambda each: value_in(each, _INSTANCE))

    def store(self, objects: Sequence[Dataset]) -> list[str]:
        """Send objects one by one. For each, give "" if the archive confirms it, or else why it is not stored."""
        reasons: list[str] = []
        for each in objects:
            try:
                reasons.append(self._store(each))
            except ServerError as error:
                return reasons + [str(error)] * (len(objects) - len(reasons))
        return reasons

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Turn an answer that is not the wanted one into a `ServerError`, so that it never passes for damage."""
        try:
            yield
        except HTTPError as error:
            if (status := _status(error)) == 404 and not self.url.dicomweb:
                raise self._no_archive() from None
            cause = "has no such study or series" if status == 404 else "refuses the request"
            raise ServerError(f"The archive of {self.url} {cause} (HTTP {status}). Check the address.") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._no_archive() from None

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _no_archive(self) -> ServerError:
        return ServerError(
            f"{self.service} does not answer as a DICOMweb archive does. Check the address: it often ends in "
            "/dicom-web or /dicomWeb."
        )

    def _series(self, study: str | None, filters: dict[str, str]) -> list[Json]:
        """Search for series of slides. An archive may send fewer than asked, so it is asked until nothing new comes."""
        found: dict[str, Json] = {}
        with self.asking():
            while len(found) <= MAX_FOUND:
                page = self._page(study, len(found), {"Modality": "SM", **filters})
                if not (new := {name: each for each in page if (name := each[_SERIES]["Value"][0]) not in found}):
                    return [each for each in found.values() if value_in(each, _MODALITY) in ("SM", "")]
                found |= new
        raise DataError(f"The archive has more than {MAX_FOUND} such slides. Search for fewer days, or for one case.")

    def _page(self, study: str | None, offset: int, filters: dict[str, str]) -> list[Json]:
        ask = partial(self.client.search_for_series, study, limit=PAGE, offset=offset, search_filters=filters)
        with suppress(HTTPError):  # not every archive can give the identifier of the glass
            return ask(fields=[_ACCESSION, _CONTAINER])
        return ask()

    def _address(self, study: str, series: Json) -> Url:
        """Make the URL of a series. It is named after its glass, or else after its case and its number there."""
        route = f"{self.service.removeprefix(self.url.origin)}/studies/{study}/series/{value_in(series, _SERIES)}"
        accession, number = value_in(series, _ACCESSION), value_in(series, _SERIES_NUMBER)
        name = value_in(series, _CONTAINER) or (accession and number and f"{accession}_series-{number}")
        if not (url := self.url.beside(route, name)).dicomweb:
            raise ServerError(f"The archive of {self.url} lists a slide without valid identifiers. Tell its keeper.")
        return url

    def _store(self, item: Dataset) -> str:
        with self.asking():
            try:
                answer = self.client.store_instances([item])
            except HTTPError as error:
                return f"The archive refused it (HTTP {_status(error)})."
            for failed in answer.get("FailedSOPSequence") or ():
                return f"The archive refused it (DICOM status {failed.get('FailureReason') or 0:04X})."
            stored = {each.get("ReferencedSOPInstanceUID") for each in answer.get("ReferencedSOPSequence") or ()}
        return "" if item.SOPInstanceUID in stored else "The archive did not confirm it."


class _Session(WebSession):
    """A session that works around the habits of dicomweb-client and of Orthanc."""

    def prepare_request(self, request: Request) -> PreparedRequest:
        prepared = super().prepare_request(request)
        prepared.headers.pop("Host", None)  # dicomweb-client leaves out the port, and would keep it after a redirect
        prepared.url = str(prepared.url).replace("%2A", "*")
        if "/frames/" in prepared.path_url:
            prepared.headers["Accept-Encoding"] = "identity"  # Orthanc would spend seconds on compressing JPEG
        return prepared

    def send(self, request: PreparedRequest, **options: Any) -> Response:
        """Send a request, and raise `ConnectionLostError` if a multipart answer lacks its end.

        An answer of no stated length can break off unnoticed, and its last frame would then pass for damaged.
        """
        answer = super().send(request, **options)
        if "boundary=" in answer.headers.get("Content-Type", "") and b"--" not in answer.content[-6:]:
            raise ConnectionLostError(f"The connection to the archive of {self.url} broke off. Try again.")
        return answer


def _status(error: HTTPError) -> int:
    return getattr(error.response, "status_code", 0)


def header_of(stated: Json) -> Dataset:
    """Make a dataset of a header, without its list of frames and the long values that would have to be fetched."""
    return Dataset.from_json({tag: stated[tag] for tag in stated if tag != PER_FRAME}, lambda *_: None)


def value_in(header: Json, tag: str) -> str:
    """Return the first value of an attribute, or "" if it has none."""
    return str(next(iter(header.get(tag, {}).get("Value") or ()), None) or "").strip()
