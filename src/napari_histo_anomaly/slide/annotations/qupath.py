"""GeoJSON as QuPath writes it: a feature collection, a bare list of features, or one feature or geometry."""

import json
from collections.abc import Iterator
from typing import Any

import shapely

from napari_histo_anomaly.slide.annotations.origin import ORIGIN, ORIGIN_MEMBER, CoordinateOrigin
from napari_histo_anomaly.slide.annotations.shapes import MAX_NESTING, NO_GROUP, DrawnShape, line, polygon, positions

_TOO_DEEP = f"it is nested over {MAX_NESTING} deep"


def parse_geojson(content: bytes) -> tuple[list[DrawnShape], CoordinateOrigin | None]:
    """Read the shapes, and their origin if this program wrote the file."""
    try:
        root = json.loads(content)
        origin = root.get(ORIGIN_MEMBER) if isinstance(root, dict) else None
        return list(_shapes(root, NO_GROUP, "", depth=0)), origin if ORIGIN.fullmatch(str(origin)) else None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"the JSON is damaged or cut short ({error})") from error
    except (AttributeError, KeyError, TypeError, OverflowError) as error:
        raise ValueError("it is JSON, but not laid out as GeoJSON") from error


def _shapes(node: Any, group: str, name: str, depth: int) -> Iterator[DrawnShape]:
    if depth > MAX_NESTING:
        raise ValueError(_TOO_DEEP)
    if isinstance(node, list):
        children = node
    elif node["type"] == "FeatureCollection":
        children = node["features"]
    elif node["type"] == "GeometryCollection":
        children = node["geometries"]
    elif node["type"] == "Feature":
        properties = node.get("properties") or {}
        name = str(properties.get("name") or "")
        group = _class_name(properties.get("classification")).strip() or name.strip() or NO_GROUP
        children = [node["geometry"]] if node.get("geometry") else []
        children += properties.get("childObjects") or []
    else:
        yield DrawnShape(_geometry(node["type"], node["coordinates"]), group, name)
        return
    for child in children:
        yield from _shapes(child, group, name, depth + 1)


def _class_name(classification: Any) -> str:
    if isinstance(classification, dict):
        classification = classification.get("name") or classification.get("names")
    # A derived class comes as a list of names, which QuPath shows as "Tumor: Positive".
    return ": ".join(classification) if isinstance(classification, list) else str(classification or "")


def _geometry(kind: str, coordinates: Any) -> shapely.Geometry:
    match kind:
        case "Polygon":
            return polygon(coordinates)
        case "MultiPolygon":
            return shapely.union_all([polygon(part) for part in coordinates])
        case "LineString":
            return line(coordinates)
        case "MultiLineString":
            return shapely.GeometryCollection([line(part) for part in coordinates])
        case "Point" | "MultiPoint":
            return shapely.multipoints(positions(coordinates))
    raise ValueError(f'"{kind}" is not a GeoJSON geometry')
