"""The objects of a series that lies in a DICOMweb archive."""

import math
import re
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property

import numpy as np
from pydicom import uid
from requests import HTTPError
from wsidicom.codec import determine_media_type
from wsidicom.instance import WsiDataset
from wsidicom.instance.per_frame_group_positions import PerFrameGroupPositions
from wsidicom.web import WsiDicomWebClient

from napari_histo_anomaly.errors import ServerError
from napari_histo_anomaly.slide.formats.common.refusals import unsupported
from napari_histo_anomaly.slide.formats.dicom.archive import PER_FRAME, Archive, Json, header_of, value_in
from napari_histo_anomaly.slide.formats.dicom.instance import Instance
from napari_histo_anomaly.web.ahead import FetchAhead
from napari_histo_anomaly.web.session import in_background

KEPT_BYTES = 128 * 2**20
MOST_FRAMES = 961
"""The most frames in one request. Their numbers still fit into the 8 kB that servers allow for an address."""
LEAST_PX, MOST_PX, PX_PER_SECOND = 2**22, 2**26, 40e6
"""The pixels in one request. Orthanc reads the whole file for each, so the longer one takes, the more it asks for."""
SIDE_BY_SIDE = 8
SLOW_S = 0.7
"""An object that takes this long gets one request at a time, since each makes the archive load all of it."""
_AS_STORED = 'multipart/related; type="application/octet-stream"; transfer-syntax=*'


class WebInstance(Instance):
    """One object in an archive. Its frames are fetched in batches, side by side."""

    def __init__(self, archive: Archive, stated: Json, series: "_Series") -> None:
        super().__init__(archive.url, header_of(stated))
        self._archive, self._stated, self._series = archive, stated, series
        self._uids = self.header.StudyInstanceUID, self.header.SeriesInstanceUID, self.header.SOPInstanceUID
        if self.kind in ("VOLUME", ""):  # side by side. A label stays in the archive until it is to be shown
            _ = self._probed

    @property
    def syntax(self) -> uid.UID:
        return self._probed.result()[0]

    @cached_property
    def frames_at_once(self) -> int:
        syntax, seconds = self._probed.result()
        pixels = np.clip(seconds * PX_PER_SECOND, LEAST_PX, MOST_PX) / (1 if syntax.is_encapsulated else 8)
        return int(np.clip(pixels / np.prod(self.tile_px), 1, MOST_FRAMES))

    @cached_property
    def positions(self) -> PerFrameGroupPositions | None:
        """Where each frame lies. It is read from the JSON, since a dataset for each frame could take a minute."""
        listed = self._stated.pop(PER_FRAME, {}).get("Value") or []
        places = [place for group in listed for place in group.get("0048021A", {}).get("Value") or ()]
        if WsiDataset(self.header).states_tiled_full or not places:
            return None
        paths = [value_in(path, "00480106") for group in listed for path in group.get("00480207", {}).get("Value", ())]
        x, y, z = ([float(value_in(each, tag) or 0) for each in places] for tag in ("0048021E", "0048021F", "0040074A"))
        return PerFrameGroupPositions(
            np.array(x, int), np.array(y, int), np.array(z), np.array(paths) if paths else None
        )

    def prefetch(self, indices: Sequence[int]) -> None:
        self._frames.hint([(self, index) for index in indices], math.prod(self.tile_px) // 4)

    def frame(self, index: int) -> bytes:
        return self._frames.get([(self, index)])[0]

    def icc_profile(self, optical_path: str) -> bytes | None:
        for path in self._stated.get("00480105", {}).get("Value") or ():
            # The link may name the archive as it knows itself, behind a proxy. No other host is asked.
            _, studies, rest = path.get("00282000", {}).get("BulkDataURI", "").partition("/studies/")
            if studies and value_in(path, "00480106") == optical_path:
                with self._archive.asking(), suppress(HTTPError):
                    link, kind = self._archive.service + studies + rest, ("application/octet-stream",)
                    return bytes(self._archive.client.retrieve_bulkdata(link, kind)[0])
        return super().icc_profile(optical_path)

    def close(self) -> None:
        self._series.quick.forget()
        self._series.slow.forget()

    @cached_property
    def _probed(self) -> Future[tuple[uid.UID, float]]:
        """The result of `_probe`, which is started on first use and shared by the parts of a concatenation."""
        if (image := self.header.get("ConcatenationUID") or self._uids[2]) not in self._series.probes:
            self._series.probes[image] = in_background(self._probe)
        return self._series.probes[image]

    @property
    def _frames(self) -> FetchAhead["_Frame", bytes]:
        return self._series.slow if self._probed.result()[1] > SLOW_S else self._series.quick

    def _probe(self) -> tuple[uid.UID, float]:
        """Ask for the first frame, to learn the syntax that it is stored in and the time that a request takes.

        Asking for frames in another syntax would alter their pixels.
        """
        started, link = time.monotonic(), "{}/studies/{}/series/{}/instances/{}/frames/1"
        with self._archive.asking():
            answer = self._archive.session.get(
                link.format(self._archive.service, *self._uids), headers={"Accept": _AS_STORED}
            )
            heads = f"{answer.headers.get('Content-Type')} {answer.content[:2000]!r}"
            named = re.search(r'transfer-syntax="?([\d.]+)', heads) if answer.ok else None
            syntax = named[1] if named else value_in(self._stated, "00083002")  # AvailableTransferSyntaxUID
            if not syntax:
                answer.raise_for_status()
        assumed = uid.JPEGBaseline8Bit if "image/jpeg" in heads else uid.ExplicitVRLittleEndian
        return uid.UID(syntax or assumed), time.monotonic() - started

    def request(self, indices: list[int]) -> list[bytes]:
        """Ask the archive for some frames, as they are stored."""
        syntax = self.syntax if self.syntax.is_encapsulated else uid.ExplicitVRLittleEndian
        try:
            determine_media_type(syntax)
        except NotImplementedError:
            raise unsupported(self.address, f"a compression codec ({syntax.name}, over DICOMweb)") from None
        with self._archive.asking():
            numbers, client = [index + 1 for index in indices], WsiDicomWebClient(self._archive.client)
            frames = list(map(bytes, client.get_frames(*self._uids, numbers, syntax)))
        if len(frames) != len(indices):
            raise ServerError(f"The archive sent only a part of {self.address}. Try again.")
        return frames


_Frame = tuple[WebInstance, int]


class _Series:
    """What the objects of a series share: the frames that were fetched, and one probe for each image."""

    def __init__(self) -> None:
        self.probes: dict[str, Future[tuple[uid.UID, float]]] = {}
        self.quick, self.slow = (
            FetchAhead(_fetch, _batched, threads=threads, limit_bytes=KEPT_BYTES, joinable=_joinable)
            for threads in (SIDE_BY_SIDE, 1)
        )


def _fetch(frames: list[_Frame]) -> list[bytes]:
    return frames[0][0].request([index for _, index in frames])


def _batched(frames: list[_Frame]) -> list[list[_Frame]]:
    size = frames[0][0].frames_at_once
    return [frames[start : start + size] for start in range(0, len(frames), size)]


def _joinable(one: list[_Frame], other: list[_Frame]) -> bool:
    return one[0][0] is other[0][0] and len(one) + len(other) <= one[0][0].frames_at_once


def web_instances(archive: Archive) -> list[Instance]:
    """List the objects of the slide that an archive's address names."""
    series = _Series()
    return [WebInstance(archive, each, series) for each in archive.headers()]
