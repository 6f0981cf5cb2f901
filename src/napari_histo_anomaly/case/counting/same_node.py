"""Which sections are one node: by the user's names and decisions, by a gross description, or because they match."""

from collections.abc import Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from napari_histo_anomaly.case.levels import Link, SectionOn
from napari_histo_anomaly.storage import folded

SectionKey = tuple[str, int]
"""A slide's fingerprint, and the number of one of its sections."""


def key_of(end: SectionOn) -> SectionKey:
    return end[0].info.fingerprint, end[1].number


class SameNode:
    """A case's sections, joined into nodes step by step. It begins with the user's decisions."""

    def __init__(self, sections: Iterable[SectionOn], links: Sequence[Link]) -> None:
        self._nodes = DisjointSet(map(key_of, sections))
        self._refused = [link for link in links if link.is_same is False]
        for link in links:
            if link.is_same:
                self.join([link.first, link.second])

    def join(self, sections: Sequence[SectionOn]) -> None:
        """Make these sections one node."""
        for each in sections[1:]:
            self._nodes.merge(key_of(sections[0]), key_of(each))

    def join_by_name(self, sections: Sequence[SectionOn]) -> None:
        """Join the sections that share a typed name. Each slide has a "Node 1", so that holds on one slide alone."""
        titles = {(slide, folded(section.title)) for slide, section in sections if not section.name}
        firsts: dict[object, SectionOn] = {}
        for slide, section in sections:
            title = slide, folded(section.title)
            self.join([firsts.setdefault(title if title in titles else title[1], (slide, section)), (slide, section)])

    def propose(self, links: Iterable[Link]) -> list[Link]:
        """Join matched sections, and return the fewest links that the user has to confirm for that.

        A proposal counts as one node while it is open, which keeps "at least" true.
        """
        return [
            link for link in links if not self.are_told_apart(link.first, link.second) and self._nodes.merge(*link.ends)
        ]

    def are_told_apart(self, a: SectionOn, b: SectionOn) -> bool:
        """Return whether the user has said that the nodes of two sections are different."""
        nodes = {self.node_of(a), self.node_of(b)}
        return any({self._nodes[end] for end in link.ends} == nodes for link in self._refused)

    def has_refusal(self, sections: Sequence[SectionOn]) -> bool:
        """Return whether the user has said that two of these sections are different nodes."""
        keys = set(map(key_of, sections))
        return any(link.ends <= keys for link in self._refused)

    def node_of(self, section: SectionOn) -> SectionKey:
        """Return a key that the sections of one node share, until the next join."""
        return self._nodes[key_of(section)]

    def by_node(self, sections: Iterable[SectionOn]) -> list[list[SectionOn]]:
        """Group these sections by their node."""
        nodes: dict[SectionKey, list[SectionOn]] = {}
        for each in sections:
            nodes.setdefault(self.node_of(each), []).append(each)
        return list(nodes.values())
