"""The names that laboratories give their stains, and which of them mark a tumour."""

import re
from typing import Literal

from napari_histo_anomaly.map_kinds import Stain

Marks = Literal["he", "carcinoma", "melanoma", "any tumour", "unknown", "no tumour"]

_KERATIN = r"(?:pan)?(?:cyto)?(?:keratins?|ck|krt)(?:pan|7|8|18|19|20|818)?|ae1(?:ae)?3?|cam52|mnf116|oscar|pck"
_PATTERNS: dict[Marks, str] = {
    "he": r"he|hne|hande|hes|hps|ha?ematoxylin(?:and)?eosin",
    "carcinoma": rf"(?:{_KERATIN}){{1,3}}|ema|berep4|epcam|moc31|carcinoma",
    "melanoma": r"(?:s100|sox10|melana|mart1|hmb45|tyrosinase|prame|(?:pan)?melanoma(?:cocktail)?|panmel){1,3}",
    "any tumour": r"immunostain",
    "unknown": r"ihc|immuno|immunohistochemistry",
    "no tumour": r"cd\d{1,3}[a-z]?|d?pasd?|ki67|mib1|bcl[26]|pax5|lca|giemsa|gms|zn|afb|evg|trichrome|reticulin|other",
}


def what_it_marks(name: str) -> Marks | None:
    """Tell what a stain of this name shows, however it is spelt. It is None for a name that is not known."""
    letters = re.sub(r"(?<=\w[ _-])(?:immunostain|stain|ihc)$|^ihc(?=[ _-]\w)|[\W_]", "", name.casefold())
    return next((marks for marks, pattern in _PATTERNS.items() if re.fullmatch(pattern, letters)), None)


def stain_of(name: str, tumour: str | None) -> Stain:
    """Tell how to read a slide with a stated stain. Only a known marker of the case's tumour is an "immunostain".

    So is a bare "IHC", until the user has said what it marks. `tumour` is "carcinoma", "melanoma" or None for either.
    """
    marks = what_it_marks(name)
    if marks == "he":
        return "he"
    markers = (tumour,) if tumour else ("carcinoma", "melanoma")
    return "immunostain" if marks in (*markers, "any tumour", "unknown") else "other"
