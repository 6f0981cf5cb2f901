"""Which report a case has now, and its signed versions, which are kept as they were rendered."""

import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from napari_histo_anomaly.address import Url
from napari_histo_anomaly.case import Case, CaseSummary, Signable
from napari_histo_anomaly.case.signing.versions import changed_meanwhile, signed_document
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.exports.report.album import Album
from napari_histo_anomaly.exports.report.document import AmendmentDetails, Issue
from napari_histo_anomaly.exports.report.forms import RENDERERS, as_text
from napari_histo_anomaly.exports.report.wording import build_report, changes, facts_of
from napari_histo_anomaly.exports.subjects import reviews_of
from napari_histo_anomaly.review import SignedVersion, SlideInfo, SlideReview, checked_reader
from napari_histo_anomaly.review.store.database import now

_FACTS = "facts.json"
_FORMS = "forms.tar.xz"


def report_text(case: CaseSummary, audit: bool = False) -> str:
    """Give a case's report as plain text: the signed version that stands, or else a draft. No slide is opened."""
    if signed := case.signing.standing:
        return _stored(case.key, signed.number, ".txt", audit).decode()
    return as_text(build_report(case, _next_issue(case), audit=audit)).decode()


def report_file(subject: SlideReview | Case, suffix: str, audit: bool = False, version: int | None = None) -> bytes:
    """Give the content of a report's file: the signed version that is named or that stands, or else a draft."""
    case = subject if isinstance(subject, Case) else Case.of(subject)
    if version is None and (signed := case.signing.standing):
        version = signed.number
    if version is not None:
        return _stored(case.key, version, suffix, audit)
    summary, album = _with_album(reviews_of(subject))
    with album:
        report = build_report(summary, _next_issue(summary), None if suffix == ".txt" else album, audit)
    return RENDERERS[suffix](report)


def sign_report(case: Case, signable: Signable, signer: str) -> SignedVersion:
    """Render the report that `signable` showed in every form, and store it as the case's next version.

    It takes a few seconds, and any thread may call it. If the case has changed since, it raises a `ConflictError`.
    """
    summary, album = _with_album(reviews_of(case))  # unlike the signable's, this has the closed slides' maps
    if (facts := facts_of(summary)) != facts_of(signable.summary):
        raise changed_meanwhile(summary.record)
    issue = _next_issue(signable.summary, checked_reader(signer))
    with album:
        whole = build_report(summary, issue, album, audit=True)
    reports = {False: replace(whole, appendix=()), True: whole}
    forms = {_name(suffix, audit): render(reports[audit]) for suffix, render in RENDERERS.items() for audit in reports}
    documents = {_FACTS: json.dumps(facts).encode(), _FORMS: _packed(forms)}
    changed = changes(issue.amendment.replaced_facts, facts) if issue.amendment else ()
    return signable.sign(issue.signer, issue.at, documents, changed)


def slides_not_at_hand(subject: SlideReview | Case) -> list[str]:
    """Name the slides that have moved or are out of reach, and of which a new report would have no pictures."""
    reviews = subject.reviews if isinstance(subject, Case) else [subject]
    return [each.info.name for each in reviews if not (each.slide or _is_at_hand(each.info))]


def _is_at_hand(info: SlideInfo) -> bool:
    if not isinstance(info.path, Url):
        return info.path.exists()
    with suppress(SlideError), info.open():
        return True
    return False


def _with_album(reviews: Sequence[SlideReview]) -> tuple[CaseSummary, Album]:
    """Summarise the slides' case, and make an album of them.

    The stage is always the whole case's, even when only one of its slides is shown.
    """
    case = Case.of(reviews[0], reviews)
    return case.summary(), Album(reviews, case.matcher)


def _next_issue(case: CaseSummary, signer: str = "") -> Issue:
    """Describe the case's next version, with what it amends. Without a signer it is a draft."""
    signing, amendment = case.signing, None
    if signing.amendment and signing.latest:
        facts = json.loads(signed_document(case.key, signing.latest.number, _FACTS))
        amendment = AmendmentDetails(signing.amendment.reason, signing.latest.at, facts)
    return Issue(now(), signing.next_number, signer, amendment)


def _name(suffix: str, audit: bool) -> str:
    return ("report-with-audit" if audit else "report") + suffix


def _packed(files: Mapping[str, bytes]) -> bytes:
    """Compress files as one stream, so that a picture that two neighbours share is stored once."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz", preset=2) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _stored(case_key: str, version: int, suffix: str, audit: bool) -> bytes:
    """Read one form of a signed version."""
    with tarfile.open(fileobj=io.BytesIO(signed_document(case_key, version, _FORMS))) as archive:
        file = archive.extractfile(_name(suffix, audit))
        assert file is not None
        return file.read()
