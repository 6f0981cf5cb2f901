"""Reads how many lymph nodes a gross description says that a block holds.

A description is understood only if every word of it is, since one more word, such as "not", can turn its meaning.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

MAX_GROSS_CHARACTERS = 2000
MAX_NODES = 99
_MAX_BLOCKS = 99

_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)
_NUMBERS = {word: number for number, word in enumerate(_NUMBER_WORDS.split())} | {"no": 0, "single": 1, "solitary": 1}
_CUT = r"(?:bi|tri|quadri|dis)sected|bivalved|halved|quartered|sectioned|sliced"
_FAT = r"fat|fatty|adipose|fibroadipose|fibrofatty"
_ASIDES = re.compile(
    rf"\b(?:{_CUT}|{_FAT}|serially|whole|intact|entire|entirely|totally|toto|submitted|embedded|all|in|into|the|of|is"
    r"|are|and|with|plus|each|per|possible|probable|candidate|putative|apparent|sentinel|nonsentinel|axillary|small"
    r"|large|larger|largest|smaller|tan|pink|firm|inked|differentially|blue|black|green|red|identified|found|seen"
    r"|grossly|only|tissue|remaining|surrounding|attached|measuring|blocks?|cassettes?|across|over|fills|filling)\b"
)
_LENGTH = r"\d{1,3}(?:[.,]\d{1,2})?"
_SIZE = re.compile(
    rf"\b(?:up to |(?:ranging )?from )?(?:{_LENGTH}(?: ?[cm]m)? ?(?:x|-|to|and) ?){{0,2}}{_LENGTH} ?[cm]m\b"
)
_PIECES = re.compile(r"\b\d+ (?:slices|pieces|halves|sections|levels)\b")
_NODE = re.compile(r"(?<![a-z])(?:lymph[ -]?nodes?|nodes?|s?lns?)(?![a-wyz])")
_COUNT = re.compile(r"(?<!\d)(\d+) ?x? ?@|@ ?[x:=] ?(\d+)")
_BLOCKS = re.compile(r"\b(?!x\d)([a-z]{1,2})(\d+)(?: ?(?:-|to|through|thru) ?(?:\1)?(\d+)\b(?! ?x? ?@))?\b")
_CLAUSES = re.compile(r"[;\n]|\.(?!\d)|,(?= ?[a-z]{1,2}\d+(?: ?- ?[a-z]*\d+)? ?[:=])")
_IN_EACH_BLOCK = re.compile(rf"\bper\b|\beach\b(?! (?:serially |is )?(?:{_CUT}|inked))")


class Gross(NamedTuple):
    """What a gross description states."""

    nodes: int
    blocks: tuple[str, ...] = ()
    """The blocks that those nodes fill together, if there are several."""

    @property
    def text(self) -> str:
        """The statement in a few words, such as "1 node in A1, A2, A3"."""
        nodes = {0: "no nodes", 1: "1 node"}.get(self.nodes, f"{self.nodes} nodes")
        return f"{nodes} in {', '.join(self.blocks)}" if self.blocks else nodes


@lru_cache(1024)
def read_gross(text: str, block: str = "") -> Gross | None:
    """Read what a description says of one block, or return None if it is not understood.

    The text may be a whole part's, such as "A1: 3 nodes; A2-A3: one node, bisected".
    """
    if len(text) > MAX_GROSS_CHARACTERS:
        return None
    clauses = [(clause, tuple(_blocks_in(clause))) for clause in _CLAUSES.split(_plain(text)) if clause.strip()]
    if any(blocks for _, blocks in clauses):
        own = [(clause, blocks) for clause, blocks in clauses if block_key(block) in map(block_key, blocks)]
        if len(own) != 1 or any(_ASIDES.sub("", clause).strip(" ,") for clause, blocks in clauses if not blocks):
            return None
        clause, blocks = own[0]
    else:
        clause, blocks = ", ".join(clause for clause, _ in clauses), ()
    if (nodes := _nodes_in(_BLOCKS.sub(" ", clause))) is None or nodes > MAX_NODES:
        return None
    is_shared = nodes and len(blocks) > 1 and not _IN_EACH_BLOCK.search(clause)
    return Gross(nodes, blocks if is_shared else ())


def block_key(name: str) -> str:
    """Return a block's name as it is compared, so that "A1", "a01" and "A-1" are one block."""
    return re.sub(r"(?<!\d)0+(?=\d)|(?<=[^\W\d])[ ._-]+(?=\d)", "", unicodedata.normalize("NFC", name).casefold())


def _plain(text: str) -> str:
    """Put a description in lower case, with "@" for every word for a node, numbers as digits, and no sizes."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("×", "x").replace("non-sentinel", "nonsentinel")
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"[‐-―]", "-", text))
    text = re.sub(r"\b(?:a|1|one) single\b|\ban?(?= [a-z])", "1", text)
    text = re.sub(r"[a-z]+", lambda word: str(_NUMBERS.get(word[0], word[0])), text)
    text = re.sub(r"\b(\d+) \(\1\)", r"\1", text)
    if re.match(rf" ?(?:(?:{_CUT}) (?:lymph )?node\b|(?:lymph )?node,? (?:serially )?(?:{_CUT}))", text):
        text = f"1 {text}"
    return _NODE.sub(" @ ", _PIECES.sub(" ", _SIZE.sub(" ", text))).replace("  ", " ")


def _blocks_in(clause: str) -> Iterator[str]:
    """Yield the name of each block that a clause mentions, with ranges such as "a1-3" spelt out."""
    for part, first, last in _BLOCKS.findall(clause):
        numbers = range(int(first), int(last or first) + 1)
        yield from (f"{part.upper()}{number}" for number in numbers[:_MAX_BLOCKS])


def _nodes_in(clause: str) -> int | None:
    """Return how many nodes a clause states, or None if a word of it is not understood."""
    words = " ".join(re.sub(r"[,()&+]|(?<!@ )[:=]|(?<!\d)-|-(?!\d)", " ", _ASIDES.sub(" ", clause)).split())
    if not words:
        return 0 if re.search(rf"\b(?:{_FAT})\b", clause) else None
    if words.isdecimal() and words == clause.strip():
        return int(words)
    # In "3 nodes, one node bisected", the second may be one of the first.
    is_a_sum = all(each.count("@") < 2 for each in re.split(r"\b(?:and|plus)\b|[&+]", clause))
    if not is_a_sum or _COUNT.sub("", words).strip():
        return None
    return sum(int(before or after) for before, after in _COUNT.findall(words))
