"""Outlines, arrows and text for QuPath and ASAP, in level-0 pixels."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.exports.subjects import exported_items
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.map_kinds import ANOMALY, MAP_KINDS, RGB
from napari_histo_anomaly.review import (
    CALL_COLOURS,
    DOUBTFUL_COLOUR,
    NODE_COLOUR,
    REMARK_COLOUR,
    WAITING_COLOUR,
    Item,
    ReviewState,
    Section,
    size_text,
)
from napari_histo_anomaly.review.colours import as_hex
from napari_histo_anomaly.slide.annotations import ORIGIN_MEMBER, CoordinateOrigin, region_origin
from napari_histo_anomaly.storage import replacing, write_file

# "Tumor" is spelt as in QuPath's own classes and in CAMELYON's groups.
_CLASSES = {"tumour": "Tumor", "benign": "Benign", "immunostain": "Needs immunostain"}
_COLOURS: dict[str, RGB] = {
    **{name: CALL_COLOURS[call] for call, name in _CLASSES.items()},
    **{f"Unreviewed {source}": kind.colours[0] for source, kind in MAP_KINDS.items()},
    "Lymph node": NODE_COLOUR,
    "Other finding": ANOMALY.colours[0],
    "Doubtful": DOUBTFUL_COLOUR,
    "Remark": REMARK_COLOUR,
}
_ASAP_TYPES = {"LinearRing": "Polygon", "LineString": "Measurement", "Point": "Dot"}
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class _Annotation:
    """One shape to export, with its name, its class and what is said of it."""

    name: str
    group: str
    outline_px: BaseGeometry
    measurements: dict[str, float] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)


def write_geojson(state: ReviewState, path: Path, case: CaseSummary, origin: CoordinateOrigin) -> list[Path]:
    """Write the outlines as QuPath counts them, and return the files.

    QuPath counts from the corner of the scanned area, where a slide has one, unless its project is uncropped. It opens
    each region of a file as an image of its own, so every region after the first gets a file beside `path`.
    """
    info, annotations = state.info, _annotations(state, case)
    if origin == "uncropped" and any(info.bounds_offset_px):
        return [_write_features(path, annotations, (0, 0), origin)]
    if len(info.scenes) < 2:
        recorded = "cropped" if any(info.bounds_offset_px) else None
        return [_write_features(path, annotations, info.bounds_offset_px, recorded)]
    written = []
    for number, (box, own) in enumerate(zip(info.scenes, _by_region(annotations, info.scenes), strict=True), 1):
        region = region_origin(number)
        file = path if number == 1 else path.with_suffix(f".{region}{path.suffix}")
        written.append(_write_features(file, own, (box.x, box.y), region))
    return written


def _by_region(annotations: list[_Annotation], regions: Sequence[Box]) -> list[list[_Annotation]]:
    """Sort the annotations into the nearest regions. An area that spans several is cut into their shares."""
    frames = [shapely.box(box.x, box.y, box.right, box.bottom) for box in regions]
    shares: list[list[_Annotation]] = [[] for _ in regions]
    for each in annotations:
        parts = shapely.buffer(shapely.intersection(frames, each.outline_px), 0)
        if len(spanned := np.flatnonzero(shapely.area(parts))) < 2:
            shares[spanned[0] if len(spanned) else shapely.distance(frames, each.outline_px).argmin()].append(each)
        else:
            for index in spanned:
                shares[index].append(replace(each, outline_px=parts[index]))
    return shares


def _write_features(
    path: Path, annotations: list[_Annotation], corner_px: tuple[float, float], origin: CoordinateOrigin | None
) -> Path:
    """Write a GeoJSON file whose coordinates count from `corner_px`, and which records any `origin`."""
    left_px, top_px = corner_px
    recorded = {ORIGIN_MEMBER: origin} if origin else {}
    features = [
        {
            "type": "Feature",
            "geometry": shapely.set_precision(translate(each.outline_px, -left_px, -top_px), 0.01).__geo_interface__,
            "properties": {
                "objectType": "annotation",
                "name": each.name,
                "classification": {"name": each.group, "color": _colour(each.group)},
                "measurements": each.measurements,
                "metadata": each.texts,
            },
        }
        for each in annotations
    ]
    write_file(path, json.dumps({"type": "FeatureCollection", "features": features, **recorded}))
    return path


def write_asap_xml(state: ReviewState, path: Path, case: CaseSummary) -> None:
    """Write the outlines as ASAP's XML, counted from the corner of the whole image."""
    root = Element("ASAP_Annotations")
    annotations, groups = SubElement(root, "Annotations"), SubElement(root, "AnnotationGroups")
    for each in _annotations(state, case):
        name = "; ".join([each.name, *(each.texts[key] for key in ("Reason", "Note") if key in each.texts)])
        if each.group == "Remark":
            _add_shape(annotations, name, each.group, each.outline_px)
            continue
        for polygon in shapely.get_parts(each.outline_px):
            _add_shape(annotations, name, each.group, polygon.exterior)
            # ASAP's polygons have no holes, so these get a group of their own, as in CAMELYON.
            for hole in polygon.interiors:
                _add_shape(annotations, f"Hole in {each.name}", "Exclusion" if each.group == "Tumor" else "Gap", hole)
    # ASAP rejects the whole file if an annotation's group is not listed.
    for group in dict.fromkeys(each.attrib["PartOfGroup"] for each in annotations):
        SubElement(
            SubElement(groups, "Group", Name=group, PartOfGroup="None", Color=as_hex(_colour(group))), "Attributes"
        )
    indent(root, "\t")
    with replacing(path) as scratch:
        ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)


