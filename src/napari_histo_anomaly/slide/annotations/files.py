"""Reads an annotation file as shapes in level-0 pixels."""

import re
from dataclasses import replace
from pathlib import Path

from shapely.affinity import translate

from napari_histo_anomaly.address import is_url
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.slide.annotations.asap import parse_asap
from napari_histo_anomaly.slide.annotations.groups import Annotations
from napari_histo_anomaly.slide.annotations.imagescope import parse_imagescope
from napari_histo_anomaly.slide.annotations.ndpa import parse_ndpa
from napari_histo_anomaly.slide.annotations.origin import (
    ORIGIN,
    CoordinateOrigin,
    UnclearOriginError,
    origin_on_tissue,
    origins_of,
    region_origin,
)
from napari_histo_anomaly.slide.annotations.packed import (
    GEOJSON_SUFFIXES,
    PACKED_SUFFIXES,
    content_of,
    is_packed_geojson,
)
from napari_histo_anomaly.slide.annotations.qupath import parse_geojson
from napari_histo_anomaly.slide.annotations.shapes import DrawnShape
from napari_histo_anomaly.slide.annotations.xml import root_tag
from napari_histo_anomaly.slide.slide import Slide

ANNOTATION_SUFFIXES = (".xml", ".ndpa", *GEOJSON_SUFFIXES)
_NAMED_REGION = re.compile(r"\.(region-[1-9]\d*)\.", re.IGNORECASE)


def is_annotation_file(path: Path) -> bool:
    return path.suffix.lower() in ANNOTATION_SUFFIXES or is_packed_geojson(path)


def annotations_on(slide: Slide, path: Path | str, origin: CoordinateOrigin | None = None) -> Annotations:
    """Read the annotations that were drawn on a slide in QuPath, ASAP, ImageScope or NDP.view.

    Parameters
    ----------
    slide : Slide
        The open slide that they were drawn on.
    path : Path or str
        A GeoJSON file, which may be in a zip or gzip file, or an XML or NDPA file.
    origin : str, optional
        Where the coordinates of GeoJSON start, on a slide with bounds or several regions: "cropped", "uncropped", or
        a region such as "region-2". By default the tissue decides. A file that states its origin overrides this.

    Returns
    -------
    Annotations
        The shapes, in the slide's level-0 pixels.

    Raises
    ------
    UnclearOriginError
        If `origin` is needed, because the outlines fit the tissue in several ways or in none.
    DataError
        If the file cannot be read.

    Examples
    --------
    >>> from napari_histo_anomaly.slide.annotations import annotations_on
    >>> import json, pathlib
    >>> square = {"type": "Polygon", "coordinates": [[[0, 0], [100, 0], [100, 100], [0, 100]]]}
    >>> feature = {"type": "Feature", "geometry": square, "properties": {"classification": {"name": "Tumor"}}}
    >>> _ = pathlib.Path("node.geojson").write_text(json.dumps(feature))
    >>> with histo.open_slide(slide_path) as slide:
    ...     annotations_on(slide, "node.geojson").groups
    ('Tumor',)
    """
    if origin is not None and not ORIGIN.fullmatch(origin):
        raise DataError(f'"{origin}" is no origin for GeoJSON. Choose cropped or uncropped, or one like region-2.')
    shapes, stated = _read(path := Path(path), slide.from_glass_nm)
    pictures = origins_of(slide)
    corners = {"cropped": slide.bounds_offset_px, "uncropped": (0, 0)}
    corners |= {region_origin(number): (box.x, box.y) for number, box in enumerate(slide.scenes, 1)}
    if stated and stated not in corners:
        raise DataError(f"{path} is for {stated}, which {slide.name} does not have. Check that it is this slide's.")
    # One answer is given for a whole cohort, so it may be to another slide's question.
    if not (origin := stated or (origin if origin in pictures else origin_on_tissue(slide, shapes))):
        raise UnclearOriginError(path, pictures)
    return _shifted(path, shapes, corners[origin])


