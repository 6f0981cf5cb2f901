"""ASAP's XML, in which CAMELYON's annotations come."""

from xml.parsers import expat

import shapely

from napari_histo_anomaly.slide.annotations.shapes import MAX_NESTING, NO_GROUP, Shape, line, polygon, positions


def parse_asap(content: bytes) -> list[Shape]:
    collector = _Collector()
    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = collector.start, collector.end
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"the XML is damaged or cut short ({error})") from error
    except ValueError as error:
        raise ValueError(f"{error} (line {parser.CurrentLineNumber})") from error
    return collector.shapes


def _refuse_doctype(*_: object) -> None:
    raise ValueError("it has a DOCTYPE, which can declare entities and which ASAP never writes")


class _Collector:
    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self._depth = 0
        self._annotation: dict[str, str] = {}
        self._points: list[tuple[float, tuple[float, float]]] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ValueError(f"it is nested over {MAX_NESTING} deep")
        if self._depth == 1 and tag != "ASAP_Annotations":
            raise ValueError(f"it begins with <{tag}>, so it is not from ASAP")
        if tag == "Annotation":
            self._annotation, self._points = attributes, []
        elif tag == "Coordinate":
            order = _number(attributes, "Order") if "Order" in attributes else len(self._points)
            self._points.append((order, (_number(attributes, "X"), _number(attributes, "Y"))))

    def end(self, tag: str) -> None:
        self._depth -= 1
        if tag == "Annotation":
            points = [point for _, point in sorted(self._points, key=lambda entry: entry[0])]
            group = self._annotation.get("PartOfGroup", "").strip()
            geometry = _geometry(self._annotation.get("Type", "").casefold(), points)
            self.shapes.append(
                Shape(geometry, NO_GROUP if group in ("", "None") else group, self._annotation.get("Name", ""))
            )


def _number(attributes: dict[str, str], name: str) -> float:
    text = attributes.get(name, "")
    try:
        return float(text.replace(",", "."))  # ASAP writes the decimal mark of the user's locale
    except ValueError:
        raise ValueError(f'{name}="{text}" is not a number') from None


def _geometry(kind: str, points: list[tuple[float, float]]) -> shapely.Geometry:
    if kind in ("dot", "pointset"):
        return shapely.multipoints(positions(points))
    if kind == "measurement":
        return line(points)
    if kind == "rectangle" and len(points) == 2:
        return shapely.multipoints(positions(points)).envelope
    return polygon([points])  # a spline's points are joined by straight lines too
