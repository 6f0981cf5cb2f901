"""Parses the XML of annotation files, within limits that keep a bad file from exhausting memory."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from napari_histo_anomaly.slide.annotations.shapes import MAX_NESTING


class _RootFound(Exception):
    """Stops the parser at the first tag."""


def walk_xml(
    content: bytes,
    on_start: Callable[[str, dict[str, str]], object],
    on_end: Callable[[str], object],
    on_text: Callable[[str], object] | None = None,
) -> None:
    """Parse XML, and call back for each start tag, end tag and piece of text.

    Damage, a DOCTYPE and too deep a nesting raise ValueError. One from a callback is raised again with its line.
    """
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_NESTING:
            raise ValueError(f"it is nested over {MAX_NESTING} deep")
        on_start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        on_end(tag)

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, on_text
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"the XML is damaged or cut short ({error})") from error
    except ValueError as error:
        raise ValueError(f"{error} (line {parser.CurrentLineNumber})") from error


def xml_tree(content: bytes) -> Element:
    builder = TreeBuilder()
    walk_xml(content, builder.start, builder.end, builder.data)
    return builder.close()


def root_tag(content: bytes) -> str:
    """Read the name of the first tag, without parsing the rest."""
    tags = []

    def stop(tag: str, _: object) -> None:
        tags.append(tag)
        raise _RootFound

    with suppress(_RootFound):
        walk_xml(content, stop, str)
    return tags[0]


def number(values: Mapping[str, str], name: str) -> float:
    """Read a named value as a number, with a decimal point or comma."""
    text = values.get(name, "")
    try:
        return float(text.replace(",", "."))  # some programs write the decimal mark of the user's locale
    except ValueError:
        raise ValueError(f'{name}="{text}" is not a number') from None


def _refuse_doctype(*_: object) -> None:
    raise ValueError("it has a DOCTYPE, which can declare entities and which no annotation program writes")
