"""Writes a result folder's files from a slide's maps."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from napari_histo_anomaly.batch.doubtful import doubt_warnings, quality_summary, write_doubtful
from napari_histo_anomaly.batch.results import (
    FINDINGS,
    OVERVIEW,
    SUMMARY,
    SUSPECT_FINDINGS,
    ModelSummary,
    Summary,
    channels_folder,
)
from napari_histo_anomaly.batch.unfamiliar import node_warning, unfamiliar_tissue
from napari_histo_anomaly.exports import overview
from napari_histo_anomaly.findings import Doubts, Finding, find_suspect_clusters, find_together, is_out_of_domain
from napari_histo_anomaly.review import SlideInfo, Staining, count
from napari_histo_anomaly.scan import SlideMap, write_map, write_score
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.tables import write_csv

_FINDING_COLUMNS = ("rank", "source", "score", "x", "y", "size_mm", "area_mm2")
_SURE_MM2 = math.pi * 0.05**2


def write_files(
    folder: Path,
    slide: Slide,
    maps: Sequence[SlideMap],
    quality: SlideMap | None,
    staining: Staining,
    device: str,
    started: float,
) -> Summary:
    """Write all of a result into an empty folder. `started` is the `time.monotonic()` at which the scan began."""
    info = SlideInfo.of(slide)
    own = [each for each in maps if each.card.kind.stain == staining.stain]
    explaining = [each for each in (*own, quality) if each and not each.card.kind.finds_unfamiliar]
    # The maps are written beside the search for findings. More threads would only fight over Python's lock.
    with ThreadPoolExecutor(1, "files") as pool:
        jobs = [
            pool.submit(write_map, each, channels_folder(folder, each.card.source)) for each in (*maps, quality) if each
        ]
        found = find_together(maps, explaining)
        findings = [finding for each in found.values() for finding in each]
        jobs += [pool.submit(write_score, each, folder / each.card.kind.heatmap_file) for each in maps]
        columns = (*_FINDING_COLUMNS, "cells") if staining.stain == "immunostain" else _FINDING_COLUMNS
        write_csv(folder / FINDINGS, columns, (_row(finding, info)[: len(columns)] for finding in findings))
        suspect = [one for each in own for one in find_suspect_clusters(each.score(), each.grid.cell_um, each.card)]
        if suspect:
            write_csv(folder / SUSPECT_FINDINGS, columns, (_row(finding, info) for finding in suspect))
        doubts = Doubts.of(quality) if quality else None
        if quality and doubts:
            jobs.append(pool.submit(write_doubtful, folder, quality, doubts))
        overview(slide, maps, findings, doubts).save(folder / OVERVIEW, compress_level=1)
        for job in jobs:
            job.result()

    # The summary gives the areas of the first map, unless another is incomplete.
    reported = next((slide_map for slide_map in maps if not slide_map.complete), own[0])
    out_of_domain = any(is_out_of_domain(slide_map, doubts) for slide_map in own)
    checked_for_tumour = any(slide_map.card.kind.finds_tumour for slide_map in own)
    needs_check = any(slide_map.card.kind.needs_quality_check for slide_map in own)
    warnings = _warnings(reported, out_of_domain, checked_for_tumour)
    unfamiliar_share, unfamiliar_nodes = unfamiliar_tissue(slide, {each: found[each] for each in own}, doubts)
    summary = Summary(
        **dict(info),
        mpp=info.pixel_size.mpp,
        stain=staining.stain,
        stain_is_certain=staining.is_certain,
        tissue_mm2=round(reported.tissue_mm2, 6),
        scored_mm2=round(reported.scored_mm2, 6),
        unreadable_mm2=round(reported.unreadable_mm2, 6),
        complete=reported.complete and reported.scored_mm2 > 0,
        thorough=any(slide_map.is_thorough for slide_map in own),
        out_of_domain=out_of_domain,
        warnings=[
            *warnings,
            *_stain_warnings(staining, found, suspect),
            *(doubt_warnings(doubts) if needs_check else ()),
            *map(node_warning, unfamiliar_nodes),
            *info.unread_parts,
        ],
        doubtful_mm2=round(doubts.area_mm2, 6) if doubts else None,
        unfamiliar_share=unfamiliar_share,
        unfamiliar_nodes=unfamiliar_nodes,
        quality=quality_summary(quality, doubts) if quality and doubts else None,
        models={
            slide_map.card.source: _model_summary(slide_map, each, explaining) for slide_map, each in found.items()
        },
        device=device,
        seconds=round(time.monotonic() - started, 3),
    )
    (folder / SUMMARY).write_text(json.dumps(summary.model_dump(), indent=1, default=str) + "\n", encoding="utf-8")
    return summary


def _row(finding: Finding, slide: SlideInfo) -> tuple[object, ...]:
    x_px, y_px = slide.pixel_size.to_px(finding.x_um, finding.y_um)
    # The centre of a cell in the last row or column may lie past the slide's edge.
    x, y = min(int(x_px), slide.width_px - 1), min(int(y_px), slide.height_px - 1)
    measures = round(finding.size_mm, 4), round(finding.area_mm2, 6)
    return finding.rank, finding.source, round(finding.score, 6), x, y, *measures, finding.cell_count


def _model_summary(slide_map: SlideMap, findings: Sequence[Finding], explaining: Sequence[SlideMap]) -> ModelSummary:
    return ModelSummary(
        explained_by=[each.card.source for each in explaining if slide_map.card.kind.finds_unfamiliar],
        name=slide_map.card.name,
        identity=slide_map.model.identity,
        threshold=slide_map.card.threshold,
        findings=len(findings),
        top_score=round(float(np.nanmax(slide_map.score())), 6) if slide_map.scored_mm2 else None,
        largest_mm=round(max((finding.size_mm for finding in findings), default=0), 4),
        sure_score=max((_sure_score(finding, slide_map) for finding in findings), default=None),
    )


def _sure_score(finding: Finding, slide_map: SlideMap) -> float:
    """Give the mean score that a finding keeps up over a 0.1 mm disc.

    What a speck lacks in area counts as no better than the threshold, so that a high peak alone is not sure.
    """
    threshold, cells = slide_map.card.threshold, math.ceil(_SURE_MM2 / slide_map.grid.cell_mm2)
    excess = np.fmax(slide_map.score().ravel()[finding.cells] - threshold, 0)
    return round(threshold + float(np.sort(excess)[-cells:].sum()) / cells, 6)


def _warnings(slide_map: SlideMap, out_of_domain: bool, checked_for_tumour: bool) -> list[str]:
    """Give each reason why an empty list of findings would not mean a negative slide."""
    warnings = []
    if not slide_map.tissue_mm2:
        warnings.append("No tissue was found, so nothing was scored. This is not a negative result: look at the slide.")
    if not slide_map.complete:
        warnings.append(
            f"{slide_map.tissue_mm2 - slide_map.scored_mm2:.3g} of {slide_map.tissue_mm2:.3g} mm2 of tissue "
            f"could not be read and is not scored. {OVERVIEW} shows where; copy the slide again from its source."
        )
    if out_of_domain:
        warnings.append("Most of the tissue is unlike the training tissue. Do not trust the detector's result.")
    if not checked_for_tumour:
        warnings.append(
            "The detector has not scanned this slide, so it was not checked for tumour or for being out of domain."
        )
    return warnings


def _stain_warnings(staining: Staining, found: Mapping[SlideMap, list[Finding]], suspect: list[Finding]) -> list[str]:
    warnings = []
    is_both = len({each.card.kind.stain for each in found}) > 1
    if not staining.is_certain:
        read_as = "both as H&E and as an immunostain" if is_both else f"as: {staining.title}"
        warnings.append(
            f"The stain is uncertain, so no result counts yet. {staining.doubt_text} It was read {read_as}. "
            "Look at the slide, and scan it with --stain he, --stain immunostain (keratin) or --stain other."
        )
    is_blank = not any(findings for each, findings in found.items() if each.card.kind.stain == "immunostain")
    if staining.stain == "immunostain" and is_blank:
        warnings.append("No stained cells were found. A failed stain looks the same, so check its control.")
    if suspect:
        warnings.append(
            f"{SUSPECT_FINDINGS} lists {count(len(suspect), 'place')} where stain lies in an inked margin or on a "
            "bare edge, or is faint or grey. That may be tumour too."
        )
    return warnings
