"""Reads what follows the accession in a name, such as "B2-3 AE1AE3": the part, block, level, stain and role."""

import re
from dataclasses import dataclass, field
from typing import Any

from napari_histo_anomaly.case.intake.names.noise import DATE, SCAN_REMARK
from napari_histo_anomaly.case.intake.names.stains import ANY_IMMUNOSTAIN, STAIN, is_a_stain, stain_title

_GAP, _END = r"[-_ .]?", r"(?![^\W\d_])"
_NUMBER = r"0?\d{1,2}(?!\d)"
_ROMAN = r"(?=[ivx])x{0,2}(?:ix|iv|v?i{0,3})"
LEVEL_WORD = r"(?:level|lev|lvl|lv|l|niveau|niv|nivel|stufe|ebene|step|deeper|recut)"
_PIECES = {  # At each place in a name, the first that fits is taken.
    "remark": rf"(?:{SCAN_REMARK}|{DATE}|(?:with|\+){_GAP}(?:control|ctrl))(?![^\W_])",
    "stain": STAIN,
    "control": rf"(?:(?:pos|neg)(?:itive?|ative?)?{_GAP})?(?:controle?|kontrolle|ctrl|ctl)(?:{_GAP}(?:pos|neg))?{_END}",
    "not_a_node": rf"(?:not{_GAP}a?|non?){_GAP}(?:lymph{_GAP})?(?:node|ln){_END}",
    "level": rf"{LEVEL_WORD}{_GAP}{_NUMBER}",
    "slide_number": rf"(?:slide|section|sl){_GAP}{_NUMBER}",
    "part": rf"(?:part|specimen){_GAP}(?:{_NUMBER}|[a-z]{_END})",
    "node": rf"(?:n?sln|sn|(?:lymph{_GAP})?node|ln|lk){_GAP}{_NUMBER}",
    "not_sentinel": rf"(?:non{_GAP}(?:sentinel|sln)|nsln){_END}",
    "sentinel": rf"(?:sentinel|sln|slnb){_END}",
    "side": rf"(?:left|right){_END}",
    "filler": rf"(?:block|blok|bloc|blk|cassette|slide|(?:lymph{_GAP})?nodes?|ln|levels?|deeper|recut){_END}",
    "block": rf"(?!p\d\d)(?:(?:fs)?[a-z]|{_ROMAN}|a[a-d]|fs)\d\d?(?!\d)(?:[a-z](?![a-z0-9]))?"
    rf"|{_NUMBER}[a-z](?:(?<!l){_NUMBER}|(?![a-z0-9]))",
    "letters": rf"(?:{_ROMAN}|[a-z]{{1,2}})(?![^\W_])",
    "number": _NUMBER,
    "unknown": r"[^\W_]+",
}
_PIECE = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PIECES.items()), re.IGNORECASE)
_FLAGS: dict[str, dict[str, Any]] = {
    "control": {"role": "control"},
    "not_a_node": {"role": "not a node"},
    "sentinel": {"sentinel": True},
    "not_sentinel": {"sentinel": False},
}


@dataclass
class Details:
    """What a piece of a name states, and what in it was not understood."""

    stated: dict[str, Any] = field(default_factory=dict)
    """The fields of a `Placement` that it states."""
    unknown: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def take(self, word: str, says: dict[str, Any]) -> None:
        """Take in what a word says. One that says nothing, or contradicts an earlier one, is not understood."""
        if says and all(self.stated.get(name, value) in (value, ANY_IMMUNOSTAIN) for name, value in says.items()):
            self.stated |= says
        elif says != {"stain": ANY_IMMUNOSTAIN}:
            self.unknown.append(word)

    @property
    def is_understood(self) -> bool:
        return bool(self.stated) and not self.unknown

    @property
    def has_lettered_block(self) -> bool:
        """Whether the block is unmistakably one, as "A1" is and "1" is not."""
        return bool(re.search(r"[A-Z]-?\d|\d[A-Z]", self.stated.get("block", "")))

    @property
    def all_warnings(self) -> tuple[str, ...]:
        """Its warnings, with one more about any words that were not understood."""
        unknown = [f'"{" ".join(self.unknown)}" in its name was not understood.'] if self.unknown else []
        return *self.warnings, *unknown


