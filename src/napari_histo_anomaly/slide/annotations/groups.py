"""What each group of annotations means, and the tumour that they add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import shapely

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.slide.annotations.shapes import DrawnShape

AnnotationRole = Literal["tumour", "hole", "other"]
ROLES: tuple[AnnotationRole, ...] = ("tumour", "hole", "other")

_KNOWN_GROUPS: dict[AnnotationRole, tuple[str, ...]] = {
    "tumour": ("_0", "_1", "tumor", "tumour", "tumors", "tumours", "metastasis", "metastases", "carcinoma", "cancer"),
    "hole": ("_2", "exclusion", "exclusions", "exclude", "normal", "hole", "holes"),
    "other": ("benign", "lymph node", "gap", "not scored", "doubtful", "other finding", "remark"),
}
_KNOWN_ROLES = {group: role for role, groups in _KNOWN_GROUPS.items() for group in groups}
_MARK_RADIUS_PX = 1
_ISLAND_SHARE = 0.99


class UnknownGroupsError(DataError):
    """The file has groups with unknown names, so the user has to say what they mean."""

    def __init__(self, path: Path, groups: Sequence[str]) -> None:
        super().__init__(path, groups)
        self.path, self.groups = path, tuple(groups)

    def __str__(self) -> str:
        names = ", ".join(f'"{group}"' for group in self.groups)
        return f"{self.path} has annotations in {names}. Is each of these tumour, a hole in tumour, or other?"


@dataclass(frozen=True)
class Annotations:
    """The shapes of one annotation file, in level-0 pixels."""

    path: Path
    shapes: tuple[DrawnShape, ...]
    offset_px: tuple[int, int] = (0, 0)
    """Where the file's own coordinates start."""

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups that hold a shape, in the file's order."""
        return tuple(dict.fromkeys(shape.group for shape in self.shapes))

    def roles(self, answers: Mapping[str, AnnotationRole] | None = None) -> dict[str, AnnotationRole]:
        """Return the role of each group. `answers` settle `UnknownGroupsError`, and override the known names."""
        known = _KNOWN_ROLES | {_plain(group): role for group, role in (answers or {}).items()}
        if unknown := [group for group in self.groups if _plain(group) not in known]:
            raise UnknownGroupsError(self.path, unknown)
        return {group: known[_plain(group)] for group in self.groups}

    def tumour(self, answers: Mapping[str, AnnotationRole] | None = None) -> shapely.Geometry:
        """Join the shapes that mark tumour, and cut out those that mark holes in it.

        Parameters
        ----------
        answers : mapping of str to str, optional
            The role of a group, by its name: "tumour", "hole" or "other". It overrides what a known name means.

        Returns
        -------
        shapely.Geometry
            The tumour, in level-0 pixels. It is empty if there is none.

        Raises
        ------
        UnknownGroupsError
            If a group has a name that is neither known nor among the `answers`.

        Examples
        --------
        >>> from napari_histo_anomaly.slide.annotations import read_annotations
        >>> import json, pathlib
        >>> square = {"type": "Polygon", "coordinates": [[[0, 0], [100, 0], [100, 100], [0, 100]]]}
        >>> feature = {"type": "Feature", "geometry": square, "properties": {"classification": {"name": "Deposit A"}}}
        >>> _ = pathlib.Path("node.geojson").write_text(json.dumps(feature))
        >>> read_annotations("node.geojson").tumour({"Deposit A": "tumour"}).area
        10000.0
        """
        roles = self.roles(answers)
        deposits, holes = (
            [area for shape in self.shapes if roles[shape.group] == role for area in self._areas(shape)]
            for role in ("tumour", "hole")
        )
        tree = shapely.STRtree(holes)
        return shapely.union_all([cut(area, tree.geometries[tree.query(area, "intersects")]) for area in deposits])

    def _areas(self, shape: DrawnShape) -> list[shapely.Polygon]:
        """Turn a shape into polygons. A dot or straight line becomes a speck, and an open curve is refused."""
        parts = shapely.get_parts(shape.geometry)
        if any(isinstance(part, shapely.LineString) and len(part.coords) > 2 for part in parts):
            raise DataError(f'{self.path} has an open line in "{shape.group}". Redraw it as a polygon, or remove it.')
        return [part if part.area else part.buffer(_MARK_RADIUS_PX) for part in parts]


def known_role(group: str) -> AnnotationRole | None:
    """Return the role that a group's name usually means, or None if the name is not known."""
    return _KNOWN_ROLES.get(_plain(group))


def _plain(group: str) -> str:
    return " ".join(group.casefold().split())


def cut(deposit: shapely.Polygon, holes: Sequence[shapely.Polygon]) -> shapely.Geometry:
    """Subtract the holes from a deposit, except a hole that the whole deposit was drawn inside."""
    cutting = [
        hole
        for hole in holes
        if hole.area <= deposit.area or hole.intersection(deposit).area < _ISLAND_SHARE * deposit.area
    ]
    return deposit.difference(shapely.union_all(cutting)) if cutting else deposit
