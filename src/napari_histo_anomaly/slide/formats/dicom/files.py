"""The objects of a series that lies in a folder."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset, encaps, uid
from pydicom.filereader import read_partial
from pydicom.tag import BaseTag, Tag
from upath import UPath
from wsidicom.errors import WsiDicomFileError, WsiDicomNotSupportedError
from wsidicom.file.io import WsiDicomReader, WsiDicomReadIO
from wsidicom.instance.per_frame_group_positions import PerFrameGroupPositions

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide.formats import kinds
from napari_histo_anomaly.slide.formats.common.handles import SharedFile
from napari_histo_anomaly.slide.formats.common.refusals import incomplete, unsupported
from napari_histo_anomaly.slide.formats.dicom.instance import HEADER_ERRORS, Instance, dataset_of, listed_positions
from napari_histo_anomaly.slide.formats.dicom.series import only_series, series_of

PER_FRAME_TAG = Tag("PerFrameFunctionalGroupsSequence")
PIXELS_HEAD_BYTES, ITEM_HEAD_BYTES = 12, 8


class _Index(NamedTuple):
    """Where a file's frames lie: in the picture, if it lists that, and in the file."""

    positions: PerFrameGroupPositions | None
    bounds: np.ndarray
    """Where each frame starts in the file, and where the last ends."""


class FileInstance(Instance):
    """One file of a series."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:  # wsidicom reads the long list of the frames' places much faster
            super().__init__(path, read_partial(file, stop_when=lambda tag, *_: tag >= PER_FRAME_TAG))
        self._file = SharedFile(path)
        self._path = path

    @property
    def syntax(self) -> uid.UID:
        return self.header.file_meta.TransferSyntaxUID

    @property
    def positions(self) -> PerFrameGroupPositions | None:
        return self._index.positions

    def frame(self, index: int) -> bytes:
        start, stop = self._index.bounds[index : index + 2].tolist()
        data = self._file.read(start, stop - start)
        return b"".join(encaps.generate_fragments(data)) if self.syntax.is_encapsulated else data

    def close(self) -> None:
        self._file.close()

    @cached_property
    def _index(self) -> _Index:
        try:
            with self._path.open("rb") as file:
                reader = WsiDicomReader(_LenientStream(file, self._path, self.header))
                positions, spans = listed_positions(reader.dataset), self._spans(reader)
        except WsiDicomNotSupportedError:
            raise unsupported(self._path, f"a compression codec ({self.syntax.name})") from None
        except HEADER_ERRORS as error:
            raise incomplete(self._path, "its tiles cannot all be found") from error
        if (end := spans[-1].sum()) > self._file.size:
            raise incomplete(self._path, "it ends before its last tile")
        if self.syntax.is_encapsulated:  # a frame may be in several pieces, and each has a head
            return _Index(positions, np.append(spans[:, 0] - ITEM_HEAD_BYTES, self._file.size))
        return _Index(positions, np.append(spans[:, 0], end))

    def _spans(self, reader: WsiDicomReader) -> np.ndarray:
        """Find the start and length of each frame in the file."""
        try:
            return np.fromiter(reader.frame_index, (np.int64, 2))
        except WsiDicomFileError as error:
            # It refuses a frame in several pieces, or of an odd length. Both occur, and pydicom finds them.
            if not re.search("fragmented frames|Invalid frame length", str(error)):
                raise
        with self._path.open("rb") as file:
            pydicom.dcmread(file, stop_before_pixels=True)
            file.seek(PIXELS_HEAD_BYTES, os.SEEK_CUR)
            table = encaps.parse_basic_offsets(file)
            starts = [file.tell() + offset for offset in table] or encaps.parse_fragments(file)[1]
        if len(starts) > self.frame_count > 1:
            raise unsupported(self._path, "a layout (frames in several pieces, without a table)")
        return np.array([(starts[index] + ITEM_HEAD_BYTES, 0) for index in range(self.frame_count)])


class _LenientStream(WsiDicomReadIO):
    """A stream that shows wsidicom a header that it accepts, with frames of the true length.

    It only has to find the frames, and would refuse an image without a type, with 16 bits or in colour planes.
    """

    def __init__(self, file: BinaryIO, path: Path, header: Dataset) -> None:
        super().__init__(file, UPath(path))
        self._stand_ins = dataset_of(
            ImageType=["DERIVED", "PRIMARY", "VOLUME"],
            StudyInstanceUID="1",
            PhotometricInterpretation="RGB",
            PlanarConfiguration=0,
            BitsStored=8,
            Rows=header.Rows * header.BitsAllocated // 8,
        )

    def read_elements_from(self, position: int, stop_tag: BaseTag, into: dict, *args: Any, **options: Any) -> Any:
        stopped_at = super().read_elements_from(position, stop_tag, into, *args, **options)
        into.update(self._stand_ins.items())
        return stopped_at


def file_instances(path: Path) -> list[Instance]:
    """Open the files of the series that a file belongs to, or of the only series in a folder."""
    neighbours = kinds.dicom_files(path if path.is_dir() else path.parent)
    named = only_series(path, neighbours) if path.is_dir() else path
    if (series := series_of(named)) is None:
        raise SlideError(f"{path} is DICOM, but not a whole-slide image. If it should be one, copy it again.")
    instances: list[Instance] = []
    for file in (each for each in sorted({*neighbours, named}) if series_of(each) == series):
        try:
            instances.append(FileInstance(file))
        except HEADER_ERRORS as error:
            for instance in instances:
                instance.close()
            raise incomplete(file, "its DICOM header cannot be read") from error
    return instances
