"""ASAP's XML, in which CAMELYON's annotations come."""

import shapely

from napari_histo_anomaly.slide.annotations.shapes import NO_GROUP, DrawnShape, line, polygon, positions
from napari_histo_anomaly.slide.annotations.xml import number, walk_xml


def parse_asap(content: bytes) -> list[DrawnShape]:
    collector = _Collector()
    walk_xml(content, collector.start, collector.end)
    return collector.shapes


class _Collector:
    """Builds shapes as the XML is parsed, so that a large file is never held as a tree."""

    def __init__(self) -> None:
        self.shapes: list[DrawnShape] = []
        self._annotation: dict[str, str] = {}
        self._points: list[tuple[float, tuple[float, float]]] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "Annotation":
            self._annotation, self._points = attributes, []
        elif tag == "Coordinate":
            order = number(attributes, "Order") if "Order" in attributes else len(self._points)
            self._points.append((order, (number(attributes, "X"), number(attributes, "Y"))))

    def end(self, tag: str) -> None:
        if tag == "Annotation":
            points = [point for _, point in sorted(self._points, key=lambda entry: entry[0])]
            group = self._annotation.get("PartOfGroup", "").strip()
            geometry = _geometry(self._annotation.get("Type", "").casefold(), points)
            self.shapes.append(
                DrawnShape(geometry, NO_GROUP if group in ("", "None") else group, self._annotation.get("Name", ""))
            )


def _geometry(kind: str, points: list[tuple[float, float]]) -> shapely.Geometry:
    if kind in ("dot", "pointset"):
        return shapely.multipoints(positions(points))
    if kind == "measurement":
        return line(points)
    if kind == "rectangle" and len(points) == 2:
        return shapely.multipoints(positions(points)).envelope
    return polygon([points])  # a spline's points are joined by straight lines too
