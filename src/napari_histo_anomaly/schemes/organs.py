"""The schemes themselves, after the AJCC's 8th edition. docs/reference/review/staging.md cites each rule."""

import re

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.schemes.questions import (
    CLINICAL_DETECTION,
    EXTENSION,
    MATTING,
    MEASURED_EXTENSION,
    SATELLITES,
    TREATMENT_EFFECT,
    TUMOUR_DEPOSITS,
)
from napari_histo_anomaly.schemes.scheme import Category, Nodule, Scheme, SchemeKey, SizeName
from napari_histo_anomaly.schemes.sizes import SIZE_CLASSES

_ISOLATED = SizeName("Isolated tumour cells", "ITC", "isolated tumour cells only", is_positive=False)
_METASTASIS = SizeName("Metastasis", "metastasis", "metastases")
_FIBROSIS = "After treatment, fibrosis between foci does not count towards the size."

BREAST = Scheme(
    key="breast",
    title="Breast cancer, axillary level I or II",
    other_names=("breast cancer", "breast carcinoma"),
    source="AJCC 8th edition, for breast cancer in level I and II axillary nodes.",
    size_names={
        "itc": _ISOLATED,
        "micro": SizeName("Micrometastasis", "micro", "micrometastases"),
        "macro": SizeName("Macrometastasis", "macro", "macrometastases"),
    },
    size_rules="Isolated tumour cells: up to 0.2 mm. Micrometastasis: over 0.2 mm or 200 cells, and up to 2.0 mm. "
    "Macrometastasis: over 2.0 mm.",
    categories=(
        Category("pN3a", 10, "macro"),
        Category("pN2a", 4, "macro"),
        Category("pN1a", 1, "macro"),
        Category("pN1mi", 1),
        Category("pN0(i+)", 0, "itc"),
        Category("pN0"),
    ),
    nodule=Nodule("Separate nodule"),
    questions=(MEASURED_EXTENSION, TREATMENT_EFFECT),
    detector_note="",
    most_isolated_cells=200,
    sentinel_below=6,
    reports_sentinel=True,
    has_sides=True,
    size_note_after_treatment=_FIBROSIS,
)

COLORECTAL = Scheme(
    key="colorectal",
    title="Colon or rectum",
    other_names=("colon", "rectum", "rectal", "colon and rectum", "CRC"),
    source="AJCC 8th edition, for carcinoma of the colon and rectum.",
    size_names={"itc": _ISOLATED, "micro": _METASTASIS, "macro": _METASTASIS},
    size_rules="A node is positive with 0.2 mm of tumour or more. Less is isolated tumour cells.",
    categories=(
        Category("pN2b", 7),
        Category("pN2a", 4),
        Category("pN1b", 2),
        Category("pN1a", 1),
        Category("pN1c", present=(TUMOUR_DEPOSITS,), at_least="pN1"),
        Category("pN0(i+)", 0, "itc"),
        Category("pN0"),
    ),
    nodule=Nodule("Tumour deposit", is_node=False, counts_at_any_size=True),
    questions=(TUMOUR_DEPOSITS,),
    detector_note="It was not measured on colorectal carcinoma.",
    reports_sizes=False,
    is_boundary_positive=True,
    least_nodes=12,
)

STOMACH = Scheme(
    key="stomach",
    title="Stomach",
    other_names=("gastric",),
    source="AJCC 8th edition, for carcinoma of the stomach.",
    size_names={"itc": _ISOLATED, "micro": _METASTASIS, "macro": _METASTASIS},
    size_rules="A node is positive with over 0.2 mm of tumour. Up to that is isolated tumour cells.",
    categories=(
        Category("pN3b", 16),
        Category("pN3a", 7),
        Category("pN2", 3),
        Category("pN1", 1),
        Category("pN0(i+)", 0, "itc"),
        Category("pN0"),
    ),
    nodule=Nodule("Tumour deposit", counts_at_any_size=True),
    questions=(),
    detector_note="It was not measured on gastric carcinoma, and may miss scattered signet-ring cells.",
    reports_sizes=False,
    least_nodes=16,
)

MELANOMA = Scheme(
    key="melanoma",
    title="Melanoma of the skin",
    other_names=("cutaneous melanoma", "malignant melanoma"),
    source="AJCC 8th edition, for melanoma of the skin.",
    size_names=dict.fromkeys(SIZE_CLASSES, _METASTASIS),
    size_rules="A node is positive with any melanoma cell.",
    categories=(
        Category("pN3c", 2, present=(SATELLITES,)),
        Category("pN3c", 1, present=(SATELLITES, MATTING)),
        Category("pN3b", 1, present=(MATTING,)),
        Category("pN3b", 4, present=(CLINICAL_DETECTION,)),
        Category("pN3a", 4),
        Category("pN2c", 1, present=(SATELLITES,)),
        Category("pN2b", 2, present=(CLINICAL_DETECTION,)),
        Category("pN2a", 2),
        Category("pN1c", present=(SATELLITES,)),
        Category("pN1b", 1, present=(CLINICAL_DETECTION,)),
        Category("pN1a", 1),
        Category("pN0"),
    ),
    nodule=Nodule("Replaced node"),
    questions=(CLINICAL_DETECTION, MATTING, SATELLITES, EXTENSION),
    detector_note="Melanoma is not among them, so it clears nothing: every node has to be read in full.",
    unscreened="not screened by the detector, which has not learnt melanoma",
    reports_sentinel=True,
    tumour="melanoma",
)

OTHER = Scheme(
    key="other",
    title="Another tumour or site (no stage)",
    other_names=("none", "another site"),
    source="Another tumour or site: counts and sizes only, no stage.",
    size_names=dict.fromkeys(SIZE_CLASSES, SizeName("Tumour", "tumour", "confirmed tumour")),
    size_rules="Tumour of any size is counted.",
    categories=(),
    nodule=Nodule("Separate nodule"),
    questions=(MEASURED_EXTENSION, TREATMENT_EFFECT),
    detector_note="It may miss any other tumour altogether.",
    tumour=None,
    size_note_after_treatment=_FIBROSIS,
)

SCHEMES: dict[SchemeKey, Scheme] = {each.key: each for each in (BREAST, COLORECTAL, STOMACH, MELANOMA, OTHER)}
DEFAULT_SCHEME = BREAST


def scheme_named(name: str) -> SchemeKey:
    """Find the scheme that a user means by a name such as "Colon", in any letter case."""
    for scheme in SCHEMES.values():
        if _plain(name) in map(_plain, (scheme.key, scheme.title, *scheme.other_names)):
            return scheme.key
    raise DataError(f'"{name}" is no staging scheme. Use one of: {", ".join(SCHEMES)}.')


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
