"""The maps as OME-TIFF: one image for each model, the detector's first."""

from pathlib import Path

import tifffile

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.models import SCORE_TITLES, SOURCES
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.storage import replacing


def write_heatmap(review: SlideReview, path: Path) -> None:
    maps = [review.maps[source] for source in SOURCES if source in review.maps and review.maps[source].scored_mm2]
    if not maps:
        raise DataError(f"{review.info.name} has no heatmap yet. Scan it first.")
    with replacing(path) as scratch, tifffile.TiffWriter(scratch, ome=True) as tiff:
        for slide_map in maps:
            source, cell_um = slide_map.card.source, slide_map.grid.cell_um
            score = review.criteria(source).score or slide_map.card.scores[0]
            metadata = {"axes": "YX", "Name": source, "Channel": {"Name": SCORE_TITLES[score]}}
            tiff.write(
                slide_map.score(score),
                photometric="minisblack",
                tile=(256, 256),
                compression="zlib",
                resolution=(1e4 / cell_um, 1e4 / cell_um),
                resolutionunit="centimeter",
                metadata=metadata | {"PhysicalSizeX": cell_um, "PhysicalSizeY": cell_um},
            )