def read_annotations(path: Path | str, bounds_offset_px: tuple[int, int] = (0, 0)) -> Annotations:
    """Read annotations without their slide. NDPA, and GeoJSON that is for one region, need `annotations_on`.

    Parameters
    ----------
    path : Path or str
        A GeoJSON file, which may be in a zip or gzip file, or an XML file from ASAP or ImageScope.
    bounds_offset_px : tuple of int
        The slide's attribute of that name. It is added to GeoJSON, unless the file states that it is uncropped.

    Returns
    -------
    Annotations
        The shapes, in level-0 pixels.

    Raises
    ------
    DataError
        If the file cannot be read, or needs its slide.

    Examples
    --------
    >>> from napari_histo_anomaly.slide.annotations import read_annotations
    >>> import json, pathlib
    >>> square = {"type": "Polygon", "coordinates": [[[0, 0], [100, 0], [100, 100], [0, 100]]]}
    >>> feature = {"type": "Feature", "geometry": square, "properties": {"classification": {"name": "Tumor"}}}
    >>> _ = pathlib.Path("node.geojson").write_text(json.dumps(feature))
    >>> read_annotations("node.geojson", bounds_offset_px=(500, 20)).tumour().bounds
    (500.0, 20.0, 600.0, 120.0)
    """
    shapes, stated = _read(path := Path(path), None)
    if stated not in (None, "cropped", "uncropped"):
        raise DataError(f"{path} is for {stated} of its slide, and only that slide says where this lies.")
    return _shifted(path, shapes, (0, 0) if stated == "uncropped" else bounds_offset_px)


def _read(path: Path, from_glass_nm: tuple[float, ...] | None) -> tuple[list[DrawnShape], CoordinateOrigin | None]:
    """Read a file's shapes in its own coordinates, and their origin if the file or its format settles it."""
    if is_url(path):
        raise DataError("Annotations are not read from a URL. Download the file, and give its path.")
    if path.suffix.lower() not in (*ANNOTATION_SUFFIXES, *PACKED_SUFFIXES):
        raise DataError(
            f"{path} is not an annotation file. Save it from QuPath as .geojson, from ASAP or ImageScope as .xml, or "
            "from NDP.view as .ndpa."
        )
    try:
        if path.suffix.lower() in (*GEOJSON_SUFFIXES, *PACKED_SUFFIXES):
            shapes, origin = parse_geojson(content_of(path))
            origin = origin or ((named := _NAMED_REGION.search(path.name)) and named[1].lower())
        else:
            shapes, origin = _parse_xml(path, content_of(path), from_glass_nm), "uncropped"
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except ValueError as error:
        raise DataError(f"Cannot read {path}: {error}. Save it again from the program that made it.") from error
    return [shape for shape in shapes if not shape.geometry.is_empty], origin


def _parse_xml(path: Path, content: bytes, from_glass_nm: tuple[float, ...] | None) -> list[DrawnShape]:
    match root_tag(content):
        case "ASAP_Annotations":
            return parse_asap(content)
        case "Annotations":
            return parse_imagescope(content)
        case "annotations" if from_glass_nm:
            return parse_ndpa(content, from_glass_nm)
        case "annotations":
            raise DataError(
                f"{path} measures from the centre of the glass, which only the Hamamatsu slide that it was drawn on "
                "records. Use it with that NDPI file, and not with a converted copy."
            )
        case other:
            raise ValueError(f"it begins with <{other}>, so it is not from ASAP, ImageScope or NDP.view")


def _shifted(path: Path, shapes: list[DrawnShape], offset_px: tuple[int, int]) -> Annotations:
    if any(offset_px):
        shapes = [replace(shape, geometry=translate(shape.geometry, *offset_px)) for shape in shapes]
    return Annotations(path, tuple(shapes), offset_px)