def read_details(text: str) -> Details:
    """Read the pieces that say what they are, such as "L2" or "HE". The others are part, block and level, in order."""
    details, in_order, nodes = Details(), [], []
    for piece in _PIECE.finditer(text):
        kind, word = piece.lastgroup or "", piece[0]
        if kind in ("block", "letters", "number"):
            in_order.append(plain_label(word))
        elif kind == "node":
            nodes.append(word)
        elif kind not in ("remark", "filler"):
            details.take(word, _stated_by(kind, word))
    if nodes and not any(re.search("[A-Z]", label) for label in in_order):
        in_order.insert(0, re.sub(r"^(?:LYMPH)?NODE", "N", plain_label(re.sub(r"[-_ .]", "", nodes[0]))))
    if nodes and (sentinel := re.match(r"(n?)sl?n", nodes[0], re.IGNORECASE)):
        details.stated["sentinel"] = not sentinel[1]
    _read_in_order(in_order, details)
    if number := details.stated.pop("slide_number", ""):
        details.stated.setdefault("level", number)
    if details.stated.get("role") == "control":
        details.warnings.append("Its name calls it a control, so it will not be read for tumour.")
    return details


def plain_label(text: str) -> str:
    """Spell a block or a level in one way: "a01" is "A1"."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", text).upper()


def block_in(part: str, block: str) -> str:
    """Return a block's full name: block 1 of part A is "A1", block A of part 1 is "1A", and block 3 of part II is
    "II-3".
    """
    if part.isdigit() and block.isalpha():
        return part + block
    if not (part and block.isdigit()):
        return block
    return f"{part}-{block}" if part[-1].isdigit() or (len(part) > 1 and _is_roman(part)) else part + block


def part_of(block: str) -> str:
    """Return the part that a block's name begins with, as in "A1", "1A" and "II-3", or nothing."""
    part = re.match(r"(?:FS(?=[A-Z]))?([A-Z]{1,4}(?=-?\d)|\d{1,2}(?=[A-Z]|-\d))", block.upper())
    return part[1] if part else ""


def _is_roman(text: str) -> bool:
    return bool(re.fullmatch(_ROMAN, text, re.IGNORECASE))


def _stated_by(kind: str, word: str) -> dict[str, Any]:
    """Return the fields that one recognised word states, such as the level for "L2"."""
    if kind in ("level", "slide_number"):
        return {kind: plain_label(re.sub(r"\D", "", word))}
    if kind == "part":
        return {kind: plain_label(re.sub(r"(?i)^(?:part|specimen)[-_ .]?", "", word))}
    if kind == "stain" or (kind == "unknown" and is_a_stain(word)):
        return {kind: stain_title(word)}
    return {kind: word.lower()} if kind == "side" else _FLAGS.get(kind, {})


def _read_in_order(labels: list[str], details: Details) -> None:
    """Take the labels that do not say what they are as part, block and level, in that order."""
    stated = details.stated
    if not labels:
        return
    block, *rest = labels
    if rest and "part" not in stated and _is_a_part(block, rest, has_level="level" in stated):
        stated["part"], block = block, rest.pop(0)
    stated["block"] = block_in(stated.get("part", ""), block)
    if part := part_of(stated["block"]):
        stated.setdefault("part", part)
    if rest and (level := re.fullmatch(r"[SH]?(\d+)", rest[0])):  # a slide's number in its block
        if block.isdigit() and "part" not in stated:
            # Taking levels for blocks would count their nodes twice, whereas sections of one block are compared.
            details.warnings.append(f"Read as block {block}, level {level[1]}. Is it part {block}, block {level[1]}?")
        stated.setdefault("level", level[1])
        rest.pop(0)
    details.unknown += rest


def _is_a_part(label: str, following: list[str], has_level: bool) -> bool:
    """Return whether the first label is a part, with its block after it, and not a block with its level."""
    if label.isalpha():
        return following[0].isdigit() or part_of(following[0]) == label
    return label.isdigit() and (
        following[0].isalpha() or (following[0].isdigit() and (has_level or len(following) > 1))
    )
