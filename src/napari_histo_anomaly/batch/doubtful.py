"""What a result folder says about doubtful tissue."""

from pathlib import Path

import numpy as np

from napari_histo_anomaly.batch.results import OVERVIEW, QualitySummary
from napari_histo_anomaly.findings import CAUSES, Doubts
from napari_histo_anomaly.map_kinds import QUALITY
from napari_histo_anomaly.review import hiding_text
from napari_histo_anomaly.scan import SlideMap, write_causes

NOT_CHECKED = "The slide was not checked for blur, ink and other faults, which can hide tumour."


def write_doubtful(folder: Path, quality: SlideMap, doubts: Doubts) -> None:
    """Write the map of doubtful tissue into a result folder."""
    write_causes(doubts.causes, list(CAUSES.values()), quality.is_scored(), doubts.grid, folder / QUALITY.heatmap_file)


def quality_summary(quality: SlideMap, doubts: Doubts) -> QualitySummary:
    """Sum up the quality check for `summary.json`."""
    areas_mm2 = np.bincount(doubts.causes[doubts.causes > 0] - 1) * doubts.grid.cell_mm2
    return QualitySummary(
        name=quality.card.name,
        identity=quality.model.identity,
        regions=len(doubts.regions),
        causes_mm2={cause: round(area, 6) for cause, area in zip(CAUSES.values(), areas_mm2, strict=False) if area},
        likely_mpp=doubts.likely_mpp,
    )


def doubt_warnings(doubts: Doubts | None) -> list[str]:
    """Word the warnings about doubtful tissue, or about a slide that was not checked for it."""
    if doubts is None:
        return [NOT_CHECKED]
    warnings = [doubts.warning(each) for each in doubts.regions if each.is_whole_slide]
    if local := [each for each in doubts.regions if not each.is_whole_slide]:
        warnings.append(f"{hiding_text(local).replace('²', '2')} {OVERVIEW} shows where; look there, or rescan.")
    return warnings
