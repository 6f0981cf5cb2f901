"""Options that several commands share."""

from collections.abc import Callable, Iterable
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import BadParameter, Option

from napari_histo_anomaly.map_kinds import MAP_KINDS, Stain


def parse_mpp(text: str) -> float:
    """Read a pixel size. It wraps `slide.parse_mpp`, so that `--help` need not import the slide readers."""
    from napari_histo_anomaly import slide

    return slide.parse_mpp(text)


def parse_stain(text: str) -> str:
    """Read the name of a stain. It takes "H&E" and "IHC" too, as users write them."""
    name = "".join(filter(str.isalpha, text.lower()))
    return {"he": "he", "ihc": "immunostain", "immunostain": "immunostain", "other": "other"}.get(name, text)


def parse_origin(text: str) -> str:
    """Read where a GeoJSON file's coordinates start, as --geojson-origin gives it."""
    from napari_histo_anomaly.slide.annotations import ORIGIN

    if not ORIGIN.fullmatch(text.strip().lower()):
        raise BadParameter("choose cropped or uncropped, or one like region-2")
    return text.strip().lower()


GeojsonOrigin = Annotated[
    Any,
    Option(
        parser=parse_origin,
        metavar="cropped|uncropped|region-N",
        help="Whether QuPath crops a slide with bounds to its scanned area, as by default, or not (--no-crop). "
        "For outlines on a file with several regions: which one they were drawn on.",
    ),
]
Mpp = Annotated[float | None, Option(parser=parse_mpp, metavar="UM", help="The pixel size, in place of a file's own.")]
DeviceName = Annotated[str | None, Option(metavar="D", help="cpu, cuda, cuda:N or mps. Default: the fastest.")]


def model_options(stain: Stain | None = None) -> Iterable[Parameter]:
    """Make an option for each kind of map, such as --detector, that names its model."""
    for source, kind in MAP_KINDS.items():
        if stain not in (None, kind.stain):
            continue
        option = Option(metavar="MODEL", help=f"The {kind.model_title.lower()}'s name or file.")
        yield Parameter(source, Parameter.KEYWORD_ONLY, default=source, annotation=Annotated[str, option])


def with_options(options: Iterable[Parameter]) -> Callable[[Any], Any]:
    """Add options to a command, which receives their values as its `**keywords`."""

    def decorate(command: Any) -> Any:
        *own, _keywords = signature(command).parameters.values()
        command.__signature__ = signature(command).replace(parameters=[*own, *options])
        return command

    return decorate