def xml_text(text: str) -> str:
    """Replace the characters that XML cannot hold with spaces."""
    return _NOT_IN_XML.sub(" ", text)


def _add_shape(parent: Element, name: str, group: str, shape: BaseGeometry) -> None:
    """Add a ring, a straight line or a point."""
    attributes = {"Name": xml_text(name), "Type": _ASAP_TYPES[shape.geom_type], "PartOfGroup": group}
    annotation = SubElement(parent, "Annotation", attributes, Color=as_hex(_colour(group)))
    coordinates = SubElement(annotation, "Coordinates")
    for order, (x, y) in enumerate(shape.coords[:-1] if isinstance(shape, shapely.LinearRing) else shape.coords):
        SubElement(coordinates, "Coordinate", Order=str(order), X=f"{x:.2f}", Y=f"{y:.2f}")


def _colour(group: str) -> RGB:
    return _COLOURS.get(group, WAITING_COLOUR)


def _annotations(state: ReviewState, case: CaseSummary) -> list[_Annotation]:
    """Collect all that is exported of a slide, in level-0 pixels. Its case names the nodes."""
    to_px, title_of = state.info.to_px, partial(case.title_of, state)
    annotations = [_annotation(item, to_px(item.outline), title_of) for item in exported_items(state)]
    for node in state.whole_nodes:
        if state.counting_rules or node.is_unlike:  # other nodes that are only proposed stay out
            title = title_of(node.section)
            share = {} if node.share is None else {"Unfamiliar share": round(node.share, 4)}
            texts = {"Note": f"{node.warning(title)}: {node.status}"} if node.is_unlike else {}
            outline_px = to_px(node.section.outline)
            annotations.append(_Annotation(title, "Lymph node", outline_px, share, texts))
    for answer in state.node_answers.values():
        if answer.finding:
            texts = {"Reviewer": answer.reviewer, "Time": answer.at.isoformat()}
            annotations.append(_Annotation(answer.finding_text, "Other finding", to_px(answer.outline), texts=texts))
    for to_clear in state.regions_to_clear:
        texts = {"Reason": to_clear.region.cause_text, "Status": to_clear.status}
        annotations.append(
            _Annotation(f"Doubtful region {to_clear.label}", "Doubtful", to_px(to_clear.outline), texts=texts)
        )
    for remark in state.remarks.values():
        texts = {"Reviewer": remark.reviewer, "Time": remark.at.isoformat()}
        texts |= {"arrowhead": ">"} if remark.is_arrow else {}  # QuPath then draws the line as an arrow
        annotations.append(_Annotation(remark.text or "Arrow", "Remark", to_px(remark.place), texts=texts))
    if not (unscored := state.unscored()).is_empty:
        note = " ".join(state.caveats)
        annotations.append(_Annotation("Not scored", "Not scored", to_px(unscored), texts={"Note": note}))
    return annotations


def _annotation(item: Item, outline_px: BaseGeometry, title_of: Callable[[Section], str]) -> _Annotation:
    measurements = {"Greatest dimension mm": round(item.size_mm, 3), "Area mm^2": round(item.area_mm2, 5)}
    if item.score is not None:
        measurements["Tumor probability" if item.kind.finds_tumour else "Anomaly score"] = round(item.score, 6)
    texts = {"Status": item.status, "Model": item.model, "Reason": item.reason, "Note": item.note}
    if item.deposit:
        texts |= {"Size class": item.deposit.size_title, "Place": item.deposit.where_among(title_of)}
    if item.verdict:
        texts |= {"Reviewer": item.verdict.reviewer, "Time": item.verdict.at.isoformat()}
    group = _CLASSES[item.call] if item.call else f"Unreviewed {item.source}"
    name = f"Finding {item.label} ({size_text(item.size_mm)})"
    return _Annotation(name, group, outline_px, measurements, {key: text for key, text in texts.items() if text})
