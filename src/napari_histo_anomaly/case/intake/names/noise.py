"""What scanners, file managers and people put into names that says nothing about the case."""

import re

_YEAR, _MONTH, _DAY = r"20[0-3]\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_ORDERS = (_YEAR, _MONTH, _DAY), (_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR)
DATE = rf"(?<!\d)(?:{'|'.join(gap.join(order) for gap in ('', '[-_. ]') for order in _ORDERS)})(?!\d)"
TIME_STAMP = rf"(?:utc)?{DATE}[-_ t]{{1,3}}[0-2]\d[-_.:h]?[0-5]\d[-_.:m]?[0-5]\d[sz]?(?!\d)"
SHORT_DATE = rf"[1-3]\d{_MONTH}{_DAY}|{_DAY}{_MONTH}[1-3]\d|{_YEAR}[-_. ]?{_MONTH}|{_MONTH}[-_. ]{_YEAR}"
"""A date such as 240301 or 2024-03, which can be told from a serial number only by where it stands."""
MACHINE_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![\d.])[12](?:\.\d+){5,}|[0-9a-f]{24,}"
"""A UUID, a DICOM UID or a hash."""
SCAN_REMARK = (
    r"\(\d{1,2}\)|(?:re-?scan(?:ned)?|scan|copy|kopie|repeat|scene)(?:[-_ ]?\d{1,2}(?!\d))?|(?:[124]0|2\.5)x|x[124]0"
    r"|new|final|wholeslide|default|extended|wsi|big"
)
FILLER = r"(?:slides?|scans?|images?|img|wsi|files?|svs|ndpi|tiff?|dicom)"
"""Words for any slide."""
_DAYS_AND_SCANNERS = (
    r"(?:mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|day|week|kw|january|february|march|april|may|june|july"
    r"|august|september|october|november|december|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
    r"|scanner|scans|scanned|batch|run|rack|tray|tma|inbox|incoming|exports?|downloads|desktop|worklist"
    r"|aperio|leica|hamamatsu|nanozoomer|philips|ufs|pannoramic|dhistech|ventana|roche|zeiss|axioscan|olympus"
)
_SCANNER_MODELS = r"gt[-_ ]?450|at2|cs2|s[23][16]0|s60|p(?:250|480|1000)|dp[26]00|vs[12][02]0|ss\d{4,5}"
_NO_CASE = re.compile(
    rf"(?<![^\W\d_])(?:{_DAYS_AND_SCANNERS})(?![^\W\d_])|^(?:{_SCANNER_MODELS})(?![a-z0-9])|^(?:{DATE}|{TIME_STAMP})$",
    re.IGNORECASE,
)
_NO_CASES_FOLDER = re.compile(rf"{DATE}(?![-_]\d{{2,4}}$)|^(?:{SHORT_DATE}|{_YEAR}|(?:\d\d?[-_. ]){{1,2}}\d\d?)$")
_SCANNERS_ADDITIONS = re.compile(rf"[-_ ,]+{TIME_STAMP}|(?:{MACHINE_ID})", re.IGNORECASE)
_LAST_REMARKS = re.compile(rf"(?:[-_ ]+(?:{SCAN_REMARK}|{TIME_STAMP}|{DATE})|\(\d{{1,2}}\))$", re.IGNORECASE)


def names_no_case(text: str) -> bool:
    """Return whether this is a day, a scanner or a batch, which many patients share."""
    return bool(_NO_CASE.search(text))


def is_shared_folder(name: str) -> bool:
    """Return whether a folder is named after a day, a scanner or a batch."""
    return names_no_case(name) or bool(_NO_CASES_FOLDER.search(name))


def without_stamps(name: str) -> str:
    """Remove a scanner's time stamps and identifiers."""
    return _SCANNERS_ADDITIONS.sub("", name).strip("-_ .")


def without_last_remarks(name: str) -> str:
    """Remove endings such as "_rescan", " (1)" and a time stamp."""
    while (shorter := _LAST_REMARKS.sub("", name).rstrip()) != name:
        name = shorter
    return name
