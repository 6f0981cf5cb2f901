"""What napari.yaml points to, besides the slide reader and the dock. Each hook imports only when it is used."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.ui.layers.slide import LayerData
from napari_histo_anomaly.ui.plugin.reader import Paths, read_slides

_NO_LAYERS = [(None,)]  # how a reader tells napari that it has succeeded without adding anything
_HEAD_BYTES = 4096


def sample_slide() -> list[LayerData]:
    """Draw the synthetic demo slide, for File > Open Sample."""
    from napari_histo_anomaly.demo import demo_slide

    return read_slides(demo_slide())


def get_annotation_reader(path: Paths) -> Callable[[str], list] | None:
    """Offer napari a reader for a file whose name or first bytes show it to hold annotations."""
    if isinstance(path, list) or not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"")  # UTF-16 has a zero beside each of these letters
    is_named = str(path).lower().endswith((".geojson", ".geojson.gz", ".geojson.zip", ".ndpa"))
    is_ours = is_named or re.search(rb"<(ASAP_)?Annotations[\s>]", head)
    return _read_annotations if is_ours else None


def get_table_reader(path: Paths) -> Callable[[str], list] | None:
    """Offer napari a reader for a case file, a table of cases or a cohort's table, which the dock then opens."""
    from napari_histo_anomaly.batch import is_cohort_table
    from napari_histo_anomaly.case.intake import is_case_table
    from napari_histo_anomaly.readings import is_case_file

    is_ours = not isinstance(path, list) and any(
        it(Path(path)) for it in (is_case_file, is_cohort_table, is_case_table)
    )
    return _read_table if is_ours else None


def write_export(path: str, layers: list[LayerData]) -> list[str]:
    """File > Save: export the slide that the topmost of our layers belongs to."""
    from napari_histo_anomaly.exports import export
    from napari_histo_anomaly.review import open_review
    from napari_histo_anomaly.ui.workarounds import write_with_another_plugin

    for _, options, _ in reversed(layers):
        metadata: dict[str, Any] = options.get("metadata", {})
        if metadata.get("review") or "slide" in metadata:
            review = metadata["review"]() if metadata.get("review") else open_review(metadata["slide"])
            return [str(each) for each in export(review, path)]
    if (written := write_with_another_plugin(path, layers)) is not None:
        return written
    raise DataError(f"Cannot write {path} from these layers. Select a slide or one of its overlays, and save again.")


def _read_annotations(path: str) -> list:
    import napari

    from napari_histo_anomaly.ui.layers.annotations import annotation_layers

    layers = viewer.layers if (viewer := napari.current_viewer()) else []
    slides = [layer.metadata["slide"] for layer in layers if layer.visible and "slide" in layer.metadata]
    if not slides:
        raise DataError(f"{path} holds annotations, which need their slide. Open the slide first.")
    return annotation_layers(Path(path), slides[-1]) or _NO_LAYERS


def _read_table(path: str) -> list:
    import napari

    from napari_histo_anomaly.ui.launch import dock_of

    if (viewer := napari.current_viewer()) is None:
        raise DataError(f"{path} holds cases, which need a napari window.")
    dock_of(viewer).open(Path(path))
    return _NO_LAYERS
