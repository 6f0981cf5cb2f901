"""The text of annotation files, from (group, points) pairs."""

import json


def square(x, y, side):
    return [(x, y), (x + side, y), (x + side, y + side), (x, y + side)]


def asap(*outlines, kind="Polygon", decimal_mark="."):
    lines = ['<?xml version="1.0"?>', "<ASAP_Annotations><Annotations>"]
    for index, (group, points) in enumerate(outlines):
        lines += [f'<Annotation Name="Annotation {index}" Type="{kind}" PartOfGroup="{group}">', "<Coordinates>"]
        for order, (x, y) in enumerate(points):
            lines.append(f'<Coordinate Order="{order}" X="{x}" Y="{y}" />'.replace(".", decimal_mark))
        lines.append("</Coordinates></Annotation>")
    return "\n".join([*lines, "</Annotations></ASAP_Annotations>"])


def feature(group, coordinates, kind="Polygon"):
    properties = {"objectType": "annotation"} | ({"classification": {"name": group}} if group else {})
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}


def geojson(*outlines):
    features = [feature(group, [[*points, points[0]]]) for group, points in outlines]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1, ensure_ascii=False)
