"""Finds a stain inside a name, where signs may divide it, as in "AE1_AE3", and gives it its usual spelling."""

import re

from napari_histo_anomaly.schemes.stain_names import what_it_marks

ANY_IMMUNOSTAIN = "IHC"
_TITLES = {
    r"h[-_ ]?[&+][-_ ]?e|h[-_ .]?e|h[-_ ]?(?:and|en|und|n)[-_ ]?e|hes|hps": "H&E",
    r"h(?:ae|e|ä|é)matox[yi]line?(?:[-_ &+/]|and)*[eé]osine?": "H&E",
    r"(?:(?:pan)?[-_ ]?ck[-_ ]?)?ae[-_ ]?1[-_ /+&.]?(?:ae)?[-_ ]?3": "AE1/AE3",
    r"cam[-_ ]?5[-_ .,]?2": "CAM5.2",
    r"mnf[-_ ]?116": "MNF116",
    r"pan[-_ ]?(?:ck|(?:[cz]yto)?keratine?)|ck[-_ ]?pan|pck|(?:[cz]yto)?keratine?|ck": "Keratin",
    r"ck[-_ ]?5[-_/]?6": "CK5/6",
    r"ck[-_ ]?8[-_/]?18": "CK8/18",
    r"s-?100": "S100",
    r"sox[-_ ]?10": "SOX10",
    r"melan[-_ ]?a|mela|mart[-_ ]?1": "Melan-A",
    r"hmb[-_ ]?45": "HMB45",
    r"ki[-_ ]?67|mib-?1": "Ki-67",
    r"ber[-_ ]?ep4": "Ber-EP4",
    r"ihc|immuno(?:stain)?": ANY_IMMUNOSTAIN,
}
_KEPT_AS_WRITTEN = (
    r"ck-?(?:5|7|8|14|18|19|20)|cd-?\d{1,3}a?|p(?:16|40|53|63)|her-?2|gata-?3|ttf-?1|cdx-?2|pax-?8|trps-?1|d2-40"
    r"|er|pr|cea|psa"
)
# The first that fits is taken, so "CK7" must come before "CK". "HE2" is level 2, but "CK2" is no known stain.
STAIN = "|".join(
    [
        f"(?:{_KEPT_AS_WRITTEN})(?![a-z0-9])",
        *(f"(?:{spelling})(?![a-z{'' if title == 'H&E' else '0-9'}])" for spelling, title in _TITLES.items()),
    ]
)


def is_a_stain(word: str) -> bool:
    """Return whether one word of a name is among the rarer stains. "Melanoma" there is more likely the diagnosis."""
    return bool(what_it_marks(word)) and word.lower() not in ("carcinoma", "melanoma", "other")


def stain_title(text: str) -> str:
    """Give a stain its usual spelling, such as "AE1/AE3" for "ae1ae3". An unknown one stays as it is written."""
    if re.fullmatch(_KEPT_AS_WRITTEN, text, re.IGNORECASE):
        return text.lower() if re.fullmatch(r"[pP]\d+", text) else text.upper()
    return next((title for spelling, title in _TITLES.items() if re.fullmatch(spelling, text, re.IGNORECASE)), text)


def stain_in(text: str) -> str:
    """Return the stain that a description names, such as "anti-cytokeratin antibody, haematoxylin", or nothing."""
    titles = [stain_title(found) for found in re.findall(rf"(?<![a-z])(?:{STAIN})", text, re.IGNORECASE)]
    titles += [word for word in re.findall(r"\w+", text) if is_a_stain(word)]
    if re.search("ha?ematoxylin", text, re.IGNORECASE) and re.search("eosin", text, re.IGNORECASE):
        titles.append("H&E")
    return min(titles, key=lambda title: title in (ANY_IMMUNOSTAIN, "Keratin"), default="")
