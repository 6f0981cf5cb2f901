"""One scanned region of a DICOM slide, as the image that results refer to."""

from collections.abc import Callable
from copy import deepcopy
from importlib.metadata import version
from typing import Any, TypeVar

import highdicom as hd
from pydicom.uid import generate_uid

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.review import SlideInfo
from napari_histo_anomaly.slide.formats.dicom.instance import dataset_of
from napari_histo_anomaly.slide.formats.dicom.scenes import DicomPlane

PRODUCT = "napari-histo-anomaly"
USUAL_ORIENTATION = (0, -1, 0, -1, 0, 0)
_PATIENT_AND_STUDY = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime"

Made = TypeVar("Made", bound=hd.SOPClass)


class ReferencedImage:
    """The finest DICOM image of one scanned region: where it lies on the slide and on the glass, and its header."""

    def __init__(self, info: SlideInfo, box: Box, levels: DicomPlane) -> None:
        """`box` is where the region lies among the slide's level-0 pixels."""
        self.levels, instance = levels, levels[0].instance
        if not instance.header.get("StudyInstanceUID"):
            raise DataError(f"{info.name} names no study, so no result can refer to it. Convert the slide again.")
        self.width_px, self.height_px = instance.size_px
        self.corner_um = info.pixel_size.to_um(box.x, box.y)
        self.step_um = info.pixel_size.to_um(box.width / self.width_px, box.height / self.height_px)
        # Viewers lay results over the image by what its header states, even where the user has corrected that.
        self.spacing_um = (stated.x_um, stated.y_um) if (stated := instance.spacing) else self.step_um
        self.origin = instance.origin_um[0] / 1000, instance.origin_um[1] / 1000, instance.height_um
        self.orientation = [float(each) for each in instance.header.get("ImageOrientationSlide") or USUAL_ORIENTATION]
        self._stated = deepcopy(instance.header)
        self._stated.decode()  # results are written in UTF-8

    def derive(self, kind: Callable[..., Made], title: str, **arguments: Any) -> Made:
        """Make an object in a new series of the slide's study."""
        made = kind(
            source_images=[self._header_for_highdicom()],
            series_instance_uid=hd.UID(),
            sop_instance_uid=hd.UID(),
            series_number=900,
            instance_number=1,
            series_description=f"{title} (research use)",
            manufacturer=PRODUCT,
            manufacturer_model_name=PRODUCT,
            software_versions=version(PRODUCT),
            device_serial_number="none",
            specific_character_set="ISO_IR 192",
            **arguments,
        )
        made.copy_patient_and_study_information(self._stated)
        return made

    def _header_for_highdicom(self) -> Any:
        """Copy and complete the header.

        Converters leave out what highdicom asks for, and write values that it refuses.
        """
        image, (x_mm, y_mm, z) = deepcopy(self._stated), self.origin
        offsets = {f"{axis}OffsetInSlideCoordinateSystem": at for axis, at in zip("XYZ", (x_mm, y_mm, z), strict=True)}
        measures = dataset_of(PixelSpacing=[um / 1000 for um in self.spacing_um[::-1]])
        needed = dataset_of(
            **dict.fromkeys(_PATIENT_AND_STUDY.split()),
            Modality="SM",
            FrameOfReferenceUID=image.get("FrameOfReferenceUID")
            or generate_uid(entropy_srcs=[image.SeriesInstanceUID]),
            PositionReferenceIndicator=image.get("PositionReferenceIndicator") or "SLIDE_CORNER",
            ImageOrientationSlide=self.orientation,
            TotalPixelMatrixOriginSequence=[dataset_of(**offsets)],
            SharedFunctionalGroupsSequence=[dataset_of(PixelMeasuresSequence=[measures])],
            NumberOfFrames=image.get("NumberOfFrames") or 1,
        )
        image.update(needed)
        return image
