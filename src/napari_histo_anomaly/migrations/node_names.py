"""The names of nodes as releases 0.1.0 and 0.2.0 understood them, when a name was the only way to join sections."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from napari_histo_anomaly.storage import folded

_RULES_OF_0_1_0 = 1


class SectionName(NamedTuple):
    """What one section of a node is called, and the slide that it is on."""

    fingerprint: str
    file_name: str
    title: str
    """The name that the user typed, or else such as "Node 1"."""
    is_typed: bool
    counting_rules: int | None
    """The version of the counting rules under which the user last changed the slide's nodes."""


def joined_by_title(sections: Sequence[SectionName]) -> Iterator[tuple[int, int, bool | None]]:
    """Pair each unnamed section with those that were named after it, by their indices, and say whether that is sure.

    In release 0.2.0, a name such as "Node 1 of a.svs" meant the unnamed section that went by that title. A name that
    could mean several, as "Node 1" does, was open work. Its pairs get None, and wait for the user to confirm them.
    """
    typed, unnamed = defaultdict(list), defaultdict(list)
    for index, section in enumerate(sections):
        if section.is_typed:
            typed[folded(section.title)].append(index)
        else:
            for title in (section.title, f"{section.title} of {section.file_name}"):
                unnamed[folded(title)].append(index)
    for name, named in typed.items():
        fits, slides = unnamed.get(name, []), {sections[index].fingerprint for index in named}
        local = [index for index in fits if {sections[index].fingerprint} == slides]
        is_clear = bool(local) or (len(fits) == 1 and " of " in name)
        yield from ((fit, index, is_clear or None) for fit in local or fits for index in named)


def recount_notes(title: str, sections: Sequence[SectionName]) -> Iterator[str]:
    """Say so if release 0.1.0, which joined only typed names, counted a node's sections apart.

    The stage of a case that was finished there may be lower now.
    """
    counted_before = {each.title.casefold() if each.is_typed else index for index, each in enumerate(sections)}
    if len(counted_before) > 1 and any(each.is_typed and each.counting_rules == _RULES_OF_0_1_0 for each in sections):
        yield f'The sections named "{title}" now count as one node. Release 0.1.0 counted them apart.'
