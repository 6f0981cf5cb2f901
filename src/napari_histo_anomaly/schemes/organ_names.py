"""What laboratories write for the organ or the tumour, and the scheme that follows from it."""

import re

from napari_histo_anomaly.schemes.scheme import SchemeKey

_NO_ORGAN = re.compile(
    r"lymph(?:nodes?|knoten)?|nodes?|lymfeklier(?:en)?|n?s?ln|lk|non|sentinel|axill\w*|regional|level|i+"
    r"|left|right|lt|rt|l|r|links?e?|rechts?e?|bilateral|upper|lower|inner|outer|proximal|distal|quadrant"
    r"|(?:adeno)?(?:carcinoma?|karzinom)|cancer|ca|tumou?r|primary|invasive|malignant|metastatic|ductal|lobular"
    r"|idc|ilc|nst|nos|no|special|type|mucinous|signet|ring|cell|well|moderately|poorly|differentiated|grade|g"
    r"|biopsy|excision|resection|dissection|of|the|and|or"
)
"""The words that hold for any scheme."""
_COLON = r"(?:colo|kolo|rect|rekt|sigm)(?:n|rectal|rectum|um|al|a|oid|osigmoid)|ca?ecum|crc|large (?:bowel|intestine)"
_COLONS_PART = r"ascending|transverse|descending|ascendens|transversum|descendens|(?:hepatic|splenic) flexure"
_ORGANS: dict[SchemeKey, str] = {
    "breast": r"(?:(?:breasts?|mamma(?:karzinom)?|brust|borst|sein) )+",
    "colorectal": rf"(?:(?:{_COLONS_PART}) )*(?:(?:{_COLON}) (?:(?:{_COLONS_PART}) )*)+",
    "stomach": r"(?:(?:stomach|gastric|magen|maag|estomac) (?:(?:antrum|body|corpus|fundus|pylorus) )*)+",
    "melanoma": r"(?:(?:skin|cutaneous|haut) )*(?:melanoma? (?:(?:skin|cutaneous|haut) )*)+",
}


def scheme_of_organ(text: str) -> SchemeKey | None:
    """Find the scheme for an organ such as "Sigmoid colon". It is None if no organ is named, as in "Lymph node".

    Every word has to fit, since "Colon, lymphoma" and "Skin" alone are staged by none of the organs' rules.
    """
    if re.search(r"(?:left|right) gastric", text, re.IGNORECASE):  # a station of nodes, also of the oesophagus
        return "other"
    words = "".join(f"{each} " for each in re.findall(r"[^\W\d_]+", text.casefold()) if not _NO_ORGAN.fullmatch(each))
    if not words:
        return None
    return next((key for key, pattern in _ORGANS.items() if re.fullmatch(pattern, words)), "other")
