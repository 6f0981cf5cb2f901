"""The maps as OME-TIFF: one image for each model, the detector's first."""

from pathlib import Path

import tifffile

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports.annotations import xml_text
from napari_histo_anomaly.models import SCORE_TITLES
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.storage import replacing


def write_heatmap(state: ReviewState, path: Path) -> None:
    """Write each map that has any scores as an image of one OME-TIFF file, with a pixel for each cell."""
    maps = {source: each for source, each in state.maps.items() if each.map.scored_mm2}
    if not maps:
        raise DataError(f"{state.info.name} has no heatmap yet. Scan it first.")
    findings = xml_text("; ".join(state.other_findings))
    about = {"Description": f"Other findings: {findings}"} if findings else {}
    with replacing(path) as scratch, tifffile.TiffWriter(scratch, ome=True) as tiff:
        for source, snapshot in maps.items():
            cell_um, score = snapshot.map.grid.cell_um, snapshot.criteria.score or snapshot.map.card.scores[0]
            metadata = {"axes": "YX", "Name": source, "Channel": {"Name": SCORE_TITLES[score]}, **about}
            tiff.write(
                snapshot.scores.values,
                photometric="minisblack",
                tile=(256, 256),
                compression="zlib",
                resolution=(1e4 / cell_um, 1e4 / cell_um),
                resolutionunit="centimeter",
                metadata=metadata | {"PhysicalSizeX": cell_um, "PhysicalSizeY": cell_um},
            )
